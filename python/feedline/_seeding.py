"""The global generators of `random`, NumPy and PyTorch, in a worker process."""

import random
import sys
from typing import Any

import numpy as np


class Seeder:
    """Seeds all three, and PyTorch's also if the row itself is the first to import it."""

    def __init__(self) -> None:
        self._seed = random.SystemRandom().getrandbits(64)
        self._seed_torch: Any = None
        if "torch" in sys.modules:
            self._find_torch()
        else:
            sys.meta_path.insert(0, self)
        self(self._seed)  # forks would all have the same state

    def __call__(self, seed: int) -> None:
        self._seed = seed
        random.seed(seed)
        # NumPy and PyTorch run the same algorithm on 32 bits, so each gets another half.
        np.random.seed(seed >> 32)
        if self._seed_torch:
            self._seed_torch(seed)

    def _find_torch(self) -> None:
        # torch.manual_seed() seeds every kind of device too, and takes a hundred times as long.
        self._seed_torch = sys.modules["torch"].default_generator.manual_seed
        self._seed_torch(self._seed)

    def find_spec(self, name: str, *_: Any) -> Any:
        if name != "torch":
            return None
        finders = (finder for finder in sys.meta_path if finder is not self)
        spec: Any = next(filter(None, (finder.find_spec(name, None) for finder in finders)), None)
        if spec:
            execute = spec.loader.exec_module

            def execute_and_seed(module: Any) -> None:
                states = random.getstate(), np.random.get_state()
                execute(module)
                random.setstate(states[0])
                np.random.set_state(states[1])
                self._find_torch()

            spec.loader.exec_module = execute_and_seed
        return spec
