"""The C programs under examples/."""

import re
import shutil
import subprocess

import pytest


def output_of(*words):
    return subprocess.run(words, capture_output=True, text=True, check=True, timeout=120).stdout


def test_callback(build):
    assert output_of(build / "examples" / "callback") == "0 1 4 16\n25 36 49 64\n81\n"


@pytest.mark.skipif(not shutil.which("mpirun"), reason="needs Open MPI's mpirun")
def test_ranks_under_mpirun(build):
    program = build / "examples" / "ranks"
    local = ["--oversubscribe", "--allow-run-as-root", "--mca", "oob_tcp_if_include", "lo"]
    lines = output_of("mpirun", *local, "--mca", "plm", "isolated", "-n", "3", program).splitlines()
    order = re.findall(r"\d+", output_of(program))
    assert sorted(map(int, order)) == list(range(12))
    assert [line.count("[") for line in lines] == [2, 2, 2]
    assert sorted(re.findall(r"\d+", line) for line in lines) == sorted(
        order[r::3] for r in range(3)
    )
