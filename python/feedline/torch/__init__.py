"""PyTorch's DataLoader, on feedline.

    from feedline.torch import DataLoader

The modules `lightning`, `transformers` and `accelerate` of this package connect it, and
`feedline.Loader`, to those frameworks.
"""

from ._loader import DataLoader as DataLoader
