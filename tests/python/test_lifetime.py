"""Interrupts, exits, forks and last references, most of them in a process of their own."""

import gc
import os
import threading
import time
import weakref

import feedline as fl
import pytest


def threads():
    return len(os.listdir("/proc/self/task"))


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.005)
    return condition()


@pytest.mark.parametrize(
    "wait",
    [
        "with fl.Loader(data) as loader: list(loader)",
        "list(fl.Loader(data))",
        "loader = fl.Loader(data); next(iter(loader)); list(loader)",
    ],
    ids=["with", "dropped", "after a break"],
)
def test_an_interrupt_does_not_wait_for_running_functions(program, wait):
    printed = program(f"""
        import os, signal, threading
        stuck, release = threading.Event(), threading.Event()
        def block():
            for _ in range(2):  # slowly, so that the first row is not held for a fuller chunk
                yield {{"x": 0}}
                release.wait(0.01)
            stuck.set()
            release.wait()
        def interrupt():
            stuck.wait()
            threading.Event().wait(0.1)
            os.kill(os.getpid(), signal.SIGINT)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=interrupt).start()
        data = fl.generator(block)
        try:
            {wait}
        except KeyboardInterrupt:
            print("interrupted")
        release.set()
        """)
    assert printed == "interrupted"


@pytest.mark.parametrize("body", ["sum(range(20000))", "time.sleep(0.05)", "time.sleep(1000)"])
def test_exit_with_workers_inside_functions(program, body):
    program(f"""
        import threading, time
        inside = threading.Event()
        def work(row):
            inside.set()
            {body}
            return row
        def drain():
            for _ in loader:
                pass
        loader = fl.Loader(fl.range(10**9).map(work, workers=4))
        threading.Thread(target=drain, daemon=True).start()
        inside.wait()
        """)


def test_exit_ends_the_run_for_its_hooks(program):
    code = """
        loader = fl.Loader(fl.range(10**9).map(dict))
        loader.add_hook(lambda event: print(event.kind), every=0)
        next(iter(loader))
        """
    assert program(code).split() == ["run_begin", "epoch_begin", "epoch_end", "run_end"]


@pytest.mark.parametrize("where", ["here", "thread", "function", "hook"])
def test_the_last_reference_goes_on_any_thread(where):
    gc.collect()
    before, holder, go = threads(), [], threading.Event()

    def drop(row):
        if go.is_set():
            holder.clear()
        return row

    loader = fl.Loader(
        fl.range(10**9).map(drop if where == "function" else dict, name="it", workers=3),
        prefetch=65536,
    )
    if where == "hook":
        loader.add_hook(drop, stage="it")
    next(iter(loader))
    assert threads() > before
    holder.append(loader)
    gone = weakref.ref(loader)
    del loader
    go.set()
    if where == "here":
        holder.clear()
    if where == "thread":
        threading.Thread(target=holder.clear).start()
    assert eventually(lambda: gone() is None and threads() <= before)


def test_a_loader_in_a_cycle_with_its_function_is_collected():
    class Job:
        def __init__(self):
            self.loader = fl.Loader(fl.range(10**9).map(self.prepare))

        def prepare(self, row):
            return row

    job = Job()
    next(iter(job.loader))
    gone = weakref.ref(job)
    del job
    assert eventually(lambda: gc.collect() >= 0 and gone() is None)


def test_a_fork_after_use(program):
    printed = program("""
        import os, sys, warnings
        warnings.simplefilter("ignore", DeprecationWarning)  # about fork with threads
        data = fl.range(10**5).map(dict, workers=3).batch(10)
        loader = fl.Loader(data)
        loop = iter(loader)
        for _ in range(5):
            batch = next(loop)
            if not os.fork():
                try:
                    next(loop)
                except fl.Error as error:
                    fresh = next(iter(fl.Loader(data)))["index"][9]
                    print(error.status, fresh, flush=True)
                del batch
                sys.exit()
            assert os.wait()[1] == 0
        print(next(loop)["index"][0])
        """)
    assert printed.splitlines() == ["FEED_ERR_FORKED 9"] * 5 + ["50"]


@pytest.mark.parametrize("end", ["loader.close()", "pass"])
def test_a_skipped_row_does_not_keep_its_dataset_alive(program, end):
    code = f"""
        import gc, weakref
        class Items(dict):
            pass
        items = Items({{0: {{"a": 1}}, 7: None}})
        alive = weakref.ref(items)
        loader = fl.Loader(fl.sequence(items, on_error="skip"))
        assert len(list(loader)) == 1
        {end}
        del items, loader
        gc.collect()
        print(alive())
    """
    assert program(code) == "None"


def test_an_exit_handler_can_save(program, tmp_path):
    code = """
        import atexit, sys
        atexit.register(lambda: print(len(fl.records(fl.range(3).save(sys.argv[1])))))
    """
    assert program(code, tmp_path / "rows.feed") == "3"
