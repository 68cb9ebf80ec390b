"""`mix` with `indexed`: its shares, its one order for all ranks, and other weights at a resume."""

import itertools
import json
import threading
import time

import pytest
from helpers import column, rows

fl = pytest.importorskip("feedline")
np = pytest.importorskip("numpy")

APART = 10**6  # input i has the numbers from i * APART on


def inputs(*lengths, repeat=False, **options):
    parts = [fl.arrays({"n": np.arange(n) + i * APART}, **options) for i, n in enumerate(lengths)]
    return [part.repeat() if repeat else part for part in parts]


def of_input(numbers, index):
    return [n % APART for n in numbers if n // APART == index]


def run(data, world, size, steps=None, state=None, **options):
    """The rows of all ranks in their one order, and the state that they all have then."""
    each, states = [], []
    for rank in range(world):
        with fl.Loader(data.batch(size), rank=rank, world_size=world, **options) as loader:
            if state:
                loader.load_state_dict(json.loads(json.dumps(state)))
            each.append(
                [n for batch in itertools.islice(loader, steps) for n in batch["n"].tolist()]
            )
            states.append(loader.state_dict())
    assert all(one == states[0] for one in states)
    return [n for turn in itertools.zip_longest(*each) for n in turn if n is not None], states[0]


def test_saved_on_four_ranks_and_resumed_on_three_it_gives_the_rest_of_the_same_order():
    data = fl.mix(inputs(50, 170, 31, repeat=True, shuffle=True), weights=[5, 3, 2], indexed=True)
    whole, _ = run(data, 1, 100, 20)
    before, state = run(data, 4, 8, 25)
    after, _ = run(data, 3, 5, 80, state)
    assert before + after == whole
    assert state["mixes"][0]["counts"] == [400, 240, 160]
    first = of_input(whole, 0)
    assert sorted(first[:50]) == sorted(first[50:100]) == list(range(50))
    assert first[:50] != first[50:100]


@pytest.mark.parametrize("weights", [[3, 1], [0.5, 0.3, 0.2], [1, 0, 1], [1, 7, 2, 90, 4, 0.1, 33]])
def test_every_input_keeps_close_to_its_share(weights):
    data = fl.mix(inputs(*[9] * len(weights), repeat=True), weights=weights, indexed=True)
    numbers, _ = run(data, 1, 5000, 1)
    counts = np.cumsum(np.array(numbers)[:, None] // APART == np.arange(len(weights)), axis=0)
    shares = np.arange(1, 5001)[:, None] * np.array(weights) / sum(weights)
    assert np.abs(counts - shares).max() < np.ceil(np.log2(len(weights)))


def test_no_rank_is_left_with_one_input():
    data = fl.mix(inputs(500, 500), indexed=True)
    assert 200 < len(of_input(column(data, "n", rank=0, world_size=2), 0)) < 300


def test_it_ends_where_stop_says():
    numbers = column(fl.mix(inputs(30, 100), weights=[3, 1], indexed=True), "n")
    assert (of_input(numbers, 0), len(numbers)) in [(list(range(30)), n) for n in (40, 41)]

    data = fl.mix(inputs(10, 400, 100, 7), weights=[4, 3, 1, 0], indexed=True, stop="all")
    numbers = column(data, "n")
    assert len(data) == 510
    assert [of_input(numbers, i) for i in range(4)] == [list(range(n)) for n in (10, 400, 100, 0)]
    assert abs(len(of_input(numbers[100:300], 2)) - 50) <= 1


def test_with_other_weights_each_input_goes_on_where_it_was():
    def data(*weights):
        parts = inputs(40, 70, 25, repeat=True, shuffle=True)
        return fl.mix(parts, weights=weights, indexed=True).take(2000).select("n")

    first, state = run(data(1, 1, 0), 4, 5, 10)
    second, later = run(data(1, 6, 3), 3, 10, 20, state)
    assert [len(of_input(second, i)) for i in range(3)] == [60, 360, 180]
    rest, _ = run(data(1, 6, 3), 2, 7, None, later)
    assert second + rest == run(data(1, 6, 3), 1, 50, None, state)[0]
    third, _ = run(data(1, 1, 0), 5, 4, None, later)
    assert len(first + second + third) == 2000
    for index, weights in enumerate(np.eye(3)):
        own = of_input(first + second + third, index)
        assert own == of_input(run(data(*weights), 1, 2000)[0], index)[: len(own)]


@pytest.mark.parametrize(("stop", "rest"), [("first", (100, 101)), ("all", (120,))])
def test_other_weights_move_the_end_of_that_pass_alone(stop, rest):
    def data(*weights):
        return fl.mix(inputs(100, 60), weights=weights, indexed=True, stop=stop)

    first, state = run(data(1, 3), 2, 4, 5)
    second, end = run(data(9, 1), 1, 8, None, state)
    assert len(second) in rest and len(set(first + second)) == len(first + second)
    assert of_input(first + second, 0) == list(range(100))
    padded, _ = run(data(9, 1), 7, 3, None, state)
    assert padded[: len(second)] == second and len(padded) == -(-len(second) // 7) * 7
    _, midway = run(data(9, 1), 3, 2, 4, state)
    assert run(data(9, 1), 1, 8, None, midway, on_error="skip")[0] == second[24:]
    assert run(data(9, 1), 1, 8, None, end)[0] == column(data(9, 1), "n")


def test_it_resumes_far_into_a_run_at_once():
    data = fl.mix([fl.range(10**15), fl.range(7).repeat()], weights=[3, 1], indexed=True).batch(4)
    with fl.Loader(data, epoch_batches=10**6) as loader:
        loader.set_epoch(10**7)
        state = loader.state_dict()
    with fl.Loader(data, epoch_batches=10**6) as loader:
        loader.load_state_dict(state)
        wanted = [10**13 % 7, *range(3 * 10**13, 3 * 10**13 + 3)]
        assert sorted(next(iter(loader))["index"].tolist()) == wanted


@pytest.mark.parametrize("above", [lambda mix: mix.repeat(2), lambda mix: mix.repeat_each(3)])
def test_repeated_it_still_resumes_on_other_ranks(above):
    data = above(fl.mix(inputs(40, 20, shuffle=True), weights=[2, 1], indexed=True))
    before, state = run(data, 4, 2, 9)
    assert before + run(data, 3, 4, None, state)[0] == column(data, "n")


def test_repeat_each_in_an_input_counts_each_copy():
    first, second = inputs(6, 12)
    numbers = column(fl.mix([first.repeat_each(2), second], indexed=True), "n")
    assert of_input(numbers, 0) == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5]
    assert of_input(numbers, 1) == list(range(12))


@pytest.mark.parametrize("after_batch", [lambda it: it.take(99), lambda it: it.map(dict)])
def test_set_epoch_goes_on_from_a_state_saved_at_an_epochs_last_batch(after_batch):
    def loader(weights, size):
        data = fl.mix(inputs(500, 500), weights=weights, indexed=True).batch(size)
        return fl.Loader(after_batch(data), epoch_batches=5)

    with loader([1, 1], 8) as old:
        numbers = [n for batch in itertools.islice(old, 5) for n in batch["n"].tolist()]
        state = old.state_dict()
    with loader([3, 1], 4) as new:
        new.load_state_dict(state)
        for epoch in 1, 2:
            new.set_epoch(epoch)
            numbers += [n for batch in new for n in batch["n"].tolist()]
    assert [of_input(numbers, i) for i in range(2)] == [list(range(50)), list(range(30))]


def test_an_epoch_that_is_past_a_lowered_epoch_batches_is_over_and_no_row_is_lost():
    data = fl.mix(inputs(500, 500), indexed=True)
    before, state = run(data, 1, 4, 7, epoch_batches=10)
    with fl.Loader(data.batch(4), epoch_batches=3) as loader:
        loader.load_state_dict(state)
        epochs = []
        for epoch in range(3):
            loader.set_epoch(epoch)
            epochs.append([n for batch in loader for n in batch["n"].tolist()])
    assert [len(epoch) for epoch in epochs] == [0, 12, 12]
    assert before + epochs[1] + epochs[2] == column(data, "n")[:52]


def test_a_bad_row_is_replaced_alike_on_any_ranks_and_never_from_an_input_left_out():
    def make(row):
        if row["n"] % 5 == 0:
            raise ValueError("torn")
        return row

    def data(*weights):
        parts = [part.map(make) for part in inputs(30, 30, repeat=True)]
        return fl.mix(parts, weights=weights, indexed=True, on_error="replace")

    before, state = run(data(1, 1), 4, 3, 5)
    assert before + run(data(1, 1), 3, 4, 5, state)[0] == run(data(1, 1), 1, 120, 1)[0]
    after, _ = run(data(0, 1), 2, 10, 3, state)
    assert len(of_input(after, 1)) == 60 and all(n % 5 for n in before + after)


def test_a_function_that_was_given_one_worker_runs_on_one():
    threads = set()

    def make(row):
        threads.add(threading.get_ident())
        time.sleep(0.001)
        return row

    assert len(rows(fl.mix([fl.range(60).map(make, workers=1)] * 2, indexed=True))) == 120
    assert len(threads) == 1


@pytest.mark.parametrize(
    "above", [lambda it: it.repeat(2), lambda it: it.repeat_each(2), lambda it: it.shuffle(5)]
)
def test_other_weights_are_refused_where_no_count_is_known(above):
    def data(*weights):
        return above(fl.mix(inputs(40, 40), weights=weights, indexed=True))

    first, state = run(data(1, 1), 1, 4, 3)
    assert first + run(data(2, 2), 1, 4, None, state)[0] == column(data(1, 1), "n")
    with pytest.raises(fl.Error, match="other weights for a mix"):
        run(data(1, 2), 1, 4, None, state)


def test_counts_that_were_edited_are_refused():
    data = fl.mix(inputs(40, 40), indexed=True)
    _, state = run(data, 1, 4, 3)
    state["mixes"][0]["counts"][0] += 1
    with pytest.raises(fl.Error, match="damaged"):
        run(data, 1, 4, None, state)


def test_a_rank_makes_only_its_own_rows_and_a_bad_one_is_named():
    made = []

    def make(row):
        made.append(row["index"])
        if row["index"] == 7:
            raise ValueError("torn")
        return row

    data = fl.mix([fl.range(40).map(make), fl.range(40).map(make)], indexed=True)
    assert (
        len(rows(data, rank=1, world_size=8, remainder="keep", on_error="skip")) <= len(made) == 10
    )
    with pytest.raises(fl.Error, match=r"mix: row 1[45] \(range\[7\]\).*torn"):
        rows(data)


def test_what_it_cannot_do_is_refused():
    plain = fl.range(5)
    with pytest.raises(fl.Error, match="input 1 is a stream"):
        fl.mix([plain, plain.shuffle(2)], indexed=True)
    with pytest.raises(fl.Error, match="give on_error and max_errors to the mix"):
        fl.mix([plain, fl.range(5, on_error="replace")], indexed=True)
    with pytest.raises(fl.Error, match="a cache keeps nothing"):
        fl.mix([plain, plain.cache()], indexed=True)
    with pytest.raises(fl.Error, match="put repeat_each after the mix"):
        fl.mix([plain.map(fl.ops.random_horizontal_flip()).repeat_each(2)], indexed=True)
    with pytest.raises(fl.Error, match="workers is for a mix with indexed: true"):
        fl.mix([plain, plain], workers=2)
