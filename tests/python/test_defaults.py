"""Interrupts, launchers and a user's own objects, with no option set."""

import json
import os
import signal
import subprocess
import sys
import time

import feedline as fl
import pytest
from helpers import column, rows, write


class Alarm(Exception):
    pass


def ring(*_):
    raise Alarm


@pytest.fixture
def alarm():
    before = signal.signal(signal.SIGALRM, ring)
    yield
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, before)


def test_ctrl_c_loses_no_batch():
    def interrupt_at_five(row):
        if row["index"] == 5:
            time.sleep(0.2)
            os.kill(os.getpid(), signal.SIGINT)
        return row

    seen = []
    with fl.Loader(fl.range(10).map(interrupt_at_five, workers=1)) as loader:
        batches = iter(loader)
        with pytest.raises(KeyboardInterrupt):
            seen.extend(row["index"] for row in batches)
        assert loader.state_dict()["step"] == len(seen) <= 5
        seen += [row["index"] for row in batches]
    assert seen == list(range(10))


def test_a_handler_that_raises_at_any_moment_loses_nothing(alarm):
    seen, interrupts = [], 0
    with fl.Loader(fl.range(50_000), columns="index") as loader:
        batches = iter(loader)
        while loader.epoch == 0:
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.0002)
                seen.extend(batches)
                signal.setitimer(signal.ITIMER_REAL, 0)
            except Alarm:
                interrupts += 1
                assert loader.state_dict()["total_step"] == len(seen)
        assert list(batches) == []
    assert interrupts > 10
    assert seen == [(i,) for i in range(50_000)]


def test_a_handler_leaves_a_with_block_while_a_function_still_runs(alarm):
    reader, writer = os.pipe()

    def blocked(row):
        signal.setitimer(signal.ITIMER_REAL, 0.01)
        os.read(reader, 1)
        return row

    with pytest.raises(Alarm), fl.Loader(fl.range(1).map(blocked)) as loader:
        list(loader)
    os.write(writer, b"x")
    loader.close()
    os.close(reader)
    os.close(writer)


LAUNCHED = """
import os, sys, feedline as fl, torch.distributed as dist
rank = int(sys.argv[2])
early = fl.Loader(fl.range(6), shard="env") if "WORLD_SIZE" not in os.environ else None
dist.init_process_group("gloo", init_method=f"file://{sys.argv[1]}", rank=rank, world_size=2)
try:
    assert not early or not iter(early)
except fl.Error as error:
    assert "before the process group" in str(error)
print([row["index"] for row in fl.Loader(fl.range(6), shard="env")])
dist.barrier()  # or one rank may leave while the other is still connecting
dist.destroy_process_group()
"""


@pytest.mark.parametrize("variables", [{}, {"WORLD_SIZE": "2"}])
def test_ranks_of_a_launcher_that_sets_no_rank_variable(torch, tmp_path, variables):
    jobs = [
        subprocess.Popen(
            [sys.executable, "-c", LAUNCHED, tmp_path / "meet", rank],
            stdout=subprocess.PIPE,
            env={**os.environ, "GLOO_SOCKET_IFNAME": "lo", **variables},
        )
        for rank in "01"
    ]
    lines = [job.communicate(timeout=120)[0].splitlines()[-1] for job in jobs]
    assert list(map(json.loads, lines)) == [[0, 2, 4], [1, 3, 5]]


class Seeker:
    def __init__(self, file):
        self.file = file

    def __len__(self):
        return 100

    def __getitem__(self, i):
        self.file.seek(i)
        time.sleep(0.0005)
        return {"at": i, "byte": self.file.read(1)[0]}


def odd_only(row):
    return row if row["at"] % 2 else 1 / 0


def test_dataset_that_seeks_in_its_own_file(tmp_path):
    with open(write(tmp_path / "a", bytes(range(100))), "rb") as file:
        items = Seeker(file)
        replaced = fl.sequence(items).map(odd_only, on_error="replace", workers=4)
        got = rows(fl.mix(replaced, fl.sequence(items), stop="all"))
    assert len(got) == 200
    assert all(row["at"] == row["byte"] for row in got)


def test_add_workers_to_every_stage():
    with fl.Loader(fl.range(9, workers=1).map(dict, workers=2)) as loader:
        loader.add_workers(None, 2)
        loader.remove_workers(None)
        assert (loader.workers("range"), loader.workers("map")) == (2, 3)


def test_a_name_cannot_turn_the_text_around(tmp_path):
    with pytest.raises(fl.Error) as caught:
        fl.text(tmp_path / "a\u202egpj.txt")
    assert "a\\xe2\\x80\\xaegpj.txt" in str(caught.value)


def test_star_import_hides_nothing_of_python():
    names = {}
    exec("from feedline import *", names)
    assert {"Loader", "ops", "image_folder"} <= set(names)
    assert not {"range", "zip", "json"} & set(names)


def test_seeds_take_all_64_bits(command, tmp_path):
    data = fl.range(50, shuffle=True)
    orders = [column(data, "index", seed=seed) for seed in (0, 2**63 - 1, 2**63, 2**64 - 1)]
    assert len(set(map(tuple, orders))) == 4
    with pytest.raises(fl.Error, match=r"below 2\^64"):
        fl.Loader(data, seed=2**64)
    spec = write(tmp_path / "a.yaml", f"seed: {2**64 - 1}\n{data.to_spec()}")
    assert [row["index"] for row in fl.load(spec)] == orders[-1]
    assert command("show", spec).stdout == command("show", spec, "--seed", 2**64 - 1).stdout
