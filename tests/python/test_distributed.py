"""The examples for torchrun and Ray Train, each killed in an epoch and resumed."""

import contextlib
import importlib.util
import os
import pathlib
import re
import shutil
import signal
import site
import subprocess
import sys
import tempfile
import threading
import time

import pytest

STEPS_IN_AN_EPOCH = 235
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}


def needs(module):
    if not importlib.util.find_spec(module):
        pytest.skip(f"needs {module}")


@contextlib.contextmanager
def running(words, **environment):
    """A process with its two outputs as one. It is told to end if it hangs or the test fails."""
    with subprocess.Popen(
        list(map(str, words)),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env={**os.environ, **LOOPBACK, **environment},
    ) as process:
        watchdog = threading.Timer(600, process.terminate)
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.terminate()


def read_until(process, pattern):
    lines = []
    for line in process.stdout:
        lines.append(line)
        if found := re.search(pattern, line):
            return found
    pytest.fail(f"it never printed {pattern}:\n" + "".join(lines[-60:]))


@pytest.fixture(scope="module")
def torchrun(root, fashion_mnist):
    needs("torch")

    def start(checkpoint):
        # The ranks meet through files, since PyTorch's TCP store listens on every interface.
        meeting = pathlib.Path(tempfile.mkdtemp(dir=checkpoint.parent))
        return running(
            [
                *(sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"),
                *("--local-addr=127.0.0.1", "--rdzv-backend=c10d", "--rdzv-conf=store_type=file"),
                f"--rdzv-endpoint={meeting / 'agent'}",
                *(root / "examples/python/ddp.py", checkpoint, "--data", fashion_mnist),
                f"--init-method=file://{meeting / 'ranks'}",
            ],
            TORCH_DISABLE_SHARE_RDZV_TCP_STORE="1",
        )

    return start


@pytest.fixture(scope="module")
def unbroken_weights(torchrun, tmp_path_factory):
    with torchrun(tmp_path_factory.mktemp("unbroken") / "checkpoint.pt") as process:
        weights = read_until(process, r"weights (\w+)")[1]
        assert process.wait() == 0
    return weights


def test_ddp_killed_and_resumed_ends_with_the_same_weights(torchrun, unbroken_weights, tmp_path):
    with torchrun(tmp_path / "checkpoint.pt") as process:
        read_until(process, "saved step 100")
        ranks = pathlib.Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
        os.kill(int(ranks.split()[0]), signal.SIGKILL)
        assert not re.search(r"(?m)^weights", process.stdout.read())
        assert process.wait() != 0
    with torchrun(tmp_path / "checkpoint.pt") as process:
        assert int(read_until(process, r"resumed step (\d+)")[1]) % STEPS_IN_AN_EPOCH
        assert read_until(process, r"weights (\w+)")[1] == unbroken_weights
        assert process.wait() == 0


@pytest.fixture
def loopback_only():
    """The words that run a command with no network but loopback, since Ray listens on all."""
    needs("ray")
    words = [
        "unshare",
        "--map-root-user",
        "--net",
        "sh",
        "-c",
        'ip link set lo up && exec "$@"',
        "-",
    ]
    if not shutil.which("unshare") or subprocess.run([*words, "true"]).returncode:
        pytest.skip("needs a network namespace, through unshare and ip")
    return words


def test_ray_train_ends_with_the_weights_of_ddp_though_a_rank_is_killed(
    loopback_only, unbroken_weights, root, fashion_mnist, tmp_path
):
    # Without this file Ray asks the clouds' metadata services where it is, even with reports off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    example = [sys.executable, root / "examples/python/ray_train.py", tmp_path]
    with (
        tempfile.TemporaryDirectory() as short_path_for_sockets,
        running(
            [*loopback_only, *example, "--data", fashion_mnist],
            HOME=str(tmp_path),
            PYTHONUSERBASE=site.getuserbase(),
            RAY_ADDRESS="local",
            RAY_TMPDIR=short_path_for_sockets,
            RAY_USAGE_STATS_ENABLED="0",
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # keeps the node's address at 127.0.0.1
            RAY_OVERRIDE_RESOURCES='{"CPU": 2}',
            RAY_TRAIN_HEALTH_CHECK_INTERVAL_S="0.1",
            RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S="600",
            RAY_worker_register_timeout_seconds="600",
            RAY_DEDUP_LOGS="0",
            RAY_worker_niceness="0",  # or a busy machine starves the ranks
        ) as process,
    ):
        rank = int(read_until(process, r"process (\d+) starts after step 0")[1])
        # A report waits until the one before it is taken, so by the third, one is on record.
        checkpoints = set()
        while len(checkpoints) < 3 and process.poll() is None:
            checkpoints.update(tmp_path.glob("fashion/checkpoint_2*"))
            time.sleep(0.01)
        os.kill(rank, signal.SIGKILL)
        again = read_until(process, rf"process (?!{rank} )\d+ starts after step (\d+)")
        assert int(again[1]) % STEPS_IN_AN_EPOCH
        assert read_until(process, r"^weights (\w+)")[1] == unbroken_weights
        process.stdout.read()
        assert process.wait() == 0
