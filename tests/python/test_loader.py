"""Epochs, state, workers, hooks and figures."""

import concurrent.futures
import json
import threading
import time
from unittest import mock

import feedline as fl
import numpy as np
import pytest

SHUFFLED = fl.range(40, shuffle=True).batch(4)


def lists(batches):
    return [batch["index"].tolist() for batch in batches]


def test_kept_batches_are_unchanged_a_thousand_batches_later_and_after_closing():
    given = np.random.default_rng(0).integers(0, 255, (9000, 64), dtype=np.uint8)
    with fl.Loader(fl.arrays({"x": given}).batch(8)) as loader:
        kept = [batch["x"][2:] for step, batch in enumerate(loader) if step < 20]
    del loader
    for _ in fl.Loader(fl.arrays({"x": ~given}).batch(8)):
        pass
    np.testing.assert_array_equal(kept, given[:160].reshape(20, 8, 64)[:, 2:])


def test_batches_are_writable_views_of_buffers_that_go_back_to_the_pool():
    given = np.ones((2000, 256))
    addresses = set()
    for batch in fl.Loader(fl.arrays({"x": given}).batch(1)):
        assert not batch["x"].flags.owndata
        batch["x"][:] = 0
        addresses.add(batch["x"].ctypes.data)
    assert given.all()
    assert len(addresses) < 1000


def test_each_loop_is_an_epoch_and_a_break_ends_one():
    whole = fl.Loader(SHUFFLED)
    epochs = [lists(whole) for _ in range(3)]
    assert whole.epoch == 3 and epochs[0] != epochs[1]
    broken = fl.Loader(SHUFFLED)
    iter(broken)
    first = iter(broken)
    assert lists([next(first)]) == epochs[0][:1]
    assert lists(broken) == epochs[1]
    with pytest.raises(fl.Error, match="later loop"):
        next(first)
    broken.set_epoch(0)
    loop = iter(broken)
    assert (lists(loop), lists(loop)) == (epochs[0], [])


def test_threads_that_share_an_iterator_get_each_row_once():
    loader = fl.Loader(fl.range(20).map(lambda row: time.sleep(0.001) or row))
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for _ in range(3):
            shares = pool.map(list, [iter(loader)] * 4)
            assert sorted(row["index"] for share in shares for row in share) == list(range(20))


def test_threads_that_reach_the_end_together():
    both, loader = threading.Barrier(2), fl.Loader(fl.range(0))
    peek = fl._loader._Epoch.peek

    def peek_and_meet(epoch):
        peeked = peek(epoch)
        both.wait(60)
        return peeked

    with (
        mock.patch.object(fl._loader._Epoch, "peek", peek_and_meet),
        concurrent.futures.ThreadPoolExecutor(2) as pool,
    ):
        assert list(pool.map(list, [iter(loader)] * 2)) == [[], []]


def test_a_state_continues_the_run():
    whole = fl.Loader(SHUFFLED, seed=2)
    expected = lists(whole) + lists(whole)
    loader = fl.Loader(SHUFFLED, seed=2)
    states = [loader.state_dict() for _ in loader] + [loader.state_dict()]
    for state, batches in [(states[2], expected[3:10]), (states[-1], expected[10:])]:
        resumed = fl.Loader(SHUFFLED, seed=2)
        resumed.load_state_dict(json.loads(json.dumps(state)))
        resumed.set_epoch(resumed.epoch)
        assert lists(resumed) == batches
    with pytest.raises(fl.Error) as caught:
        fl.Loader(fl.range(41).batch(4)).load_state_dict(states[0])
    assert caught.value.status == "FEED_ERR_MISMATCH"


def test_workers_change_while_it_runs():
    loader = fl.Loader(fl.range(3000).map(dict, name="copy", workers=2).batch(100))
    seen = []
    for step, batch in enumerate(loader):
        seen += batch["index"].tolist()
        loader.set_workers("copy", 1 + step % 5)
        loader.add_workers("copy", 3)
        loader.remove_workers("copy")
        assert loader.workers("copy") == 3 + step % 5
    assert seen == list(range(3000))
    loader.set_workers("copy", "auto")
    assert loader.stats()["stages"][-1]["automatic"]
    for stage, workers in [("copy", 0), ("copy", "many"), ("cpoy", 1)]:
        with pytest.raises(fl.Error):
            loader.set_workers(stage, workers)


def test_hooks_on_the_loader_and_on_a_stage():
    batches, rows = [], []
    with fl.Loader(fl.range(6).map(dict, name="copy").batch(3)) as loader:
        loader.add_hook(batches.append, every=2)
        loader.add_hook(rows.append, stage="copy", every=3)
        list(loader)
    assert [(event.kind, event.step) for event in batches] == [
        ("run_begin", 0),
        ("epoch_begin", 0),
        ("step_begin", 2),
        ("step_end", 2),
        ("epoch_end", 2),
        ("run_end", 0),
    ]
    assert [it.step for it in rows if it.kind == "step_end" and it.epoch == 0] == [3, 6]


def test_an_exception_in_a_hook_stops_the_run():
    loader = fl.Loader(SHUFFLED)
    loader.add_hook(lambda event: 1 / (event.step - 3))
    with pytest.raises(fl.Error) as caught:
        list(loader)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_figures_can_be_read_after_closing():
    with fl.Loader(fl.range(100).map(dict, name="copy").batch(10)) as loader:
        list(loader)
    stats = loader.stats()
    assert (stats["rows"], stats["batches"], stats["stages"][-1]["name"]) == (100, 10, "copy")
    assert isinstance(stats["decisions"], list) and stats["bottleneck"]
    assert "copy" in loader.report() and loader.errors() == []
    with pytest.raises(fl.Error, match="closed|cancelled"):
        list(loader)


def test_a_missing_column_of_a_tuple_names_those_there_are():
    with pytest.raises(fl.Error, match="'label'.*only index"):
        list(fl.Loader(SHUFFLED, columns=("index", "label")))


def test_each_workers_figures_come_on_request():
    loader = fl.Loader(fl.range(300).map(dict, workers=3), prefetch_next_epoch="never")
    list(loader)
    assert "each_worker" not in loader.stats()["stages"][0]
    workers = loader.stats(each_worker=True)["stages"][0]["each_worker"]
    assert (len(workers), sum(worker["rows"] for worker in workers)) == (3, 300)
    assert "worker 3" in loader.report(each_worker=True)


def test_a_signal_ends_the_scan_for_an_index(program, tmp_path):
    (tmp_path / "lines").write_text("x" * 99 + "\n" * 1_000_000)
    code = """
        import signal, sys
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        try:
            fl.text([sys.argv[1]] * 5000, index=True)
        except KeyboardInterrupt as interrupt:
            print("ended", interrupt.__context__)
    """
    assert program(code, tmp_path / "lines") == "ended None"
