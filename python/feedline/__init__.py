"""feedline turns files into training batches, on native threads.

    import feedline as fl
    from feedline import ops

    data = (fl.image_folder("photos", shuffle=True)
            .map(ops.decode_image(), ops.random_resized_crop(224), ops.random_horizontal_flip())
            .batch(64))

    with fl.Loader(data, seed=7) as loader:
        for batch in loader:
            ...

Sources are functions of this module, operators are methods of a Dataset, and the transforms that
`map` runs are in `feedline.ops`.
"""

import numpy as _numpy

from . import _columns, _core, _errors
from . import ops as ops
from ._dataset import Dataset as Dataset
from ._dataset import Transform as Transform
from ._errors import Error as Error
from ._loader import Event as Event
from ._loader import Loader as Loader
from ._loader import load as load
from ._sources import *  # noqa: F403

__version__: str = _core.version

_core.connect(_numpy.asarray, _columns.to_column, _errors.from_status, _errors.to_status)
