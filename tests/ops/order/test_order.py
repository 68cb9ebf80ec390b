"""Orders that would leak held-out rows, freeze, or part the rows of a pair."""

import feedline as fl
import numpy as np
import pytest
from helpers import rows, write

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def epochs(data, count=3):
    with fl.Loader(data) as loader:
        return [[row["index"] for row in loader] for _ in range(count)]


@pytest.mark.parametrize(
    "shuffled",
    [
        lambda: fl.range(100, shuffle=True),
        lambda: fl.range(100, shuffle=True).filter(column="index", min=1).batch(2),
        lambda: fl.range(100).shuffle(10),
        lambda: fl.range(4, weights=[1, 2, 3, 4]),
        lambda: fl.mix(fl.range(9), fl.range(9)),
        lambda: fl.concat(fl.range(9), fl.range(9, shuffle=True)),
        lambda: fl.text([write("a", "a\n"), write("b", "b\n")], shuffle=True),
    ],
)
def test_skip_after_a_shuffle_is_refused(shuffled):
    with pytest.raises(fl.Error, match="split"):
        shuffled().skip(2)


def test_skip_that_leaks_nothing_is_allowed():
    assert {tuple(sorted(it)) for it in epochs(fl.range(6).skip(2).shuffle(6))} == {(2, 3, 4, 5)}
    assert len(fl.range(6, shuffle=True).repeat(2).skip(2)) == 10


def test_cache_does_not_freeze_a_shuffle():
    with pytest.raises(fl.Error, match="put a shuffle after it"):
        epochs(fl.range(50).shuffle(50).cache())
    with pytest.raises(fl.Error, match="weights"):
        fl.range(3, weights=[1, 2, 3]).take(3).cache()
    for data in fl.range(50, shuffle=True).cache(), fl.range(50).shuffle(9).cache().shuffle(9):
        assert len({tuple(epoch) for epoch in epochs(data)}) == 3


def pairs(first, second):
    return fl.zip(first, second.rename({"index": "other"}))


@pytest.mark.parametrize(
    "other",
    [
        lambda: fl.range(6),
        lambda: fl.range(6).shuffle(6),
        lambda: fl.range(6, shuffle=True).take(6).cache(),
        lambda: fl.range(7, shuffle=True).take(6),
    ],
)
def test_zip_refuses_inputs_that_are_not_shuffled_alike(other):
    with pytest.raises(fl.Error, match="not shuffled alike"):
        pairs(fl.range(6, shuffle=True), other())


def test_zip_keeps_inputs_that_are_shuffled_alike():
    side = fl.range(20, shuffle=True, split=[0, 0.5]).take(8).cache().shuffle(3)
    got = rows(pairs(side, side))
    assert len(got) == 8
    assert all(row["index"] == row["other"] for row in got)


def test_split_never_parts_photos_from_their_masks():
    for i in range(28):
        write(f"photo{i:02}.jpg", str(i))
        write(f"mask{i:02}.png", str(i))
    for end in np.arange(0.2, 0.8, 0.02).tolist():
        photos = fl.files("photo*", split=[0, end]).select("data").rename({"data": "photo"})
        with pytest.raises(fl.Error, match="split chose other rows"):
            fl.zip(photos, fl.files("mask*", split=[0, end]).select("data"))
