"""Boxes, keypoints and masks stay on their objects, or else the pipeline says why they cannot."""

import json

import numpy as np
import pytest
from imaging import Image, fl, noise, ops, saved, scene, upright

ALL = {"mask": "mask", "boxes": "boxes", "keypoints": "keypoints", "masks": "masks"}
FLIP = ops.random_horizontal_flip(p=1)


def rows_of(rows, *steps, seed=0, **options):
    with fl.Loader(fl.sequence(rows).map(*steps, **options), seed=seed) as loader:
        return list(loader)


def row_of(row, *steps, **options):
    return rows_of([row], *steps, **options)[0]


def picture(**columns):
    return {"image": noise(40, 60, 3), "boxes": np.float32([[10, 5, 30, 25]]), **columns}


def posed(points):
    return {"image": noise(40, 60, 3), "points": points}


def shapes(rng):
    """Up to three rectangles, each alone in a channel of the image, with their middles."""
    height, width, count = rng.integers(60, 140), rng.integers(60, 140), rng.integers(4)
    corners = rng.integers(0, (width - 40, height - 40), (count, 2))
    boxes = np.hstack([corners, corners + rng.integers(24, 41, (count, 2))])
    masks = np.zeros((3, height, width), np.uint8)
    for mask, (x1, y1, x2, y2) in zip(masks, boxes, strict=False):
        mask[y1:y2, x1:x2] = 1
    middles = (boxes[:, :2] + boxes[:, 2:]) / 2
    return {
        "image": saved(masks.transpose(1, 2, 0) * 255, "JPEG", quality=100, subsampling=0),
        "boxes": boxes,
        "labels": np.arange(count),
        "keypoints": np.hstack([middles, np.full((count, 1), 2)])[:, None],
        "masks": masks[:count],
        "mask": masks[0].astype(np.int16),
    }


UPRIGHT = [
    ops.resize([90, 70]),
    ops.center_crop(80),
    ops.random_crop(70, padding=5, pad_if_needed=True),
    ops.random_resized_crop(80, scale=[0.5, 1]),
    ops.random_horizontal_flip(),
    ops.random_vertical_flip(),
    ops.pad([3, 0, 8, 11]),
    ops.random_zoom_out(side_range=[1, 1.6]),
    ops.random_apply([ops.random_iou_crop(min_scale=0.6), ops.sanitize_boxes()], p=0.8),
    ops.scale_jitter(100, scale_range=[0.7, 1.3]),
    ops.random_shortest_size([64, 96], max_size=140),
    ops.letterbox([80, 100]),
    ops.random_affine(0, translate=[0.2, 0.2], scale=[0.8, 1.2]),
    ops.random_choice([ops.resize(75), ops.random_rotation([90, 90], expand=True)]),
    ops.sanitize_boxes(),
]
SLANTED = [
    ops.random_rotation(40),
    ops.random_rotation(180, expand=True, interpolation="bilinear"),
    ops.random_affine(15, shear=10),
    ops.random_perspective(0.3, p=0.8),
]


def extent(shape):
    y, x = np.nonzero(shape)
    return np.array([x.min(), y.min(), x.max() + 1, y.max() + 1])


@pytest.mark.parametrize("tight", [True, False])
def test_each_box_stays_around_its_shape_through_random_chains(tight):
    rng, seen, slack = np.random.default_rng(22), 0, 3
    menu = UPRIGHT if tight else UPRIGHT + SLANTED * 2
    for seed in range(50):
        rows = [shapes(rng) for _ in range(5)]
        chain = [ops.decode_image(), *(menu[i] for i in rng.integers(len(menu), size=4))]
        fused = rows_of(rows, *chain, seed=seed, **ALL)
        alone = rows_of(rows, *chain, seed=seed, fuse=False, **ALL)
        for row, twin in zip(fused, alone, strict=True):
            for name in row:
                assert np.array_equal(row[name], twin[name]), (name, chain)
            assert row["masks"].shape == (len(row["boxes"]), *row["mask"].shape)
            objects = (row[name] for name in ("labels", "boxes", "keypoints", "masks"))
            for label, box, (point,), mask in zip(*objects, strict=True):
                assert label or np.array_equal(mask, row["mask"])
                for shape in row["image"][..., label] > 127, mask:
                    if shape.sum() < 200:
                        continue
                    seen += 1
                    gaps = (extent(shape) - box) * [1, 1, -1, -1]
                    assert gaps.min() > -slack and (gaps.max() < slack or not tight), chain
                    near = np.abs(np.argwhere(shape)[:, ::-1] - point[:2]).max(1).min()
                    assert near < slack or point[2] == 0, chain
    assert seen > 400


@pytest.mark.parametrize("orientation", [1, 2, 5, 6, 8])
def test_objects_follow_a_large_photo_that_is_turned_and_reduced_as_it_is_decoded(orientation):
    stored, exif = np.zeros((1203, 1605), np.uint8), Image.Exif()
    stored[700:1100, 1000:1500], exif[0x112] = 255, orientation
    photo = saved(stored, "JPEG", exif=exif)
    shape = np.asarray(upright(photo).convert("L")) > 127
    row = {"image": photo, "boxes": extent(shape)[None], "masks": shape[None]}
    steps = ops.random_resized_crop(100, scale=[0.8, 1]), ops.random_horizontal_flip()
    for made in rows_of(
        [row] * 4, ops.decode_image(exif=True), *steps, boxes="boxes", masks="masks"
    ):
        for moved in made["image"][..., 0] > 127, made["masks"][0]:
            assert abs(extent(moved) - made["boxes"][0]).max() < 0.6


@pytest.mark.parametrize(
    "policy",
    [
        ops.rand_augment(magnitude=20),
        ops.rand_augment(config="rand-m9-mstd0.5-inc1"),
        ops.trivial_augment(),
        ops.auto_augment("svhn"),
    ],
)
def test_policies_move_annotations(policy):
    row = picture(masks=np.zeros((1, 40, 60), np.uint8))
    row["masks"][0, 5:25, 10:30] = 1
    moved = rows_of([row] * 100, policy, boxes="boxes", masks="masks")
    assert len({tuple(it["boxes"][0]) for it in moved}) > 10
    for it in moved:
        if it["masks"].any():
            assert ((extent(it["masks"][0]) - it["boxes"][0]) * [1, 1, -1, -1]).min() > -1


@pytest.mark.parametrize("interpolation", ["nearest", "bilinear", "bicubic"])
@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_a_frame_that_is_never_made_gives_the_same_pixels(interpolation, kind):
    steps = [
        ops.decode_image(),
        ops.random_crop([70, 90]),
        ops.random_vertical_flip(),
        ops.random_zoom_out(fill=[9, 120, 255], mask_fill=-1, p=0.9),
        ops.random_horizontal_flip(),
        ops.random_resized_crop([33, 150], scale=[0.01, 1], interpolation=interpolation),
        ops.normalize(),
    ]
    rows = [{"image": saved(scene(100, 130), kind), "mask": noise(100, 130, dtype=np.int32)}] * 60
    fused, alone = (rows_of(rows, *steps, fuse=fuse, mask="mask") for fuse in (True, False))
    for row, twin in zip(fused, alone, strict=True):
        assert np.array_equal(row["image"], twin["image"])
        assert np.array_equal(row["mask"], twin["mask"])


def test_a_frame_may_be_too_large_to_make():
    huge = ops.random_zoom_out(side_range=[100, 100], p=1, fill=7)
    row = row_of({"image": noise(400, 400, 3)}, huge, ops.resize(200))
    assert row["image"].shape == (200, 200, 3)
    assert 0 < (row["image"] != 7).any(2).sum() <= 16


@pytest.mark.parametrize("pairs", [[(0, 2)], [0, 2], np.array([[2, 0]])])
def test_a_mirror_swaps_left_and_right(pairs):
    points = np.float32([[1, 2, 2], [10, 20, 1], [30, 5, 0]])
    swapped = [[29, 5, 0], [49, 20, 1], [58, 2, 2]]
    for given, expected in (points, swapped), (np.stack([points] * 2), [swapped] * 2):
        row = row_of(posed(given), FLIP, keypoints="points", flip_pairs=pairs)
        assert row["points"].tolist() == expected


def test_a_mirror_must_know_which_keypoints_swap():
    row = posed(np.ones((1, 3, 2)))
    with pytest.raises(fl.Error, match=r"flip_pairs: \[\]"):
        row_of(row, ops.random_vertical_flip(p=1e-9), keypoints="points")
    assert row_of(row, FLIP, keypoints="points", flip_pairs=[])["points"][0, 0, 0] == 58
    for pairs, words in ([[1, 3]], "0 to 2"), ([0], "two for"), ([[0, 1], [1, 0]], "twice"):
        with pytest.raises(fl.Error, match=words):
            row_of(row, FLIP, keypoints="points", flip_pairs=pairs)


def test_a_keypoint_that_left_the_picture_stays_invisible():
    row = posed(np.float32([[0, 20, 2], [20, 10, 1], [39, 29, 2], [40, 20, 2]]))
    moved = row_of(row, ops.center_crop(20), ops.pad(30), keypoints="points")["points"]
    assert moved.tolist() == [[10, 40, 0], [30, 30, 1], [49, 49, 2], [50, 40, 0]]


def test_a_row_with_no_objects_is_ordinary():
    row = picture(boxes=[], labels=[], keypoints=[], masks=[], mask=noise(40, 60))
    for step in *UPRIGHT, *SLANTED, ops.rand_augment():
        made = row_of(row, step, ops.resize([8, 9]), flip_pairs=[[1, 2]], **ALL)
        assert (made["boxes"].shape, made["boxes"].dtype) == ((0, 4), np.float32)
        assert (made["masks"].shape, made["masks"].dtype) == ((0, 8, 9), np.uint8)
        assert len(made["keypoints"]) == 0


def test_a_spec_over_json(tmp_path):
    (tmp_path / "a.png").write_bytes(saved(noise(40, 60, 3), "PNG"))
    objects = {"bbox": [[1, 2, 0, 4], [5, 5, 10, 20]], "names": ["a", "bc"]}
    objects["points"] = [[[1, 2], [3, 4]], [[5, 6], [7, 8]]]
    lines = [{"path": "a.png", **it} for it in (objects, dict.fromkeys(objects, ()))]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, lines)))
    (tmp_path / "spec.yaml").write_text(f"""
pipeline:
- jsonl: rows.jsonl
- map:
    boxes: bbox
    keypoints: points
    flip_pairs: [[0, 1]]
    ops:
    - read_file: {{column: path, output: image, root: {tmp_path}}}
    - decode_image
    - convert_boxes: {{from_format: xywh}}
    - random_horizontal_flip: 1
    - sanitize_boxes: {{labels: [names]}}
""")
    some, none = fl.load(tmp_path / "spec.yaml")
    assert some["bbox"].tolist() == [[45, 5, 55, 25]]
    assert some["points"].tolist() == [[[52, 8], [54, 6]]]
    assert list(some["names"]) == ["bc"]
    assert none["bbox"].shape == (0, 4)


def turned_photo():
    exif = Image.Exif()
    exif[0x112] = 3
    return saved(scene(40, 60), "JPEG", exif=exif)


@pytest.mark.parametrize(
    ("kind", "value"),
    [("boxes", [[1, 2, 3, 4]]), ("keypoints", [[1, 2]]), ("masks", noise(1, 40, 60))],
)
def test_a_turned_photo_is_bad_until_exif_is_given(kind, value):
    row, decode = {"image": turned_photo(), "notes": np.array(value)}, ops.decode_image()
    for steps, options in [
        ([decode], {kind: "notes"}),
        ([decode, ops.resize(9, **{kind: "notes"})], {}),
        ([decode, ops.random_rotation(9, **{kind: "notes"})], {}),
    ]:
        with pytest.raises(fl.Error, match="exif: false"):
            row_of(row, *steps, **options)
        row_of({**row, "notes": row["notes"][:0]}, *steps, **options)
        for exif in True, False:
            row_of(row, ops.decode_image(exif=exif), *steps[1:], **options)
    with pytest.raises(fl.Error, match="exif: false"):
        row_of({"image": row["image"], kind: row["notes"]}, decode)


def test_a_map_leaves_the_transforms_that_it_was_given_as_they_are():
    assert row_of(picture(), FLIP, boxes="boxes")["boxes"].tolist() == [[30, 5, 50, 25]]
    assert row_of(picture(), FLIP, stays="boxes")["boxes"].tolist() == [[10, 5, 30, 25]]


def test_two_images_each_with_its_boxes():
    row = picture(other=noise(10, 100, 3), theirs=np.float32([[1, 2, 3, 4]]))
    second = ops.random_horizontal_flip(p=1, column="other", boxes="theirs")
    made = row_of(row, FLIP, second, ops.pad(1), boxes="boxes")
    assert (made["boxes"].tolist(), made["theirs"].tolist()) == (
        [[31, 6, 51, 26]],
        [[97, 2, 99, 4]],
    )


@pytest.mark.parametrize(
    ("steps", "options", "words"),
    [
        ([FLIP, ops.resize(9, column="depth")], {"boxes": "boxes"}, "a map of its own"),
        ([ops.pad(1, output="a"), ops.pad(2, output="b")], {"mask": "m"}, "a map of its own"),
        ([ops.resize(9, boxes="boxes"), ops.random_apply([FLIP])], {}, "`boxes: boxes`"),
        ([ops.random_zoom_out(), ops.random_iou_crop()], {}, "zoom_out would leave it behind"),
        ([ops.pad(3, padding_mode="reflect")], {"boxes": "boxes"}, "constant or edge"),
        ([FLIP], {"boxes": "b", "stays": "b"}, "both stay and move"),
        ([FLIP], {"boxes": "image"}, "both the image and its boxes"),
        ([FLIP], {"mask": "m", "masks": "m"}, "both its mask and its masks"),
    ],
)
def test_what_would_misalign_is_refused_before_it_runs(steps, options, words):
    with pytest.raises(fl.Error, match=words):
        fl.sequence([picture()]).map(*steps, **options)


def test_nothing_follows_a_mixed_batch():
    data, mix = fl.sequence([picture()]), ops.random_choice([ops.cutmix(), ops.mixup()])
    with pytest.raises(fl.Error, match="before batch"):
        data.batch(1).map(mix, boxes="boxes")
    with pytest.raises(fl.Error, match="cutmix: it cannot mix 'boxes'"):
        data.map(FLIP, boxes="boxes").batch(1).map(mix)
    data.map(FLIP, boxes="boxes").drop("boxes").batch(1).map(mix)


@pytest.mark.parametrize("first", [ops.grayscale(), ops.pad(1)])
def test_a_later_map_cannot_forget_them(first):
    data = fl.sequence([picture()]).map(first, boxes="boxes").cache()
    for later in data, data.select(["boxes", "image"]), fl.concat(data, data):
        with pytest.raises(fl.Error, match="give this map `boxes: boxes`"):
            later.map(ops.grayscale(), ops.random_apply([FLIP]))
    data.map(FLIP, boxes="boxes")
    data.map(ops.resize(9, output="thumbnail"))
    data.map(ops.convert_boxes(normalized=True), ops.resize(9), stays="boxes")
    data.rename({"boxes": "original"}).map(FLIP)


@pytest.mark.parametrize(
    "step",
    [
        ops.random_horizontal_flip(p=0),
        ops.resize(9),
        ops.pad(1),
        ops.random_rotation(9),
        ops.random_perspective(p=0),
        ops.rand_augment(),
        ops.aug_mix(),
        ops.random_apply([FLIP], p=1),
        ops.views([FLIP], count=2),
    ],
)
def test_no_transform_leaves_behind_boxes_that_nobody_declared(step):
    data = fl.sequence([picture()] * 2)
    with pytest.raises(fl.Error, match="`boxes: boxes` .* `stays: boxes` .* `rename`") as refusal:
        list(fl.Loader(data.map(step), on_error="skip"))
    assert refusal.value.status == "FEED_ERR_DATA"
    assert row_of(picture(), step, stays="boxes")["boxes"].tolist() == [[10, 5, 30, 25]]


@pytest.mark.parametrize(
    ("made", "advice"),
    [
        ({"boxes": []}, "boxes: boxes"),
        ({"bbox": [1, 2, 3, 4]}, "boxes: bbox"),
        ({"keypoints": [[1, 2]]}, "keypoints: keypoints"),
        ({"target": {"masks": noise(1, 40, 60)}}, "masks: target.masks"),
    ],
)
def test_nor_those_that_a_function_made(made, advice):
    row = {"image": noise(40, 60, 3), "found": [[1, 2, 3, 4]]}
    for options in {}, {"boxes": "found"}:
        with pytest.raises(fl.Error, match=f"`{advice}`"):
            row_of(row, lambda row: row | made, FLIP, **options)


def test_only_the_image_that_they_lie_on_needs_them():
    row_of(picture(depth=noise(9, 9)), ops.resize(4, column="depth"), ops.grayscale())
    row_of(picture(), ops.resize(4, output="small"), ops.pad(1, column="small"))
    row_of(picture(boxes=3, masks="none", inboxes=[1, 2]), FLIP)
    with pytest.raises(fl.Error, match="`boxes: boxes`"):
        row_of({"photo": noise(9, 9, 3), "boxes": [[1, 2, 3, 4]]}, ops.pad(1, column="photo"))


@pytest.mark.parametrize("options", [{}, {"ragged": "boxes"}])
def test_boxes_that_nobody_declared_are_not_mixed_away(options):
    data = fl.sequence([picture(label=0)] * 2).batch(2, **options)
    with pytest.raises(fl.Error, match="mixup: it cannot mix 'boxes'"):
        list(fl.Loader(data.map(ops.mixup(num_classes=2))))


def test_a_row_of_a_table_with_no_objects_has_the_shapes_of_its_batch():
    arrow = pytest.importorskip("pyarrow")
    table = arrow.table({"keypoints": [[], [[[1, 2, 2], [3, 4, 2]]]]})
    (batch,) = fl.Loader(fl.arrow(table).batch(2, ragged="keypoints"))
    assert [it.shape for it in batch["keypoints"]] == [(0, 2, 3), (1, 2, 3)]


@pytest.mark.parametrize(
    ("columns", "step", "words"),
    [
        ({"boxes": [[20, 5, 10, 10]]}, FLIP, "put convert_boxes first"),
        ({"boxes": [[0, 0, np.nan, 10]]}, FLIP, "sanitize_boxes to drop it"),
        ({"boxes": [[1, 2, 3, 4, 5]]}, FLIP, r"\[N, 4\]"),
        ({"keypoints": np.ones((1, 51))}, FLIP, r"\[N, K, 2\]"),
        ({"masks": noise(40, 60)}, FLIP, "named in `mask`"),
        ({"masks": noise(1, 60, 40)}, ops.rand_augment(0), "40 high and 60 wide"),
        ({}, ops.convert_boxes(normalized=True), "put convert_boxes after"),
        ({"labels": [1, 2]}, ops.sanitize_boxes(), "there are 1 boxes"),
        ({"category": [1]}, ops.sanitize_boxes(), "give `labels`"),
        ({"keypoints": [[1, 2]]}, ops.sanitize_boxes(), "give `labels`"),
        ({}, ops.sanitize_boxes(labels="category"), "category"),
    ],
)
def test_wrong_annotations_are_named(columns, step, words):
    named = {name: name for name in ("boxes", *columns) if name in ALL}
    with pytest.raises(fl.Error, match=words):
        row_of(picture(**columns), step, FLIP, **named)


def test_shares_of_the_sides_are_not_taken_for_pixels():
    row = {"image": saved(noise(40, 60, 3), "PNG"), "bbox": np.array([[0.25, 0.5, 0.5, 0.75]])}
    decode, from_xywh = ops.decode_image(), ops.convert_boxes(from_format="xywh")
    for steps in [FLIP], [ops.sanitize_boxes()], [ops.random_rotation(9)]:
        with pytest.raises(fl.Error, match="from_normalized: true"):
            row_of(row, decode, *steps, boxes="bbox")
    with pytest.raises(fl.Error, match="from_normalized: true"):
        row_of({**row, "bbox": row["bbox"] / 2}, decode, from_xywh, FLIP, boxes="bbox")
    made = row_of(row, decode, ops.convert_boxes(from_normalized=True), FLIP, boxes="bbox")
    assert made["bbox"].tolist() == [[30, 20, 45, 30]]

    cut = ops.pad([-10, -10, 0, 0]), FLIP  # it leaves a corner that small
    for box, left in ([0, 0, 1, 1], [50, 0, 50, 0]), ([0, 0, 10.5, 10.5], [49.5, 0, 50, 0.5]):
        made = row_of({**row, "bbox": np.array([box])}, decode, *cut, boxes="bbox")
        assert made["bbox"].tolist() == [left]


def test_sanitize_boxes_drops_whole_objects():
    boxes = [[-5, 0, 9, 50], [70, 0, 80, 9], [9, 9, 5, 20], [0, 0, np.nan, 9], [1, 1, 2, 2]]
    five = np.arange(5)
    row = picture(boxes=boxes, labels=five, iscrowd=five, masks=noise(5, 2, 2), size=[40, 60])
    made = row_of(row, ops.sanitize_boxes())
    assert made["boxes"].tolist() == [[0, 0, 9, 40], [1, 1, 2, 2]]
    assert made["labels"].tolist() == made["iscrowd"].tolist() == [0, 4]
    assert np.array_equal(made["masks"], row["masks"][[0, 4]])
    assert made["size"].tolist() == [40, 60]


def test_a_target_as_torchvision_has_it():
    boxes = np.float32([[1, 1, 1, 9], [10, 5, 30, 25]])
    target = {"boxes": boxes, "labels": np.arange(2), "area": np.float32([0, 400]), "image_id": 7}
    row = {"image": noise(40, 60, 3), "target": target}
    made = row_of(row, FLIP, ops.sanitize_boxes(), boxes="target.boxes")["target"]
    assert {name: np.array(it).tolist() for name, it in made.items()} == {
        "boxes": [[30, 5, 50, 25]],
        "labels": [1],
        "area": [400],
        "image_id": 7,
    }
    assert boxes[1, 0] == 10


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 2)])
def test_thin_images(shape):
    row = {"image": noise(*shape, 3), "boxes": [[0, 0, 1, 1]], "masks": noise(1, *shape)}
    unreachable = ops.random_iou_crop(min_scale=0, sampler_options=[0.99], trials=2)
    for step in *UPRIGHT, *SLANTED, ops.random_perspective(1, p=1), unreachable:
        for made in rows_of([row] * 8, step, boxes="boxes", masks="masks"):
            assert made["masks"].shape[1:] == made["image"].shape[:2]
            assert np.isfinite(made["boxes"]).all()


def test_a_broken_photo_is_named_though_its_bytes_took_the_place_of_its_name(tmp_path):
    whole = saved(scene(40, 60), "JPEG")
    (tmp_path / "whole.jpg").write_bytes(whole)
    (tmp_path / "cut.jpg").write_bytes(whole[:-99])
    read = ops.read_file(tmp_path, column="image", output="image")
    data = fl.arrays({"image": ["whole.jpg", "cut.jpg", "whole.jpg"]}).map(read, ops.decode_image())
    with pytest.raises(fl.Error, match=r"row 1 .*after reading cut\.jpg: decode_image"):
        list(fl.Loader(data))
