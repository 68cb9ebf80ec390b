"""Python functions and objects inside a pipeline."""

import collections
import random
import threading
import time
import traceback

import feedline as fl
import numpy as np
import pytest
from feedline import ops


def column(data, name="index", **options):
    return [row[name] for row in fl.Loader(data, **options)]


def fails_at_seven(row):
    if row["index"] == 7:
        raise ValueError("seven is unlucky")
    return row


def test_functions_mix_with_native_transforms():
    def twice(row):
        yield row
        yield {"index": -row["index"]}

    data = (
        fl.range(6)
        .filter(lambda row: row["index"] % 2)
        .map(
            lambda row: {"index": row["index"] + 1},
            ops.scale(10, column="index"),
            lambda row: {"index": int(row["index"]) + 1},
        )
        .flat_map(twice)
    )
    assert column(data) == [21, -21, 41, -41, 61, -61]


def test_values_of_every_kind_come_back():
    row = {"i": 1, "f": 0.5, "t": True, "s": "é\0", "b": b"\xff", "l": ["a", ""], "h": np.half(2)}
    (result,) = fl.Loader(fl.range(1).map(lambda _: row, lambda same: same))
    assert result == row
    assert [type(value) for value in result.values()] == [type(value) for value in row.values()]


def test_an_empty_list_pads_among_lists_of_integers():
    data = fl.range(3).map(lambda row: {"ids": [5] * row["index"]}).batch(3, pad=0)
    assert column(data, "ids")[0].tolist() == [[0, 0], [5, 0], [5, 5]]


def test_after_batch_a_function_gets_a_batch():
    data = fl.range(4).map(lambda row: {**row, "words": ["a", str(row["index"])]}).batch(2)
    last = list(fl.Loader(data.map(lambda batch: {**batch, "sum": batch["index"].sum()})))[-1]
    assert (last["sum"], last["words"]) == (5, [["a", "2"], ["a", "3"]])


def test_a_function_may_write_to_its_arrays_and_keep_them():
    given, kept = np.zeros((500, 3)), []

    def spoil(row):
        row["x"] += len(kept) + 1
        kept.append(row["x"])
        return row

    list(fl.Loader(fl.arrays({"x": given}).map(spoil, workers=1).batch(10)))
    assert not given.any()
    assert [int(each[0]) for each in kept] == list(range(1, 501))


def test_a_generator_may_yield_one_object_again():
    def count(row):
        out = {"x": np.zeros(1)}
        for _ in range(3):
            out["x"] += 1
            yield out

    assert [int(x[0]) for x in column(fl.range(1).flat_map(count), "x")] == [1, 2, 3]


def test_draws_depend_on_seed_epoch_and_row_alone():
    def draw(row, rng):
        time.sleep(random.random() / 5000)
        return {"x": rng.random()}

    def epochs(workers, seed):
        loader = fl.Loader(fl.range(50).map(draw, workers=workers), seed=seed)
        return [row["x"] for _ in range(2) for row in loader]

    assert epochs(1, 3) == epochs(7, 3)
    assert len({*epochs(2, 3), *epochs(2, 4)}) == 200
    with pytest.raises(fl.Error, match="random"):
        fl.Loader(fl.range(3).map(draw).cache())


def test_a_second_parameter_with_a_default_is_the_functions_own():
    assert column(fl.range(1).map(lambda row, step=3: {"index": step})) == [3]
    assert column(fl.range(1).map(lambda row, rng=None: {"index": rng is None})) == [False]


def test_an_exception_arrives_with_traceback_stage_and_origin():
    loader = fl.Loader(fl.range(100).map(fails_at_seven, name="luck", workers=3))
    loop, seen = iter(loader), []
    with pytest.raises(fl.Error, match=r"luck.*7.*ValueError: seven is unlucky") as caught:
        seen.extend(row["index"] for row in loop)
    assert seen == list(range(7))
    cause = caught.value.__cause__
    assert isinstance(cause, ValueError)
    assert traceback.extract_tb(cause.__traceback__)[-1].name == "fails_at_seven"
    for again in (lambda: next(loop), lambda: list(loader)):
        with pytest.raises(fl.Error, match="unlucky"):
            again()


def test_the_first_of_very_many_exceptions_is_the_one_that_arrives():
    def fail(row):
        if row["index"] == 20_000:
            time.sleep(0.05)
        if row["index"] >= 20_000:
            raise KeyError(row["index"])
        return row

    with pytest.raises(fl.Error) as caught:
        for _ in fl.Loader(fl.range(10**6).map(fail, workers=16, queue_size=4096).batch(1000)):
            time.sleep(0.02)
    assert caught.value.__cause__.args == (20_000,)


def test_an_exception_is_skipped_or_replaced_like_any_bad_row():
    loader = fl.Loader(fl.range(10).map(fails_at_seven, name="luck", on_error="skip"))
    assert [row["index"] for row in loader] == [0, 1, 2, 3, 4, 5, 6, 8, 9]
    bad = loader.errors()[0]
    assert (bad["stage"], "7" in bad["origin"]) == ("luck", True)
    assert "ValueError: seven is unlucky" in bad["message"]
    replaced = column(fl.range(10).map(fails_at_seven), on_error="replace")
    assert len(replaced) == 10 and 7 not in replaced


def test_skipped_rows_are_not_kept_alive_by_their_exceptions():
    class Big:
        alive = 0

        def __init__(self):
            Big.alive += 1

        def __del__(self):
            Big.alive -= 1

    def fail(row):
        big = Big()
        return row if row["index"] == 0 else {}[id(big)]

    with fl.Loader(fl.range(50).map(fail, on_error="skip", workers=1)) as loader:
        assert len(list(loader)) == 1
    assert Big.alive == 0


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (fl.range(3).map(lambda row: None), "must give a row.*None"),
        (fl.range(3).flat_map(lambda row: row), "must yield rows"),
        (fl.sequence([(1, 2)]), "need names"),
        (fl.sequence([(1, 2)], names="x"), "2 values, and names has 1"),
    ],
    ids=range(4),
)
def test_a_mistake_in_the_program_is_not_skipped(data, words):
    with pytest.raises(fl.Error, match=words) as caught:
        list(fl.Loader(data, on_error="skip"))
    assert caught.value.status == "FEED_ERR_DATA"


@pytest.mark.parametrize("value", [{1}, 1j, [1, ...], 2**64, "\ud800"], ids=ascii)
def test_a_value_that_no_column_holds_is_a_bad_row_that_names_the_column(value):
    with pytest.raises(fl.Error, match="column 'odd'") as caught:
        list(fl.Loader(fl.range(1).map(lambda row: {"odd": value})))
    assert caught.value.status == "FEED_ERR_BAD_ROW"


def test_system_exit_ends_the_run_in_every_mode():
    def leave(row):
        raise SystemExit(3)

    with pytest.raises(SystemExit):
        list(fl.Loader(fl.range(3).map(leave, on_error="skip")))


def test_workers_wait_side_by_side_and_keep_their_thread_state():
    meeting, own, made = threading.Barrier(4, timeout=20), threading.local(), []

    def meet(row):
        if not hasattr(own, "met"):
            own.met = made.append(meeting.wait())
        return row

    assert len(column(fl.range(400).map(meet, workers=4))) == 400
    assert sorted(made) == [0, 1, 2, 3]


def test_sequence_labels_its_items():
    pair = collections.namedtuple("pair", "a b")
    for data in (
        fl.sequence([(1, "x")], names=("a", "b")),
        fl.sequence([[1, "x"]], ["a", "b"]),
        fl.sequence([{"a": 1, "b": "x"}]),
        fl.sequence([pair(1, "x")]),
    ):
        assert list(fl.Loader(data)) == [{"a": 1, "b": "x"}]
    shuffled = column(fl.sequence(range(50), names="index", shuffle=True))
    assert sorted(shuffled) == list(range(50)) != shuffled


def test_pillow_images_have_a_channel_axis():
    image = pytest.importorskip("PIL.Image")
    given = [
        image.new("RGB", (3, 2), (1, 2, 3)),
        image.new("L", (3, 2), 9),
        image.new("1", (1, 1), 1),
    ]
    pixels = column(fl.sequence(given, names="image"), "image")
    assert [each.tolist() for each in pixels] == [[[[1, 2, 3]] * 3] * 2, [[[9]] * 3] * 2, [[[255]]]]


def test_a_generator_starts_again_each_epoch_and_is_closed():
    closed = []

    def rows(epoch):
        try:
            yield from ((epoch, step) for step in range(10**9))
        finally:
            closed.append(epoch)

    with fl.Loader(
        fl.generator(rows, names=("epoch", "step")), columns=("epoch", "step")
    ) as loader:
        assert [next(iter(loader)) for _ in range(2)] == [(0, 0), (1, 0)]
    assert closed == [0, 1]
    assert column(fl.generator(["a", "b"], names="text"), "text") == ["a", "b"]


def test_an_iterator_serves_one_epoch_and_the_next_is_not_silently_empty():
    once = iter([{"x": 1}])
    for source in (lambda: once, ({"x": x} for x in [1])):
        loader = fl.Loader(fl.generator(source))
        assert list(loader) == [{"x": 1}]
        with pytest.raises(fl.Error, match="only once"):
            list(loader)


def test_a_generators_exception_is_not_the_end_of_the_data():
    def rows():
        yield {"x": 1}
        raise OSError("the disk is gone")

    with pytest.raises(fl.Error, match="the disk is gone") as caught:
        list(fl.Loader(fl.generator(rows)))
    assert isinstance(caught.value.__cause__, OSError)


def test_a_bad_row_does_not_end_a_generator_that_caught_its_exception():
    def results():
        for number in range(4):
            try:
                yield 1 // (number - 1)
            except ZeroDivisionError as error:
                yield error

    def take(row):
        if isinstance(result := next(shared), Exception):
            raise result
        return {"index": result}

    shared = results()
    assert column(fl.range(4).map(take, workers=1, on_error="skip")) == [-1, 1, 0]


def test_a_filter_that_has_not_run_does_not_keep_every_row():
    def never(row):
        yield False

    with pytest.raises(fl.Error, match="true or false, and gave a generator"):
        column(fl.range(3).filter(never), on_error="skip")
