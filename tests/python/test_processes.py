"""processes=True: the same rows as on threads, whatever becomes of the processes."""

import hashlib
import os
import pathlib
import random
import signal
import subprocess
import sys
import threading
import time
import traceback

import cloudpickle
import feedline as fl
import numpy as np
import pytest
from feedline import ops
from helpers import column, rows

# Or each loader's processes would import pytest, with this module.
cloudpickle.register_pickle_by_value(sys.modules[__name__])


def plain(value):
    if isinstance(value, dict):
        return [(name, plain(item)) for name, item in value.items()]
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.str, value.shape, hashlib.md5(value.tobytes()).hexdigest()
    return value


def with_pid(row):
    return {**row, "pid": os.getpid()}


def is_alive(pid):
    try:
        return pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


class Items:
    def __init__(self, get, length):
        self.get, self.length = get, length

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        return self.get(index)


def detection(index):
    crops = [np.full((2 + size, 3), index, "int16") for size in range(1 + index % 3)]
    target = {"boxes": np.full((index % 4, 4), index, "float32"), "name": f"é{index}", "no": None}
    return np.full((4, 4, 3), index % 256, "uint8"), target, crops


def everything(processes):
    def mark(row, rng):
        return {**row, "noise": rng.normal(size=2), "notes": {"a": [1, None]}, "raw": [b"", b"\0"]}

    def split(row):
        for part in range(int(row["image"].flat[0]) % 3):
            yield {**row, "part": np.int8(part)}

    on = {"processes": processes, "workers": 2}
    return (
        fl.sequence(Items(detection, 300), names=("image", "target", "crops"), shuffle=True, **on)
        .filter(lambda row, rng: rng.random() < 0.8, **on)
        .flat_map(split, **on)
        .map(
            mark,
            ops.random_horizontal_flip(stays="target.boxes"),
            ops.random_apply(ops.apply(lambda image: image + 1)),
            lambda row: {**row, "sum": int(row["image"].sum())},
            **on,
        )
    )


def test_every_kind_of_stage_and_value_gives_what_threads_give():
    expected = rows(everything(False), seed=3)
    assert len(expected) > 200
    assert {len(row["crops"]) for row in expected} == {1, 2, 3}
    assert all(row["target"]["boxes"].shape[1] == 4 for row in expected)
    for processes in True, "fork":
        assert plain(rows(everything(processes), seed=3)) == plain(expected)


def test_large_rows_batches_and_long_yields():
    def many(row):
        return ({"x": np.full(30_000, row["index"] * 100 + part)} for part in range(30))

    def tree(**on):
        return fl.range(4).flat_map(many, **on).batch(8).map(lambda b: {"x": b["x"] + 1}, **on)

    assert plain(rows(tree(processes=True))) == plain(rows(tree()))


def draws(row):
    return {**row, "drawn": [random.random(), random.gauss(0, 1), np.random.normal()]}


def test_global_generators_depend_on_neither_workers_nor_a_resume():
    def tree(workers):
        return fl.range(200).map(draws, processes=True, workers=workers).batch(10)

    with fl.Loader(tree(1), seed=5) as loader:
        first, batches = [], iter(loader)
        first += [next(batches)["drawn"] for _ in range(7)]
        state = loader.state_dict()
        first += [batch["drawn"] for batch in batches]
        second = [batch["drawn"] for batch in loader]
    assert len(np.unique([first, second])) == 2 * 200 * 3
    with fl.Loader(tree(3), seed=5) as loader:
        loader.load_state_dict(state)
        assert np.array_equal([batch["drawn"] for batch in loader], first[7:])
        assert np.array_equal([batch["drawn"] for batch in loader], second)


def test_pytorchs_generator_is_seeded_even_in_the_row_that_imports_it(tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text(
        "import random\nrandom.random()\nclass Tensor: pass\n"
        "default_generator = random.Random()\n"
        "default_generator.manual_seed = default_generator.seed\n"
    )
    monkeypatch.syspath_prepend(tmp_path)

    def draw(row):
        import torch

        return {"drawn": [torch.default_generator.random(), random.random()]}

    with fl.Loader(fl.range(3).map(draw, processes=True, workers=1)) as loader:
        first = list(loader)
        loader.set_epoch(0)
        assert plain(list(loader)) == plain(first)
        assert len({row["drawn"][0] for row in first}) == 3


def test_torchvision_gives_the_same_bytes_with_any_workers():
    transforms = pytest.importorskip("torchvision.transforms")
    recipe = transforms.Compose([transforms.RandomResizedCrop(8), transforms.ToTensor()])
    photo = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype="uint8")

    def crops(workers):
        data = fl.arrays({"image": [photo] * 20})
        return column(
            data.map(ops.apply(recipe, pil=True), processes="fork", workers=workers), "image"
        )

    one = crops(1)
    assert one[0].shape == (3, 8, 8) and len({crop.tobytes() for crop in one}) > 15
    assert np.array_equal(crops(3), one)


def test_an_exception_keeps_its_class_its_lines_and_its_cause():
    class Refusal(Exception):
        def __init__(self, index, why):
            super().__init__(f"{index} is {why}")

    def check(row):
        try:
            return {"share": 1 / (row["index"] - 70)}
        except ZeroDivisionError as error:
            raise Refusal(row["index"], "odd") from error

    seen = []
    with pytest.raises(fl.Error, match="70 is odd") as caught:
        seen.extend(fl.Loader(fl.range(99).map(check, processes=True)))
    assert len(seen) == 70
    cause = caught.value.__cause__
    assert type(cause) is Refusal and type(cause.__cause__) is ZeroDivisionError
    assert traceback.extract_tb(cause.__traceback__)[-1].line.startswith("raise Refusal(")


def test_replacements_are_those_of_threads():
    def get(index):
        return {"index": index, "share": 1 / (index % 7)}

    def tree(processes):
        items = fl.sequence(Items(get, 200), on_error="replace", processes=processes)
        check = lambda row: {**row, "other": 1 / (row["index"] % 5)}  # noqa: E731
        return items.map(check, on_error="replace", processes=processes)

    assert rows(tree(True)) == rows(tree(False))


def test_a_row_that_has_killed_three_processes_is_bad(tmp_path):
    def crash(row):
        if row["index"] in (150, 151):
            (tmp_path / f"{row['index']}-{os.getpid()}").touch()
            os._exit(7) if row["index"] == 150 else os.kill(os.getpid(), signal.SIGKILL)
        return row

    with fl.Loader(fl.range(300).map(crash, processes=True, workers=1, on_error="skip")) as loader:
        assert [row["index"] for row in loader] == [*range(150), *range(152, 300)]
        first, second = (error["message"] for error in loader.errors())
    assert "ended 3 processes; the last exited with status 7" in first
    assert "signal 9" in second
    assert len(list(tmp_path.glob("150-*"))) == len(list(tmp_path.glob("151-*"))) == 3


def test_a_crash_in_a_long_yield_doubles_no_row(tmp_path):
    def many(row):
        for part in range(40):
            if part == 30 and not (tmp_path / "crashed").exists():
                (tmp_path / "crashed").touch()
                os._exit(1)
            yield {"part": part, "x": np.zeros(50_000)}

    assert column(fl.range(2).flat_map(many, processes=True, workers=1), "part") == [*range(40)] * 2


def test_the_digest_is_the_same_with_processes_killed_all_along():
    def slow(row):
        time.sleep(0.001)
        return with_pid(draws(row))

    def run(loader, kills):
        digest, killed = hashlib.md5(), set()
        for step, batch in enumerate(loader):
            digest.update(batch["index"].tobytes() + batch["drawn"].tobytes())
            pid = int(batch["pid"][-1])
            if kills and step % 6 == 0 and is_alive(pid):
                stat = pathlib.Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2]
                os.kill(int(stat.split()[1]) if step == 0 else pid, signal.SIGKILL)  # the nursery
                killed.add(pid)
        return digest.hexdigest(), len(killed)

    data = fl.range(1000, shuffle=True).map(slow, processes=True, workers=3, queue_size=8).batch(10)
    with fl.Loader(data, seed=1, prefetch=1) as loader:
        expected, _ = run(loader, kills=False)
        loader.set_epoch(0)
        digest, killed = run(loader, kills=True)
    assert digest == expected and killed >= 10


def test_processes_come_and_go_with_the_workers():
    def slow(row):
        time.sleep(0.001)
        return with_pid(row)

    data = fl.range(10**6).map(slow, processes=True, workers=1, name="slow", queue_size=4)
    with fl.Loader(data) as loader:
        batches, seen = iter(loader), []

        def running():
            seen.append(next(batches))
            return sum(map(is_alive, {row["pid"] for row in seen}))

        for count in 4, 1:
            loader.set_workers("slow", count)
            eventually(lambda count=count: running() == count)
        stage = loader.stats()["stages"][-1]
        assert stage["processes"] == 1 and stage["process_bytes"] > 100_000
    assert [row["index"] for row in seen] == list(range(len(seen)))
    eventually(lambda: not any(is_alive(row["pid"]) for row in seen))


def test_a_change_between_epochs_is_seen_and_only_then_are_processes_replaced():
    table = np.zeros(10_000)
    items = Items(lambda index: with_pid({"value": table[index]}), 5)
    with fl.Loader(fl.sequence(items, processes=True, workers=1)) as loader:
        first, second = list(loader), list(loader)
        table[4] = 1
        assert [row["value"] for row in loader] == [0, 0, 0, 0, 1]
    assert first == second and first[0]["pid"] != os.getpid()


def test_forks_need_no_pickle_and_see_a_change():
    state = {"lock": threading.Lock(), "value": 1}
    data = fl.range(3).map(lambda row: draws(with_pid({"value": state["value"]})), processes="fork")
    with fl.Loader(data) as loader:
        first = list(loader)
        state["value"] = 2
        loader.set_epoch(0)
        second = list(loader)
    assert [row["value"] for row in first + second] == [1, 1, 1, 2, 2, 2]
    assert np.array_equal(*([row["drawn"] for row in epoch] for epoch in (first, second)))
    eventually(lambda: not any(is_alive(row["pid"]) for row in first + second))


def test_processes_is_no_count():
    with pytest.raises(fl.Error, match="workers says how many"):
        fl.range(3).map(dict, processes=4)


def test_an_array_in_a_file_is_not_copied(tmp_path):
    np.save(tmp_path / "ids.npy", np.arange(10**6))
    ids = np.load(tmp_path / "ids.npy", mmap_mode="r")[10::-2]

    def get(index):
        return {
            "id": ids[index],
            "mapped": "ids.npy" in pathlib.Path("/proc/self/maps").read_text(),
        }

    got = rows(fl.sequence(Items(get, 6), processes=True))
    assert got == [{"id": 10 - 2 * index, "mapped": True} for index in range(6)]


def test_what_cannot_be_pickled_or_loaded_ends_the_run_in_every_mode():
    class Fragile:
        def __reduce__(self):
            return int, ("no number",)

    for thing, words in (threading.Lock(), "pickles the function"), (Fragile(), "not unpickle"):
        data = fl.range(9).map(lambda row, it=thing: row, processes=True, on_error="skip")
        with pytest.raises(fl.Error, match=words):
            rows(data)


def test_closing_does_not_wait_for_a_function_that_hangs(tmp_path):
    def hang(row):
        if row["index"]:
            (tmp_path / str(os.getpid())).touch()
            time.sleep(600)
        return row

    with fl.Loader(fl.range(2).map(hang, processes=True, workers=1)) as loader:
        next(iter(loader))
        eventually(lambda: list(tmp_path.iterdir()))
    eventually(lambda: not is_alive(next(tmp_path.iterdir()).name))


def test_nothing_outlives_a_program_that_is_killed():
    code = """if True:
        import os, subprocess, time, feedline as fl
        def stay(row):
            print(os.getppid(), os.getpid(), subprocess.Popen(["sleep", "600"]).pid)
            time.sleep(600)
        next(iter(fl.Loader(fl.range(1).map(stay, processes=True, workers=1))))
    """
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as program:
        pids = list(map(int, program.stdout.readline().split()))
        assert len(pids) == 3 and all(map(is_alive, pids))
        assert "/dev/shm" not in pathlib.Path(f"/proc/{pids[1]}/maps").read_text()
        program.kill()
    eventually(lambda: not any(map(is_alive, pids)))


def test_ctrl_c_is_for_the_program_alone(program):
    code = """
        import os, signal, time
        data = fl.range(9).map(lambda row: {"pid": os.getpid()}, processes=True, workers=1)
        with fl.Loader(data) as loader:
            before = {row["pid"] for row in loader}
            try:
                os.killpg(0, signal.SIGINT)
                time.sleep(10)
            except KeyboardInterrupt:
                print(len(list(loader)), all(os.path.exists(f"/proc/{pid}") for pid in before))
    """
    assert program(code, start_new_session=True) == "9 True"


def test_a_script_needs_no_main_guard_and_may_hold_locks(program):
    code = """
        import logging, threading
        class Double:
            def __call__(self, row):
                logging.getLogger("any")  # takes the lock that the program holds
                return {"x": 2 * row["index"]}
        threading.Thread(target=logging._lock.acquire).start()
        loader = fl.Loader(fl.range(4).map(Double(), processes=True))
        print([row["x"] for row in loader])
        next(iter(loader))
        logging._lock = threading.RLock()
    """
    assert program(code) == "[0, 2, 4, 6]"


def test_the_time_of_processes_counts_as_computing():
    def compute(row):
        end = time.process_time() + 0.002
        while time.process_time() < end:
            pass
        return row

    with fl.Loader(fl.range(50).map(compute, processes="fork", workers=1)) as loader:
        list(loader)
        stage = loader.stats()["stages"][-1]
    assert stage["computing"] > 3 * stage["blocked"]
