"""feedline run and feedline help, as a user calls them."""

import contextlib
import json
import os
import re
import signal
import termios

import pytest
from terminal import Terminal

ENDLESS = "pipeline: [{range: {count: 1e15, name: count, workers: 2}}, batch: 64]"


@pytest.fixture
def spec(tmp_path):
    def write(text):
        (tmp_path / "spec.yaml").write_text(text)
        return tmp_path / "spec.yaml"

    return write


def test_run_prints_one_object_and_nothing_else(command, spec):
    done = command("run", spec("pipeline: [range: 10, batch: 4]"), "--epochs", 2, "--json")
    figures = json.loads(done.stdout)
    assert (figures["rows"], figures["batches"], figures["skipped"]) == (20, 6, 0)
    assert figures.keys() >= {"seconds", "rows_per_s", "replaced", "bottleneck", "digest"}
    assert [stage["name"] for stage in figures["stages"]] == ["range"]
    assert done.stderr == ""


def test_the_digest_follows_the_seed_and_not_the_workers(command, spec):
    path = spec("seed: 1\npipeline: [range: {count: 9999, shuffle: true}, batch: 7]")

    def digest(*flags):
        return command.json("run", path, "--digest", *flags)["digest"]

    assert digest() == digest("--workers", 16) == digest("--workers", "range=1", "--seed", 1)
    assert digest() != digest("--seed", 2)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["walk"], "no command 'walk'"),
        (["run"], "needs SPEC"),
        (["run", "nowhere.yaml"], "nowhere.yaml: No such file"),
        (["run", "{}", "--epoch5"], "no flag --epoch5"),
        (["run", "{}", "--epochs"], "a value must follow"),
        (["run", "{}", "--epochs", "0"], "from 1 up"),
        (["run", "{}", "--workers", "0"], "from 1 to 1024"),
        (["run", "{}", "--workers", "prepare=2"], "the stages are range"),
        (["run", "{}", "--trace", "/nowhere/trace.json"], "cannot write the trace"),
        (["help", "bacth"], "the nearest is 'batch'"),
        (["help", "\x1b[2J"], r"\x1b[2J"),
    ],
)
def test_a_wrong_call_exits_with_2(command, spec, words, message):
    path = spec("pipeline: [range: 3]")
    done = command(*(word.format(path) for word in words), status=2)
    assert message in done.stderr
    assert done.stdout == ""


def test_a_wrong_spec_has_its_line_and_a_failed_run_exits_with_1(command, spec):
    path = spec("pipeline:\n  - range: 3\n  - batch: {sise: 2}\n")
    assert f"{path}, line 3: batch has no option 'sise'" in command("run", path, status=2).stderr
    assert (
        "no column 'x'" in command("run", spec("pipeline: [range: 3, select: x]"), status=1).stderr
    )


def test_help_comes_from_the_option_tables(command):
    assert "flat_map" in command("help").stdout
    assert re.search(r"drop_last .*default\s+false", command("help", "batch").stdout)
    assert "--digest" in command("run", "--help").stdout


def test_the_trace_has_each_threads_spans(command, spec, tmp_path):
    pipeline = "pipeline: [range: {count: 5000, name: 'a \"b\"'}, batch: 50]"
    path = spec(f"{pipeline}\nprefetch_next_epoch: never")
    command("run", path, "--trace", tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    for thread, task in [('a "b"', "work"), ("consumer", "wait")]:
        spans = [e for e in events if e["name"] == task and names[e["tid"]] == thread]
        assert sum(span["args"]["rows"] for span in spans) == 5000


@pytest.fixture
def terminal(command, spec):
    with contextlib.closing(Terminal(command, "run", spec(ENDLESS))) as running:
        running.expect(r"count\S* +2 ")
        assert termios.tcgetattr(running.slave) != running.usual
        yield running


def test_keys_steer_the_live_view(terminal):
    for keys, shown in [("++", r" 4  "), ("\x1b[D", r" 3  "), ("---", "not 0"), ("a", r"\d auto")]:
        os.write(terminal.master, keys.encode())
        terminal.expect(shown)
    os.write(terminal.master, b"q")
    terminal.expect_restored()
    assert terminal.process.wait() == 130
    assert b"rows/s" in terminal.process.stdout.read()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
def test_a_signal_gives_the_terminal_back(terminal, number):
    terminal.process.send_signal(number)
    terminal.expect_restored()
    assert terminal.process.wait() == (-number if number == signal.SIGUSR1 else 130)


def test_suspending_gives_the_terminal_back_until_it_goes_on(terminal):
    terminal.process.send_signal(signal.SIGTSTP)
    terminal.expect_restored()
    os.waitpid(terminal.process.pid, os.WUNTRACED)
    terminal.process.send_signal(signal.SIGCONT)
    terminal.expect(r"count\S* +2 ")
