"""feedline show."""

import json
import math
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


@pytest.fixture
def sheet(show, tmp_path):
    """Draws one 96 x 96 image after some steps, and gives its pixels and those of its tile."""
    np, pillow = pytest.importorskip("numpy"), pytest.importorskip("PIL.Image")
    pixels = np.random.default_rng(0).integers(0, 256, (96, 96, 3), dtype=np.uint8)
    (tmp_path / "photos" / "cat").mkdir(parents=True)
    pillow.fromarray(pixels).save(tmp_path / "photos" / "cat" / "1.png")

    def draw(ops, *steps, flags=()):
        steps = ["image_folder: photos", f"map: {{ops: [decode_image, {ops}]}}", *steps]
        assert len(show(steps, "--png", tmp_path / "sheet.png", *flags)) == 1
        return pixels, np.asarray(pillow.open(tmp_path / "sheet.png"))[4:100, 4:]

    return draw


NORMALIZE = "mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]"


@pytest.mark.parametrize(
    "steps",
    [
        ["to_layout"],
        [f"normalize: {{{NORMALIZE}}}", "batch: 2"],
        [f"normalize: {{{NORMALIZE}, layout: hwc, dtype: float16}}"],
        [
            "scale: {factor: 0.01, offset: -1}",
            "batch: 2",
            f"map: {{ops: [normalize: {{{NORMALIZE}}}]}}",
        ],
        [f"normalize: {{{NORMALIZE}, output: x}}", "select: [x]", "rename: {x: pixel_values}"],
    ],
)
def test_the_sheet_undoes_normalization(sheet, steps):
    pixels, page = sheet(*steps)
    assert (page[:, :96] == pixels).all()


def test_the_sheet_draws_each_view(sheet):
    pixels, page = sheet(f"views: {{count: 5, ops: [normalize: {{{NORMALIZE}}}]}}", "batch: 2")
    assert all((page[:, left : left + 96] == pixels).all() for left in range(0, 500, 100))


def test_a_mask_is_laid_over_its_image(sheet):
    ops = "grayscale: {output: labels}, scale: {factor: 0, dtype: uint8, column: labels}"
    pixels, page = sheet(ops, flags=("--mask", "labels"))
    assert (page[:, :96] == pixels).all()
    assert abs(page[:, 100:196] - 0.4 * pixels).max() <= 1


def test_a_sheet_needs_pixels_and_a_place(command, tmp_path):
    (tmp_path / "photos" / "cat").mkdir(parents=True)
    (tmp_path / "photos" / "cat" / "1.png").write_bytes(b"\x89PNG")
    spec, png = tmp_path / "spec.yaml", tmp_path / "sheet.png"
    spec.write_text("pipeline: [image_folder: photos]")
    assert "add decode_image" in command("show", spec, "--png", png, status=2).stderr
    assert not png.exists()
    spec.write_text("pipeline: [range: 1, map: {ops: [reshape: {shape: [1, 1], column: index}]}]")
    assert "'m'" in command("show", spec, "--png", png, "--mask", "m", status=2).stderr
    assert "No space" in command("show", spec, "--png", "/dev/full", status=1).stderr


def test_any_value_gives_valid_and_inert_json(command, tmp_path):
    text = 'é"\\\n\x00\x1b[2J\x9b'
    (tmp_path / "text").write_text(json.dumps({"text": text}))
    (tmp_path / "raw").write_bytes(struct.pack("<4fQ?", 0.1, 3, math.nan, -math.inf, 2**64 - 1, 1))
    (tmp_path / "short").write_bytes(b"\xff\x00")
    (tmp_path / "long").write_bytes(bytes(100))
    (tmp_path / "spec.yaml").write_text("""
pipeline:
  - zip:
      inputs:
        - [jsonl: {path: text, index: true}]
        - [raw: {path: raw, columns: {real: "float32[4]", large: uint64, flag: bool}}]
        - [files: short, select: [data], rename: {data: short}]
        - [files: long, select: [data], rename: {data: long}]
  - batch: 1
""")
    line = command("show", tmp_path / "spec.yaml").stdout
    assert line[:-1].isprintable()
    assert json.loads(line, parse_constant=refuse) == {
        "text": text,
        "real": [0.1, 3.0, "NaN", "-Infinity"],
        "large": 2**64 - 1,
        "flag": True,
        "short": {"bytes": 2, "hex": "ff00"},
        "long": {"bytes": 100, "first": "00" * 32},
    }


@pytest.mark.parametrize(
    "convert, batch",
    [
        ("to_layout", "batch: {size: 2, ragged: [boxes, keypoints, masks]}"),
        ("convert_boxes: {to_format: xywh}", "batch: {size: 2, pad: 1}"),
        (
            "convert_boxes: {to_format: cxcywh, normalized: true}",
            "batch: {size: 2, pad: {image: 0}, pad_multiple: 128, pad_axes: [0, 1], "
            "ragged: [boxes, keypoints, masks]}",
        ),
    ],
)
def test_the_sheet_draws_objects(show, tmp_path, convert, batch):
    np, pillow = pytest.importorskip("numpy"), pytest.importorskip("PIL.Image")
    pillow.new("RGB", (100, 96)).save(tmp_path / "black.png")
    mask, expected = np.zeros((2, 96, 100), int)
    mask[70:80, 10:30] = expected[70:80, 10:30] = 1
    expected[20:60, 10:50] = 1
    expected[22:58, 12:48] = 0
    expected[27:34, 77:84] = 1
    points = [[0, 0, 0], [80.5, 30.5, 2], [60, 80, 0]]
    one = {"boxes": [[10.25, 20.25, 50.25, 60.25]], "keypoints": [points], "masks": [mask.tolist()]}
    rows = [{"path": "black.png", **{name: it * n for name, it in one.items()}} for n in (1, 2)]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    ops = f"read_file: {{root: ., output: image}}, decode_image, {convert}"
    steps = ["jsonl: rows.jsonl", f"map: {{ops: [{ops}]}}", batch]
    show(steps, "-n", 1, "--png", tmp_path / "sheet.png")
    drawn = np.asarray(pillow.open(tmp_path / "sheet.png"))[4:100, 4:104].any(-1)
    assert (drawn == expected).all()
    show(steps, "--png", tmp_path / "sheet.png", "--boxes", "masks", status=2)
