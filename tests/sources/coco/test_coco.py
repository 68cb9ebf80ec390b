"""The source `coco`, against pycocotools."""

import gzip
import io
import json
import os
import zipfile

import feedline as fl
import numpy as np
import pytest
from feedline import ops
from helpers import column, rows, write

COCO = pytest.importorskip("pycocotools.coco").COCO
encode = pytest.importorskip("pycocotools.mask").encode
Image = pytest.importorskip("PIL.Image")

pytestmark = [
    pytest.mark.usefixtures("in_empty_folder"),
    pytest.mark.filterwarnings("ignore:__array__:DeprecationWarning"),  # pycocotools' own
]

CATEGORIES = [
    {"id": 7, "name": "dog"},
    {"id": 1, "name": "person", "keypoints": ["left", "right"]},
    {"id": 3, "name": "café"},
]


def photo(height, width, **options):
    file = io.BytesIO()
    Image.new("RGB", (width, height)).save(file, "JPEG", **options)
    return file.getvalue()


def image(number, height=6, width=8):
    write(f"{number}.jpg", photo(height, width))
    return {"id": number, "file_name": f"{number}.jpg", "height": height, "width": width}


def thing(image_id=1, **more):
    polygon = [[0, 0, 4, 0, 4, 4]]
    usual = {"id": 5, "category_id": 1, "bbox": [1, 2, 3, 4], "segmentation": polygon}
    return {"image_id": image_id, **usual, **more}


def document(annotations, images=None, categories=CATEGORIES):
    images = images or [image(1), image(2)]
    return {"annotations": annotations, "images": images, "categories": categories}


def coco(content, **options):
    text = content if isinstance(content, str | bytes) else json.dumps(content)
    return fl.coco(write("all.json", text), **options)


def polygon(random, height, width):
    """They cross themselves and the edges, and many points lie where rounding decides."""
    points = random.uniform(-0.3, 1.3, (random.integers(3, 12), 2)) * [width, height]
    points = points * random.choice([1, 1, 1, 0.1, 30]) + random.choice([0, 2])
    points = points.round(random.choice([0, 1, 2, 12]))
    return np.repeat(points, random.integers(1, 3, len(points)), 0).ravel().tolist()


def segmentation(random, height, width):
    kind = random.integers(6)
    if kind > 1:
        return [polygon(random, height, width) for _ in range(random.integers(1, 4))]
    flat = np.cumsum(random.random(height * width) < random.choice([0, 0.002, 0.05, 0.6]))
    flat = ((flat + random.integers(2)) % 2).astype("uint8")
    if kind:
        counts = encode(flat.reshape(width, height).T)["counts"].decode()
    else:
        counts = np.diff([0, *np.flatnonzero(np.diff(flat, prepend=0)), flat.size]).tolist()
    return {"counts": counts, "size": [height, width]}


def test_rows_equal_those_of_pycocotools():
    random = np.random.default_rng(0)
    images = [image(900 - 7 * i, *random.integers(1, 120, 2).tolist()) for i in range(40)]
    things = []
    for number, it in enumerate(random.choice(images[3:], 1500)):
        shape = segmentation(random, it["height"], it["width"])
        things.append(thing(it["id"], id=number, bbox=random.uniform(0, 99, 4).tolist()))
        things[-1].update(segmentation=shape, iscrowd=int(isinstance(shape, dict)))
        things[-1].update(category_id=int(random.choice([1, 3, 7])))
        if things[-1]["category_id"] == 1:
            things[-1]["keypoints"] = random.integers(0, 3, 6).tolist()
    data = coco(document(things, images), masks=True, keypoints=True)
    peer = COCO("all.json")
    assert len(data) == len(images)
    for row, it in zip(rows(data.map(ops.decode_image())), images, strict=True):
        own, size = peer.imgToAnns[it["id"]], (it["height"], it["width"])
        assert (row["image_id"], row["original_height"], row["original_width"]) == (it["id"], *size)
        boxes = np.reshape([one["bbox"] for one in own], (-1, 4))
        boxes[:, 2:] += boxes[:, :2]
        points = [one.get("keypoints", [0] * 6) for one in own]
        for name, expected, dtype in [
            ("boxes", boxes, "float32"),
            ("labels", [one["category_id"] for one in own], "int64"),
            ("iscrowd", [one["iscrowd"] for one in own], "int64"),
            ("keypoints", np.reshape(points, (-1, 2, 3)), "float32"),
            ("masks", np.reshape([peer.annToMask(one) for one in own], (-1, *size)), "uint8"),
        ]:
            np.testing.assert_array_equal(row[name], np.array(expected, dtype), name, strict=True)


def labels(data):
    return column(data, "labels")[0].tolist()


def test_labels_are_ids_unless_others_are_asked_for():
    content = document([thing(category_id=7), thing(category_id=3, iscrowd=True), thing()])
    data = coco(content)
    assert labels(data) == [7, 3, 1]
    assert [data.classes[i] for i in (7, 3, 1, 2)] == ["dog", "café", "person", "unused_2"]
    assert labels(coco(content, crowds=False)) == [7, 1]
    data = coco(content, contiguous=True)
    assert (labels(data), list(data.classes)) == ([2, 1, 0], ["person", "café", "dog"])
    assert labels(coco(content, classes=["none", "person", "dog"], unlisted="skip")) == [2, 1]
    with pytest.raises(fl.Error, match="'café' is not in classes"):
        coco(content, classes=["person", "dog"])

    other = coco(document([thing()], categories=[{"id": 1, "name": "dog"}]))
    joined = fl.concat([coco(content), other])
    assert [joined.classes[it[0]] for it in column(joined, "labels")[::2]] == ["dog", "dog"]


@pytest.mark.parametrize(
    "fault, cause",
    [
        ({"bbox": [1, 2, -3, 4]}, r"id 5: its bbox is \[1, 2, -3, 4\]"),
        ({"bbox": [1, 2, float("nan"), 4]}, "its bbox is"),
        ({"bbox": None}, "it has no bbox"),
        ({"category_id": 4}, "category_id 4, which categories lacks"),
        ({"category_id": "dog"}, "must be a whole number"),
        ({"iscrowd": 2}, "must be 0 or 1"),
        ({"keypoints": [1, 2]}, "x, y and visibility"),
        ({"keypoints": [1, 2, 2]}, "1 keypoints, and its category names 2"),
        ({"segmentation": []}, "has no segmentation"),
        ({"segmentation": [[1, 2, 3]]}, "x and y in turn"),
        ({"segmentation": [[1, 2, 3, 1e99]]}, "a point at 1e"),
        ({"segmentation": {"size": [6, 8], "counts": [40, 7]}}, "do not add up"),
        ({"segmentation": {"size": [6, 8], "counts": "b'1'"}}, "not COCO's compressed"),
        ({"segmentation": {"size": [8, 6], "counts": [40, 8]}}, r"the size \[8, 6\]"),
    ],
)
def test_a_faulty_object_makes_its_image_a_bad_row(fault, cause):
    content = document([thing(), thing(**fault), thing(2)])
    data = coco(content, masks=True, keypoints=True)
    with pytest.raises(fl.Error, match=f"all.json, image 1.jpg.*{cause}"):
        rows(data)
    assert column(data, "image_id", on_error="skip") == [2]
    if "segmentation" in fault or "keypoints" in fault:
        assert labels(coco(content)) == [1, 1]


def test_what_leaves_the_objects_unclear_is_refused():
    whole = json.dumps(document([thing(), thing(9)]))
    for content, cause in [
        (whole, r"annotations\[1\]: no image has its image_id"),
        (document([], [image(1), {**image(2), "id": 1}]), "have one id"),
        (document([], categories=[*CATEGORIES, {"id": 3, "name": "cat"}]), "both have the id 3"),
        (document([], categories=[{"id": 1 << 40, "name": "cat"}]), "set contiguous"),
        (document([], [{"id": 1}]), r"images\[0\]: it has no file_name"),
        (document([thing(None)]), "it has no image_id"),
        ([thing()], "not a JSON object"),
        ({"data": []}, "lists no images"),
        (whole[:-1] + ', "annotations": []}', "'annotations' twice"),
        (whole + whole, "expected nothing more"),
        *((whole[:size], "cut short") for size in range(1, len(whole), 5)),
    ]:
        with pytest.raises(fl.Error, match=f"all.json.*{cause}"):
            coco(content)
    assert labels(coco(whole, unlisted="skip")) == [1]
    with pytest.raises(fl.Error, match="has no keypoints"):
        coco(document([], categories=[]), keypoints=True)
    with pytest.raises(fl.Error, match="images: cannot open nowhere"):
        coco(whole, images="nowhere")


def test_an_image_of_another_size_than_stated_is_a_bad_row():
    data = coco(document([thing()]))
    write("1.jpg", photo(3, 4))
    decode = ops.decode_image(), ops.resize(2, boxes="boxes")
    with pytest.raises(fl.Error, match="4 wide and 3 high, and its annotations say 8 and 6"):
        rows(data.map(*decode))
    assert len(rows(data.drop(["original_height", "original_width"]).map(*decode))) == 2

    turned = Image.Exif()
    turned[274] = 6
    write("1.jpg", photo(8, 6, exif=turned))
    assert column(data.map(ops.decode_image(exif=True)), "image")[0].shape == (6, 8, 3)
    with pytest.raises(fl.Error, match="set exif the other way"):
        rows(data.map(ops.decode_image(exif=False)))

    again = ops.decode_image(exif=True), ops.resize(2), ops.encode_image(), ops.decode_image()
    assert len(rows(data.map(*again, boxes="boxes"))) == 2


def test_no_map_leaves_the_objects_behind():
    content, flip = document([thing()]), (ops.decode_image(), ops.random_horizontal_flip(p=1))
    data = coco(content)
    for plain in [
        data,
        data.filter(lambda row: len(row["boxes"]) > 0).shuffle(4),
        data.select(["image", "boxes"]),
        data.drop("iscrowd").rename({"labels": "classes"}),
        data.map(ops.cast("int32", column="labels")),
        fl.concat(data, data),
    ]:
        with pytest.raises(fl.Error, match="give this map `boxes: boxes`"):
            rows(plain.map(*flip))
        moved = column(plain.map(*flip, boxes="boxes"), "boxes")
        assert {tuple(box) for boxes in moved for box in boxes} == {(4, 2, 7, 6)}
    for kind in "masks", "keypoints":
        with pytest.raises(fl.Error, match=f"give this map `{kind}: {kind}`"):
            rows(coco(content, **{kind: True}).map(*flip, boxes="boxes"))

    kept = data.rename({"boxes": "truth"}).map(*flip)
    assert column(kept, "truth")[0].tolist() == [[1, 2, 4, 6]]
    assert len(rows(data.select("image").map(*flip))) == 2
    assert len(rows(data.drop("boxes").map(*flip))) == 2


def test_files_as_tools_write_them():
    images = [{**image(1), "id": "é 1", "width": 8.0}, {"id": "b", "file_name": "1.jpg"}]
    content = {"info": {"notes": ["}" * 600_000]}, **document([thing("é 1")], images)}
    content["annotations"][0]["segmentation"] = [[1.25] * 30_000]  # longer than a window
    text = json.dumps(content, indent=1, ensure_ascii=False).replace("\n", "\r\n")
    for saved, encoding in [
        (text.encode("utf-8-sig"), "utf-8"),
        (text.encode("utf-16"), "utf-16"),
        (gzip.compress(text.encode("cp1252"), 1), "cp1252"),
    ]:
        data = coco(saved, encoding=encoding)
        found = [(row["image_id"], row["boxes"].tolist()) for row in rows(data)]
        if encoding != "utf-8":
            with pytest.raises(fl.Error, match=f"encoding: {encoding}"):
                coco(saved)
        assert found == [("é 1", [[1, 2, 4, 6]]), ("b", [])]

    with zipfile.ZipFile("all.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("notes/all.json", text)
        archive.write("1.jpg", "photos/1.jpg")
    data = fl.coco("all.zip/notes/all.json", images="all.zip/photos")
    assert column(data, "image") == [photo(6, 8)] * 2


def test_a_file_name_may_lead_out_of_the_folder():
    first, second = image(1), image(2, 3, 4)
    os.mkdir("empty")
    first["file_name"], second["file_name"] = "../1.jpg", os.path.abspath("2.jpg")
    data = coco(document([], [first, second]), images="empty")
    assert column(data, "image") == [photo(6, 8), photo(3, 4)]


@pytest.mark.parametrize(
    "sides, size, cause",
    [
        ([2**31 - 1] * 2, [6, 8], "cannot have an axis of"),
        ([40_000, 40_000], [6, 8], "the limit is 1 GiB"),
        ([6, 8], [2**31 - 1] * 2, "do not add up"),
        ([6, 8], [-6, -8], "do not add up"),
    ],
)
def test_a_huge_mask_is_a_bad_row(sides, size, cause):
    images = [{**image(1), "height": sides[0], "width": sides[1]}, image(2)]
    shape = {"size": size, "counts": [40, 8]}
    data = coco(document([thing(segmentation=shape)] * 5, images), masks=True)
    with pytest.raises(fl.Error, match=cause):
        rows(data)
    assert column(data, "image_id", on_error="skip") == [2]
