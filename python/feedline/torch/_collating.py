"""PyTorch's default_collate, with fewer calls and copies for the same result."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data._utils import collate, worker

from ._stacking import LARGE, Stack, form_of, holds_numbers, room_for


def _as_if_no_worker(tensors: Sequence[Any], **options: Any) -> Any:
    info, worker._worker_info = worker._worker_info, None
    try:
        return collate.collate_tensor_fn(tensors, **options)
    finally:
        worker._worker_info = info


def keep_out_of_dev_shm() -> None:
    """In a worker, PyTorch would stack tensors there, and it is often small."""
    if collate.default_collate_fn_map[torch.Tensor] is collate.collate_tensor_fn:
        collate.default_collate_fn_map[torch.Tensor] = _as_if_no_worker


def _arrays(arrays: Sequence[Any], **options: Any) -> Any:
    first = arrays[0]
    if holds_numbers(first) and len(arrays) * first.nbytes < LARGE:
        form = np.ndarray, first.dtype, first.shape
        if all(type(it) is np.ndarray and (type(it), it.dtype, it.shape) == form for it in arrays):
            return torch.from_numpy(np.array(arrays))
    return collate.collate_numpy_array_fn(arrays, **options)


def _tensors_to_send(tensors: Sequence[Any], **options: Any) -> Any:
    form = form_of(tensors[0])
    is_large = form and len(tensors) * tensors[0].nbytes >= LARGE
    if is_large and all(form_of(it) == form for it in tensors):
        return torch.stack([*tensors], out=room_for(len(tensors), tensors[0]))
    return _as_if_no_worker(tensors, **options)


def quicker(collate_fn: Callable[[Any], Any], is_sent: bool) -> Callable[[Any], Any]:
    """With `is_sent`, the result is a worker's answer, and the items may hold Stacks. It gives
    `collate_fn` itself unless that is PyTorch's own in every part."""
    ways = dict(collate.default_collate_fn_map)
    are_pytorchs = ways.get(np.ndarray) is collate.collate_numpy_array_fn
    are_pytorchs &= ways[torch.Tensor] in (collate.collate_tensor_fn, _as_if_no_worker)
    are_pytorchs &= not any(issubclass(it, tuple(ways)) for it in (tuple, list, dict))
    if collate_fn is not collate.default_collate or not are_pytorchs:
        return collate_fn
    ways[np.ndarray] = _arrays
    if is_sent:
        ways[torch.Tensor] = _tensors_to_send
        ways[Stack] = lambda values, **_: values[0].stacked(values)
    return functools.partial(collate.collate, collate_fn_map=ways)
