"""PyTorch's default_collate, with fewer calls and copies for the same result."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data._utils import collate, worker

from .._pickling import Stack
from .._processes import INLINE

_LARGE = 8 * INLINE  # bytes of a batch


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
    if first.dtype.kind in "biuf" and first.dtype.isnative and len(arrays) * first.nbytes < _LARGE:
        form = np.ndarray, first.dtype, first.shape
        if all(type(it) is np.ndarray and (type(it), it.dtype, it.shape) == form for it in arrays):
            return torch.from_numpy(np.array(arrays))
    return collate.collate_numpy_array_fn(arrays, **options)


def _form(tensor: Any) -> tuple[Any, ...] | None:
    """None unless it is an ordinary one."""
    if type(tensor) is not torch.Tensor or tensor.layout != torch.strided or not tensor.is_cpu:
        return None
    if tensor.is_nested or tensor.requires_grad or tensor.is_quantized:
        return None
    return tensor.dtype, tensor.shape


def _tensors_to_send(tensors: Sequence[Any], **options: Any) -> Any:
    form = _form(tensors[0])
    is_large = form and len(tensors) * tensors[0].nbytes >= _LARGE
    if is_large and all(_form(it) == form for it in tensors):
        return Stack(tensors)
    return _as_if_no_worker(tensors, **options)


def quicker(collate_fn: Callable[[Any], Any], is_sent: bool) -> Callable[[Any], Any]:
    """With `is_sent`, nothing in this process may look at the result."""
    ways = dict(collate.default_collate_fn_map)
    are_pytorchs = ways.get(np.ndarray) is collate.collate_numpy_array_fn
    are_pytorchs &= ways[torch.Tensor] in (collate.collate_tensor_fn, _as_if_no_worker)
    if collate_fn is not collate.default_collate or not are_pytorchs:
        return collate_fn
    ways[np.ndarray] = _arrays
    if is_sent:
        ways[torch.Tensor] = _tensors_to_send
    return functools.partial(collate.collate, collate_fn_map=ways)
