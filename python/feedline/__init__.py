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
`map` runs are in `feedline.ops`. `Model` is a small trainer, whose parts are in `feedline.layers`,
`feedline.optimizers` and `feedline.schedules`.
"""

import numpy as _numpy

from . import _chat, _core, _errors, _nested
from . import layers as layers
from . import ops as ops
from . import optimizers as optimizers
from . import schedules as schedules
from ._dataset import Dataset as Dataset
from ._dataset import Transform as Transform
from ._errors import Error as Error
from ._executor import Executor as Executor
from ._handles import Layer as Layer
from ._handles import Optimizer as Optimizer
from ._handles import Schedule as Schedule
from ._loader import Event as Event
from ._loader import Loader as Loader
from ._loader import load as load
from ._model import Model as Model
from ._model import Progress as Progress
from ._model import Score as Score
from ._sources import *  # noqa: F403
from ._storage import register_storage as register_storage

# `from feedline import *` must not hide Python's own range, zip and json.
__all__ = [name for name in dir() if name[0] != "_" and name not in ("range", "zip", "json")]

__version__: str = _core.version

_core.connect(
    _numpy.ndarray,
    _numpy.asarray,
    _nested.to_parts,
    _nested.from_json,
    _nested.nest,
    _errors.from_status,
    _errors.to_status,
)
_core.chat_set_engine((_chat.learn, _chat.render))
