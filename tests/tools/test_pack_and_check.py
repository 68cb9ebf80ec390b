"""feedline pack and feedline check, as a user runs them."""

import signal
import struct
import subprocess
import time

import pytest


@pytest.fixture
def spec(tmp_path):
    def write(text):
        path = tmp_path / f"spec-{len(list(tmp_path.glob('spec-*')))}.yaml"
        path.write_text(text)
        return path

    return write


@pytest.fixture
def damaged(command, spec, tmp_path):
    """A file of the numbers 0 to 19, a block each, in which the rows given are damaged."""

    def make(name, rows):
        path = tmp_path / name
        command("pack", spec("pipeline: [range: 20]"), path, "--block-size", 1, "--level", 0)
        data = bytearray(path.read_bytes())
        (index,) = struct.unpack_from("<Q", data, len(data) - 40)
        for row in rows:
            (end,) = struct.unpack_from("<Q", data, index + 24 * row)
            data[end - 5] ^= 1
        path.write_bytes(data)

    return make


def origins(report):
    return sorted(bad["origin"].rsplit("/")[-1] for bad in report["bad_rows"])


def test_packed_shards_give_the_batches_of_the_spec(command, spec, tmp_path):
    original = spec("pipeline: [range: {count: 1000, shuffle: true}, batch: 64]")
    done = command.json("pack", original, tmp_path / "out.feed", "--shard-rows", 300, "--seed", 5)
    assert done["rows"] == 1000
    assert done["files"] == [str(tmp_path / f"out-0000{n}.feed") for n in range(4)]
    assert done["file_bytes"] == sum(path.stat().st_size for path in tmp_path.glob("*.feed"))
    packed = spec("pipeline: [records: out-*.feed, batch: 64]")
    digest = command.json("run", packed, "--digest")["digest"]
    assert digest == command.json("run", original, "--digest", "--seed", 5)["digest"]


def test_pack_sets_the_workers_of_a_stage(command, spec, tmp_path):
    numbers = spec("pipeline: [range: 9, map: [cast: {dtype: int8, column: index}]]")
    assert command.json("pack", numbers, tmp_path / "a.feed", "--workers", "map=2")["rows"] == 9


def test_pack_refuses_wrong_calls(command, spec, tmp_path):
    numbers = spec("pipeline: [range: 3]")
    assert "must end in .feed" in command("pack", numbers, numbers, status=2).stderr
    assert "level" in command("pack", numbers, tmp_path / "a.feed", "--level", 99, status=2).stderr
    assert list(tmp_path.iterdir()) == [numbers]


def has_written(process):
    with open(f"/proc/{process.pid}/io") as file:
        return int(dict(line.split(": ") for line in file)["wchar"]) > 1000


@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGHUP, signal.SIGTERM])
@pytest.mark.parametrize("options", [[], ["--shard-rows", "10000"]])
def test_a_pack_that_is_stopped_leaves_the_old_file(command, spec, tmp_path, sign, options):
    out = tmp_path / "out.feed"
    command("pack", spec("pipeline: [range: 3]"), out)
    old = out.read_bytes()
    words = [command.path, "pack", spec("pipeline: [range: 100000000000]"), out, *options]
    with subprocess.Popen(["env", "--default-signal", *words]) as run:
        while run.poll() is None and not has_written(run):
            time.sleep(0.01)
        run.send_signal(sign)
    assert (run.returncode, out.read_bytes(), list(tmp_path.glob(".*"))) == (130, old, [])


def test_check_sums_up_good_data(command, spec):
    numbers = spec(
        "pipeline: [range: 10, rename: {index: label}, batch: {size: 4, drop_last: true}]"
    )
    report = command.json("check", numbers)
    assert (report["rows"], report["bad"], report["error"]) == (10, 0, None)
    assert report["datasets"]["pipeline"]["columns"] == {"label": {"int64": 10}}
    assert report["datasets"]["pipeline"]["classes"] == {str(n): 1 for n in range(10)}
    assert "10 classes: 0 (1), 1 (1)," in command("check", numbers).stdout


@pytest.mark.parametrize(
    "text",
    [
        "pipeline: [records: {path: a.feed, on_error: error}]",
        "pipeline: [records: {path: a.feed, on_error: replace, max_errors: 1}, batch: 3]",
        "pipeline: [records: {path: a.feed, shuffle: true}, take: 2, repeat, shuffle: 4]",
        f"pipeline: [records: {{path: a.feed, weights: {[1] + [0] * 19}}}, cache]",
        "{rank: 1, world_size: 4, epoch_batches: 1, pipeline: [records: a.feed]}",
    ],
)
def test_check_lists_each_bad_row_once_whatever_the_spec_says(command, spec, damaged, text):
    damaged("a.feed", [3, 7, 18])
    report = command.json("check", spec(text), status=1)
    assert origins(report) == ["a.feed, row 18", "a.feed, row 3", "a.feed, row 7"]
    assert (report["rows"], report["bad"], report["error"]) == (17, 3, None)


@pytest.mark.parametrize("operator", ["zip", "mix", "concat"])
def test_check_reads_all_inputs_to_their_ends(command, spec, damaged, operator):
    damaged("a.feed", [0, 1])
    damaged("b.feed", [19])
    inputs = "[[records: a.feed], [records: b.feed, rename: {index: other}]]"
    report = command.json("check", spec(f"pipeline: [{operator}: {{inputs: {inputs}}}]"), status=1)
    assert origins(report) == ["a.feed, row 0", "a.feed, row 1", "b.feed, row 19"]
    assert report["error"] is None


def test_check_goes_on_after_a_source_that_is_all_bad(command, spec, damaged):
    damaged("a.feed", range(20))
    damaged("b.feed", [4])
    both = spec("pipeline: [concat: {inputs: [[records: a.feed], [records: b.feed]]}]")
    assert "19 good rows, 21 bad" in command("check", both, status=1).stdout


def test_check_reads_each_dataset_of_a_training_spec(command, spec, damaged):
    damaged("a.feed", [4])
    report = command.json("check", spec("{train: [range: 5], test: [records: a.feed]}"), status=1)
    assert {key: own["rows"] for key, own in report["datasets"].items()} == {"train": 5, "test": 19}
    assert [bad["dataset"] for bad in report["bad_rows"]] == ["test"]


def test_check_says_when_it_could_not_finish(command, spec):
    done = command("check", spec("pipeline: [range: 5, select: missing]"), status=1)
    assert "could not be read to its end" in done.stderr
    assert "missing" in done.stderr
