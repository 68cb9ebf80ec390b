"""feedline show."""

import json
import struct

import pytest


def refuse(word):
    raise ValueError(f"{word} is not JSON")


@pytest.fixture
def show(command, tmp_path):
    def run(steps, *flags, **more):
        spec = tmp_path / "spec.yaml"
        spec.write_text("pipeline:\n" + "".join(f"  - {step}\n" for step in steps))
        lines = command("show", spec, *flags, **more).stdout.split("\n")[:-1]
        return [json.loads(line, parse_constant=refuse) for line in lines]

    return run


def write_idx(path, kind, shape, data):
    path.write_bytes(struct.pack(f">2xBB{len(shape)}I", kind, len(shape), *shape) + data)


def test_rows_come_out_of_their_batches(show):
    steps = ["range: 5", "batch: 2"]
    assert show(steps, "-n", 3) == [{"index": i} for i in range(3)]
    assert len(show(steps)) == 5
    assert show(steps, "--batches") == [{"index": [0, 1]}, {"index": [2, 3]}, {"index": [4]}]


def test_a_large_tensor_is_summarised(show):
    steps = ["range: 2", "map: {ops: [one_hot: {num_classes: 1000, column: index}]}", "batch: 2"]
    assert show(steps)[1]["index"] == {
        "dtype": "float32",
        "shape": [1000],
        "min": 0,
        "max": 1,
        "mean": 0.001,
        "first": [0, 1, 0, 0, 0, 0, 0, 0],
    }
    assert show(steps, "--full")[1]["index"] == [0, 1] + [0] * 998


def test_rows_before_a_failure_are_printed(show):
    steps = ["range: 300", "map: {ops: [cast: {dtype: uint8, column: index}]}"]
    assert len(show(steps, "-n", 300, status=1)) == 256
