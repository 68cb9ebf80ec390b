"""Watching and steering a job from outside: the control socket, top, workers, and the metrics."""

import contextlib
import json
import os
import pathlib
import shutil
import signal
import socket
import stat
import subprocess
import sys
import tempfile
import time

import feedline as fl
import pytest

# It prints a line once it runs, and its digest when it has had all rows or its input is closed.
JOB = """
import hashlib, os, select, sys, time
import feedline as fl

def wait(row, rng):
    time.sleep(0.02)
    return {**row, "draw": rng.integers(1 << 30)}

data = fl.range(100_000, shuffle=True).map(wait, name="wait", workers=1).batch(4)
digest, rows = hashlib.sha256(), int(sys.argv[1])
with fl.Loader(data, seed=5, shard="env" if "RANK" in os.environ else "none") as loader:
    for number, batch in enumerate(loader):
        if not number:
            print("running", flush=True)
        if 4 * number < rows:
            digest.update(batch["index"].tobytes() + batch["draw"].tobytes())
        elif select.select([sys.stdin], [], [], 0)[0]:
            break
print(digest.hexdigest())
"""


@pytest.fixture(autouse=True)
def sockets(monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # a socket's path must be short
        monkeypatch.setenv("FEEDLINE_CONTROL_DIR", folder)
        monkeypatch.setenv("FEEDLINE_CONTROL", "1")
        yield pathlib.Path(folder)


@contextlib.contextmanager
def job(rows=0, **env):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    words = [sys.executable, "-c", JOB, str(rows)]
    with subprocess.Popen(words, env=os.environ | env, **pipes) as process:
        try:
            assert process.stdout.readline() == "running\n"
            yield process
        finally:
            process.kill()


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def connect(sockets, pid):
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(30)
    client.connect(str(sockets / str(pid)))
    return client


def ask(sockets, pid, request):
    with connect(sockets, pid) as client, contextlib.suppress(ConnectionError):
        client.sendall(request)
        return client.makefile("rb").read()
    return b""


def test_workers_set_from_outside_change_the_rate_and_not_the_digest(command):
    def stage():
        return command.json("top", steered.pid)[0]["loaders"][0]["stages"][0]

    with job(200) as steered, job(200) as untouched:
        assert stage()["rows_per_s"] <= 51
        assert "wait=16" in command("workers", steered.pid, "wait=16").stdout
        until(lambda: stage()["rows_per_s"] > 200)
        assert (stage()["workers"], stage()["automatic"]) == (16, False)
        assert "(auto)" in command("workers", steered.pid, "wait=auto").stdout
        assert steered.communicate("")[0] == untouched.communicate("")[0] != ""


def test_one_view_has_all_ranks(command):
    with job(RANK="0", WORLD_SIZE="2") as first, job(RANK="1", WORLD_SIZE="2") as second:
        ranks = {it["pid"]: it["loaders"][0]["rank"] for it in command.json("top")}
        assert ranks == {first.pid: 0, second.pid: 1}
        assert command("workers", "all", "3").stdout.count("wait=3") == 2
        assert "rank 1 of 2" in command("top").stdout


def test_wrong_requests_say_why(command):
    with job() as running:
        assert "the stages are wait" in command("workers", running.pid, "nap=2", status=1).stderr
        assert "1 to 1024" in command("workers", running.pid, "wait=0", status=2).stderr
        refusal = command("workers", running.pid, "2", "--loader", "valid", status=1).stderr
        assert "no such loader" in refusal
    with job(FEEDLINE_CONTROL="") as deaf:
        assert "FEEDLINE_CONTROL=1" in command("top", deaf.pid, status=1).stderr
        assert command.json("top") == []


def test_stuck_and_garbled_clients_hold_up_nothing(command, sockets):
    with job() as running, contextlib.ExitStack() as stuck:
        for number in range(20):
            client = stuck.enter_context(connect(sockets, running.pid))
            with contextlib.suppress(ConnectionError):
                client.sendall(b'{"ask": "figures"}\n' if number % 2 else b'{"ask')
        for garbage in (b"\xff\0\n", b"[]\n", b'{"ask": 1}\n', b'{"ask": "workers"}\n', b"[" * 999):
            assert "error" in json.loads(ask(sockets, running.pid, garbage + b"\n"))
        assert ask(sockets, running.pid, b"x" * 100_000) == b""
        before = command.json("top")[0]["loaders"][0]["rows"]
        until(lambda: command.json("top")[0]["loaders"][0]["rows"] > before)
        running.communicate("")
        assert running.returncode == 0
    assert list(sockets.iterdir()) == []


def test_a_stopped_job_is_named_and_a_killed_ones_socket_is_cleared(command, sockets):
    with job() as running:
        running.send_signal(signal.SIGSTOP)
        os.waitpid(running.pid, os.WUNTRACED)
        assert "does not answer" in command.json("top")[0]["error"]
        command("workers", running.pid, "7", status=1)
        running.send_signal(signal.SIGCONT)
        assert command.json("top")[0]["loaders"][0]["stages"][0]["workers"] == 1
    assert [path.name for path in sockets.iterdir()] == [str(running.pid)]
    with job() as later:
        assert [path.name for path in sockets.iterdir()] == [str(later.pid)]
    assert command.json("top") == list(sockets.iterdir()) == []


def test_a_fork_does_not_inherit_the_socket(program):
    code = """
        import os, warnings
        warnings.simplefilter("ignore")
        def sockets():
            links = [f"/proc/self/fd/{it}" for it in os.listdir("/proc/self/fd")]
            return sum(os.readlink(it).startswith("socket:") for it in links if os.path.exists(it))
        def names():
            return set(map(int, os.listdir(os.environ["FEEDLINE_CONTROL_DIR"])))
        before, loader = sockets(), fl.Loader(fl.range(9))
        next(iter(loader))
        assert sockets() == before + 1
        if not os.fork():
            inherited = sockets() - before
            with fl.Loader(fl.range(9)) as own:
                next(iter(own))
                print(inherited, names() == {os.getpid(), os.getppid()}, flush=True)
            os._exit(0)
        os.wait()
        print(names() == {os.getpid()})
    """
    assert program(code).split() == ["0", "True", "True"]


def test_a_folder_that_others_can_enter_is_refused(sockets):
    sockets.chmod(0o755)
    with pytest.raises(fl.Error, match="this user's alone"):
        list(fl.Loader(fl.range(3), control=True))
    assert len(list(fl.Loader(fl.range(3)))) == 3
    assert list(sockets.iterdir()) == []


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to be another user")
def test_another_user_is_refused_even_if_the_folder_is_opened(sockets, program):
    code = """
        import os, socket, sys
        os.setuid(65534)
        client = socket.socket(socket.AF_UNIX)
        try:
            client.connect(sys.argv[1])
            client.sendall(b'{"ask": "figures"}\\n')
            print(client.recv(99) or "hung up")
        except PermissionError:
            print("forbidden")
        except ConnectionError:
            print("hung up")
    """
    with job() as running:
        path = sockets / str(running.pid)
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        assert program(code, path) == "forbidden"
        sockets.chmod(0o777)
        path.chmod(0o777)
        assert program(code, path) == "hung up"


ODD_NAME = 'a"} 1 \\n\\ é'


def test_metrics_as_a_dict_and_as_a_file(tmp_path):
    path = tmp_path / "job.prom"
    data = fl.range(100).map(dict, name=ODD_NAME, workers=3).batch(10)
    with fl.Loader(data, metrics_file=path) as loader, fl.Loader(data, metrics_file=path) as other:
        list(loader)
        next(iter(other))
        metrics = loader.metrics()
        assert (metrics["rows"], metrics[ODD_NAME + "/workers"]) == (100, 3)
        assert {type(value) for value in metrics.values()} == {float}
        until(lambda: "} 10\n" in path.read_text() and "} 100\n" in path.read_text())
        text = path.read_text()
    name = loader.stats()["name"]
    line = f'feedline_stage_workers{{rank="0",loader="{name}",stage="a\\"}} 1 \\\\n\\\\ é"}} 3'
    assert line in text.splitlines()
    assert [it.name for it in tmp_path.iterdir()] == ["job.prom"]
    if not shutil.which("promtool"):
        pytest.skip("the rest needs promtool, from Prometheus")
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)


def test_each_rank_has_its_own_metrics_and_no_other_file_is_replaced(tmp_path):
    list(fl.Loader(fl.range(8), metrics_file=tmp_path / "m.prom", rank=1, world_size=2))
    assert 'rank="1"' in (tmp_path / "m-1.prom").read_text()
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(fl.Error, match="metrics"):
        fl.Loader(fl.range(8), metrics_file=tmp_path / "notes")
    with pytest.raises(fl.Error, match="cannot write"):
        list(fl.Loader(fl.range(8), metrics_file=tmp_path / "absent" / "m.prom"))


def test_a_models_loaders_are_reached_while_it_trains(command, tmp_path):
    data = fl.range(10**9, name="count").batch(2)
    model = fl.Model(
        [fl.layers.fully_connected(1)],
        optimizer=fl.optimizers.sgd(0),
        input="index",
        target="index",
        loss="mse",
        train=data,
    )
    model.compile()
    model.set_workers("count", 3)
    model.start()
    try:
        until(lambda: command.json("top"))
        assert model.stats()["stages"][0]["workers"] == 3
        assert "loader train: count=5" in command("workers", os.getpid(), "count=5").stdout
        assert model.metrics()["count/workers"] == 5
        model.set_workers(None, 2)
        assert command.json("top")[0]["loaders"][0]["stages"][0]["workers"] == 2
        with pytest.raises(fl.Error, match="the stages are count"):
            model.set_workers("other", 2)
    finally:
        model.stop()
    with pytest.raises(fl.Error, match="stopped"):
        model.wait()
