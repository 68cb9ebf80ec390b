"""What `max_errors` and `memory` hold a run to."""

import subprocess
import sys

import feedline as fl
import numpy as np
import pytest
from helpers import column, rows


def fail_on_two(row):
    if row["index"] in (3, 7):
        raise ValueError("bad")
    return row


@pytest.mark.parametrize("mode", ["skip", "replace"])
@pytest.mark.parametrize(
    "build",
    [
        lambda step: step(fl.range(10)).repeat(),
        lambda step: step(fl.range(10).repeat()),
        lambda step: step(fl.range(10).filter(column="index", min=1).cache().repeat()),
    ],
)
def test_max_errors_counts_for_each_pass_of_an_endless_repeat(mode, build):
    def run(limit):
        data = build(lambda it: it.map(fail_on_two, on_error=mode, max_errors=limit))
        return rows(data.take(200))

    assert len(run(2)) == 200
    with pytest.raises(fl.Error, match="max_errors"):
        run(1)


def test_a_small_input_of_a_mix_does_not_reset_the_count():
    data = fl.mix(fl.range(1).repeat(), fl.range(10).repeat())
    with pytest.raises(fl.Error, match="max_errors"):
        rows(data.map(fail_on_two, on_error="skip", max_errors=1).take(200))


def frames(row):
    for i in range(12):
        yield {"number": row["index"] * 100 + i, "frame": np.zeros(1 << 20, np.uint8)}
    if row["index"] == 2:
        raise ValueError("bad")


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("memory", ["8MiB", "1GiB"])
def test_flat_map_gives_the_same_rows_under_any_budget(workers, memory):
    data = fl.range(5).flat_map(frames, workers=workers, on_error="skip").select("number")
    # The row that fails loses its open portion, of 4 MiB at most.
    wanted = [row * 100 + i for row in range(5) for i in range(8 if row == 2 else 12)]
    assert column(data, "number", memory=memory) == wanted
    for taken in 5, 12, 30:
        with fl.Loader(data, memory=memory) as loader:
            for step, _ in zip(range(taken), loader, strict=False):
                loader.set_workers("flat_map", 1 + step % 3)
            state = loader.state_dict()
        with fl.Loader(data, memory=memory) as loader:
            loader.load_state_dict(state)
            assert [row["number"] for row in loader] == wanted[taken:]


def growth_in_mib(code):
    peak = "int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    program = f"import feedline as fl, numpy as np\nbefore = {peak}\n{code}\nprint({peak} - before)"
    return int(subprocess.check_output([sys.executable, "-c", program])) / 1024


def test_flat_map_holds_the_budget():
    code = """
def frames(row):
    return ({"frame": np.ones(4 << 20, np.uint8)} for _ in range(100))
assert sum(1 for _ in fl.Loader(fl.range(6).flat_map(frames, workers=2), memory="64MiB")) == 600"""
    assert growth_in_mib(code) < 96


def test_shuffle_keeps_a_small_row_small():
    code = "next(iter(fl.Loader(fl.range(10**6).shuffle(10**6))))"
    assert growth_in_mib(code) < 170


def test_a_line_past_the_limit_is_in_memory_once(tmp_path):
    with open(tmp_path / "a.txt", "wb") as file:
        file.write(b"a first line\n" * 9)
        file.truncate(300 << 20)
    code = f"assert len(list(fl.Loader(fl.text('{tmp_path}/a.txt', on_error='skip')))) == 9"
    assert growth_in_mib(code) < 290
