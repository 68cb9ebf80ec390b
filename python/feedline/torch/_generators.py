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


def _listed(state: Any) -> Any:
    if isinstance(state, dict):
        return {key: _listed(value) for key, value in state.items()}
    return state.tolist() if isinstance(state, np.ndarray) else state


def _state_of(generator: Any) -> Any:
    if isinstance(generator, torch.Generator):
        return base64.b64encode(generator.get_state().numpy().tobytes()).decode()
    if hasattr(generator, "getstate"):
        version, words, gauss = generator.getstate()
        return [version, list(words), gauss]
    if isinstance(generator, np.random.Generator):
        return _listed(generator.bit_generator.state)
    return _listed(generator.get_state(legacy=False))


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
    return {name: _state_of(generator) for name, generator in generators.items()}


def restore(generators: Named, states: Named) -> None:
    for name in generators.keys() & states.keys():
        _put(generators[name], states[name])


@contextlib.contextmanager
def noting_use(generators: Named, used: dict[str, Any]) -> Iterator[None]:
    """Fills `used` with the earlier states of those that the block draws from."""
    before = save(generators)
    yield
    used.update({name: before[name] for name, it in save(generators).items() if it != before[name]})


class Aside:
    """Gives the global generators back after a block as they were before it."""

    def __init__(self) -> None:
        # NumPy is slow to set a state, and quick to change the generator that has it.
        self._stand_in = np.random.MT19937(0)

    def __enter__(self) -> None:
        numpy: Any = np.random
        self._kept = torch.get_rng_state(), random.getstate(), numpy.get_bit_generator()
        numpy.set_bit_generator(self._stand_in)

    def __exit__(self, *_: object) -> None:
        numpy: Any = np.random
        torch.set_rng_state(self._kept[0])
        random.setstate(self._kept[1])
        numpy.set_bit_generator(self._kept[2])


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
