"""Random generators: seeding the global ones, and any one's state as plain values."""

import base64
import contextlib
import hashlib
import random
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch

from .. import _seeding

Named = Mapping[str, Any]

KINDS = (torch.Generator, random.Random, np.random.Generator, np.random.RandomState)
GLOBAL: Named = {"torch": torch.default_generator, "random": random, "numpy": np.random}


def mix(*numbers: int) -> int:
    """A seed of 63 bits."""
    return int.from_bytes(hashlib.blake2b(b"%r" % (numbers,), digest_size=8).digest(), "big") >> 1


def _state_of(generator: Any) -> Any:
    if isinstance(generator, torch.Generator):
        return generator.get_state().numpy().tobytes()
    if hasattr(generator, "getstate"):
        return generator.getstate()
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    return generator.get_state(legacy=False)


def _plain(state: Any) -> Any:
    if isinstance(state, bytes):
        return base64.b64encode(state).decode()
    if isinstance(state, dict):
        return {key: _plain(value) for key, value in state.items()}
    if isinstance(state, tuple):
        return [list(it) if isinstance(it, tuple) else it for it in state]
    return state.tolist() if isinstance(state, np.ndarray) else state


def _are_equal(state: Any, other: Any) -> bool:
    if isinstance(state, dict):
        return all(_are_equal(state[key], other[key]) for key in state)
    return np.array_equal(state, other) if isinstance(state, np.ndarray) else state == other


def _put(generator: Any, state: Any) -> None:
    if isinstance(generator, torch.Generator):
        generator.set_state(torch.frombuffer(bytearray(base64.b64decode(state)), dtype=torch.uint8))
    elif hasattr(generator, "setstate"):
        generator.setstate((state[0], tuple(state[1]), state[2]))
    elif isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    else:
        generator.set_state(state)


def save(generators: Named) -> dict[str, Any]:
    return {name: _plain(_state_of(generator)) for name, generator in generators.items()}


def restore(generators: Named, states: Named) -> None:
    for name in generators.keys() & states.keys():
        _put(generators[name], states[name])


@contextlib.contextmanager
def noting_use(generators: Named, used: dict[str, Any]) -> Iterator[None]:
    """Fills `used` with the earlier states of those that the block draws from."""
    before = {name: _state_of(generator) for name, generator in generators.items()}
    yield
    for name, state in before.items():
        if not _are_equal(state, _state_of(generators[name])):
            used[name] = _plain(state)


class Aside:
    """Gives the global generators back after a block as they were before it."""

    def __init__(self) -> None:
        # NumPy is slow to set a state, and quick to change the generator that has it.
        self._stand_in = np.random.MT19937(0)
        self._kept: list[tuple[Any, Any, Any]] = []

    def __enter__(self) -> None:
        numpy: Any = np.random
        self._kept.append((torch.get_rng_state(), random.getstate(), numpy.get_bit_generator()))
        numpy.set_bit_generator(self._stand_in)

    def __exit__(self, *_: object) -> None:
        numpy: Any = np.random
        kept = self._kept.pop()
        torch.set_rng_state(kept[0])
        random.setstate(kept[1])
        numpy.set_bit_generator(kept[2])


def seed_globals(seed: int) -> None:
    _seeding.seed_globals(seed, torch.default_generator.manual_seed)


def on_own_draws(items: Iterator[Any], seed: Callable[[], int]) -> Iterator[Any]:
    """Runs an iterator as if nothing else drew from the global generators."""
    aside, end = Aside(), object()
    with aside:
        seed_globals(seed())
        own = torch.get_rng_state(), random.getstate()
    while True:
        with aside:
            torch.set_rng_state(own[0])
            random.setstate(own[1])
            item = next(items, end)
            own = torch.get_rng_state(), random.getstate()
        if item is end:
            return
        yield item
