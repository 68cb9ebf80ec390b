"""A DataLoader's saved state: what it must fit, and the generators that it carries."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

import torch

from .. import _torch
from .._errors import Error
from . import _generators, _order

FORMAT = "feedline DataLoader state"
VERSION = 2


def rank() -> int:
    return _torch.rank() if _torch.ranks() > 1 else 0


def _length(thing: Any) -> int | None:
    with contextlib.suppress(TypeError, NotImplementedError):
        return len(thing)
    return None


def _shape(loader: Any) -> dict[str, Any]:
    """What a position has no meaning without."""
    is_iterable = isinstance(loader.dataset, torch.utils.data.IterableDataset)
    return {
        "the dataset's length": _length(loader.dataset),
        "batch_size": loader.batch_size,
        "the number of batches": _length(loader._index_sampler),
        "num_workers": loader.num_workers if is_iterable else None,
    }


def _initial_seeds(generators: _generators.Named) -> dict[str, str]:
    seeded = {name: it for name, it in generators.items() if isinstance(it, torch.Generator)}
    return {name: f"{generator.initial_seed():x}" for name, generator in seeded.items()}


def save(loader: Any, position: Mapping[str, Any], used: set[str]) -> dict[str, Any]:
    """`used` names the generators that the order has drawn from."""
    if loader.seed is None and loader.generator is None:
        used = {*used, "torch"}
    generators = _order.generators_of(loader)
    carried = {k: it for k, it in generators.items() if k in used or k not in _generators.GLOBAL}
    return {
        "format": FORMAT,
        "version": VERSION,
        "seed": loader.seed,
        "shape": _shape(loader),
        "rank": rank(),
        "initial_seeds": _initial_seeds(generators),
        "generators": _generators.save(carried),
        **position,
    }


def _check(loader: Any, state: Mapping[str, Any]) -> None:
    if state.get("format") != FORMAT or state.get("version") != VERSION:
        raise Error("this is not a state of feedline's DataLoader", "FEED_ERR_STATE")
    now, then = {"seed": loader.seed}, {"seed": state["seed"]}
    if state["step"]:
        now, then = now | _shape(loader), then | state["shape"]
    for what, value in now.items():
        if then[what] != value:
            message = f"{what} is {value}, and was {then[what]} when the state was saved"
            raise Error(message, "FEED_ERR_STATE")


def restore(loader: Any, state: Mapping[str, Any]) -> None:
    """Puts the samplers' epochs and the generators back."""
    _check(loader, state)
    generators = _order.generators_of(loader)
    if state["rank"] == rank() or state["initial_seeds"] == _initial_seeds(generators):
        _generators.restore(generators, state["generators"])
    elif any(state["history"].values()):
        raise Error(
            f"this is rank {rank()}, and the order in this state came from the generators of rank "
            f"{state['rank']}, which were seeded otherwise; save a state for each rank, as "
            "feedline.torch.lightning.ExactResume does",
            "FEED_ERR_STATE",
        )
    for sampler, epoch in zip(_order.samplers_of(loader), state["sampler_epochs"], strict=False):
        if epoch is not None and hasattr(sampler, "set_epoch"):
            sampler.set_epoch(epoch)
