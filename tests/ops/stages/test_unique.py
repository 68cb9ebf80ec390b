"""`unique`, against Python's own sets."""

import json
import random

import feedline as fl
import numpy as np
import pytest
from helpers import column, rows, write

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def corpus(count, kinds):
    draw = random.Random(count)
    lines = [{"n": n, "text": f"text {draw.randrange(kinds)}"} for n in range(count)]
    write("a.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
    firsts = {line["text"]: line["n"] for line in reversed(lines)}
    return sorted(firsts.values())


def numbers(batches):
    return [int(n) for batch in batches for n in batch["n"]]


@pytest.mark.parametrize("workers", [1, 7])
def test_the_first_of_each_value_stays_in_every_epoch(workers):
    firsts = corpus(60_000, 30_000)
    with fl.Loader(fl.jsonl("a.jsonl").unique("text", workers=workers).batch(1000)) as loader:
        assert [numbers(loader) for _ in range(2)] == [firsts, firsts]


def test_rows_keep_just_their_columns():
    corpus(3, 1)
    assert rows(fl.jsonl("a.jsonl").unique("text")) == [{"n": 0, "text": "text 0"}]


def test_several_columns_types_and_shapes_all_count():
    pairs = [("ab", "c"), ("a", "bc"), ("c", "ab"), ("ab", "c")]
    data = fl.sequence([{"n": n, "x": x, "y": y} for n, (x, y) in enumerate(pairs)])
    assert column(data.unique("x", "y"), "n") == [0, 1, 2]
    values = [np.zeros(4, "u1"), np.zeros((2, 2), "u1"), np.zeros(4, "i1"), np.zeros(4, "u1")]
    data = fl.sequence([{"n": n, "x": x} for n, x in enumerate(values)])
    assert column(data.unique("x"), "n") == [0, 1, 2]


TREES = {
    "plain": lambda data: data,
    "shuffled": lambda data: data.shuffle(20),
    "repeated": lambda data: data.repeat(2),
    "cached": lambda data: data.cache(),
    "twice": lambda data: data.filter("n", min=3).unique("n").take(90),
}


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("tree", TREES.values(), ids=TREES)
def test_resume_is_exact_after_any_batch(tree, index):
    corpus(300, 120)

    def loader(workers):
        source = fl.jsonl("a.jsonl", index=index)
        return fl.Loader(tree(source.unique("text", workers=workers)).batch(16))

    with loader(1) as whole:
        run = [(numbers([batch]), whole.state_dict()) for batch in whole]
    for done, (_, state) in enumerate(run, 1):
        assert len(json.dumps(state)) < 1000
        with loader(3) as resumed:
            resumed.load_state_dict(state)
            assert [numbers([batch]) for batch in resumed] == [own for own, _ in run[done:]]


def test_a_cache_does_not_hide_rows_from_it():
    corpus(200, 20)
    data = fl.jsonl("a.jsonl", index=True, shuffle=True).unique("text").cache().shuffle(5)
    with fl.Loader(data) as loader:
        assert [len(list(loader)) for _ in range(3)] == [20] * 3


def test_a_state_over_other_values_is_refused():
    def loader(values):
        return fl.Loader(fl.arrays({"x": np.array(values)}).unique("x").batch(2))

    with loader([1, 2, 3, 4, 5, 6]) as first:
        next(iter(first))
        state = first.state_dict()
    with loader([1, 9, 3, 4, 5, 6]) as other, pytest.raises(fl.Error, match="has changed"):
        other.load_state_dict(state)
        list(other)


def test_a_row_without_the_column_is_bad():
    write("a.jsonl", '{"x": 1}\n{"y": 1}\n{"x": 1}\n{"x": 2}\n')
    assert column(fl.jsonl("a.jsonl").unique("x", on_error="skip"), "x") == [1, 2]
    with pytest.raises(fl.Error, match=r"line 2.*no column 'x'"):
        rows(fl.jsonl("a.jsonl").unique("x"))


def test_what_could_not_be_whole_is_refused():
    with pytest.raises(fl.Error, match=r"each rank sees only its own.*shard: none"):
        fl.Loader(fl.range(9).unique("index"), rank=0, world_size=2, epoch_batches=1)
    with pytest.raises(fl.Error, match="before batch"):
        fl.range(9).batch(3).unique("index")
    with pytest.raises(fl.Error, match="before repeat"):
        fl.range(9).repeat().unique("index")
