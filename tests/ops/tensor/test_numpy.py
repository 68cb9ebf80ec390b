"""cast between every pair of types, against NumPy and Python's exact arithmetic."""

import itertools
import math

import feedline as fl
import numpy as np
import pytest

INTEGERS = [f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("u", "")]
TYPES = ["bool", *INTEGERS, "float16", "float32", "float64"]
EDGES = [
    sign * 2**power + step
    for power in (0, 7, 8, 15, 16, 31, 32, 53, 63, 64)
    for sign, step in itertools.product((1, -1), (-1, 0, 1))
]
REALS = [0.75, -0.75, 255.5, -128.5, 65519, 65520, 1e39, math.inf, math.nan]


def holds(dtype, number):
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        return math.isfinite(number) and limits.min <= int(number) <= limits.max
    return dtype == "bool" or np.isfinite(np.array(float(number), dtype)) == math.isfinite(number)


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("source", TYPES)
def test_cast_gives_what_numpy_gives_or_a_bad_row(source):
    numbers = EDGES if source in INTEGERS else [float(n) for n in EDGES + REALS]
    values = np.array([n for n in numbers if holds(source, n)], source)
    rows = np.zeros((len(values), 300), source)  # longer than a block
    rows[:, -1] = values
    for target in TYPES:
        data = fl.arrays({"image": rows}).map(fl.ops.cast(target), on_error="skip")
        with fl.Loader(data.batch(len(rows))) as loader:
            (batch,) = loader
        kept = [holds(target, number) for number in values.tolist()]
        np.testing.assert_array_equal(batch["image"], rows[kept].astype(target), strict=True)
