"""decode_image and encode_image against Pillow."""

import io
import shutil
import struct
import subprocess

import numpy as np
import pytest
from imaging import (
    Image,
    errors,
    fl,
    image_of,
    images_of,
    noise,
    ops,
    pixels,
    rows_of,
    saved,
    scene,
    upright,
)

MODES = {"rgb": "RGB", "gray": "L", "rgba": "RGBA"}
LOSSY = (".jpg", ".jpeg", ".mpo", "_jpg.tif", "lossy.webp", "lossy-with-alpha.webp")

# Pillow misses the transparent colour at these depths. A level of 4 bits is stretched by 17.
KEYED = {"tbbn0g04.png": 17, "tbwn0g16.png": 1, "tbbn2c16.png": 1, "tbgn2c16.png": 1}


@pytest.fixture(scope="module")
def samples(shared_data):
    folders = ("jpeg", "pngsuite", "other-images")
    files = [file for folder in folders for file in sorted((shared_data / folder).iterdir())]
    left_out = ("LICENSE", "PngSuite.README", "turbo_monkey12.jpg", "pillow_ultrahdr.jpg")
    return {file.name: file.read_bytes() for file in files if file.name not in left_out}


def reference(data, mode):
    picture = upright(data)
    if picture.mode.startswith("I"):  # Pillow clips 16-bit grey where it should scale
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    return pixels(picture.convert("RGBA").convert(MODES[mode]))


@pytest.mark.parametrize("mode", MODES)
def test_every_sample_has_pillows_pixels(samples, mode):
    decoded = images_of(samples.values(), ops.decode_image(mode))
    assert len(decoded) > 230
    wrong = {}
    for (name, data), ours in zip(samples.items(), decoded, strict=True):
        error = errors(ours, reference(data, mode))
        if mode == "rgba" and name in KEYED:
            key = np.multiply(upright(data).info["transparency"], KEYED[name])
            shown = (image_of(data, ops.decode_image("unchanged")) != key).any(-1)
            error[..., 3] = errors(ours[..., 3], shown * 255)
        if error.mean() > (1 if name.endswith(LOSSY) else 0):
            wrong[name] = error.mean()
    assert not wrong


def test_unchanged_keeps_depth_and_indices(samples):
    decoded = dict(
        zip(samples, images_of(samples.values(), ops.decode_image("unchanged")), strict=True)
    )
    for name, ours in decoded.items():
        picture = upright(samples[name])
        theirs = pixels(picture.convert("L") if picture.mode == "1" else picture)
        if ours.dtype == np.uint16 and theirs.dtype == np.uint8:  # Pillow keeps the high bytes
            ours = ours >> 8
            theirs = theirs[..., [0, 3]] if ours.shape[2] == 2 else theirs
        assert errors(ours, theirs).mean() <= (1 if name.endswith(LOSSY) else 0), name
    assert decoded["basn2c16.png"].dtype == np.uint16
    assert decoded["basn3p04.png"].max() < 16


@pytest.mark.parametrize("mode", MODES)
def test_fused_and_unfused_agree(samples, mode):
    steps = ops.decode_image(mode), ops.random_resized_crop(451), ops.random_horizontal_flip()
    crop = ops.decode_image(mode), ops.random_crop([9, 5], pad_if_needed=True)
    for recipe, seed in (steps, 0), (crop, 1), (crop, 2):
        fused, unfused = (
            images_of(samples.values(), *recipe, fuse=fuse, seed=seed) for fuse in (True, False)
        )
        assert [
            name for name, a, b in zip(samples, fused, unfused, strict=True) if (a != b).any()
        ] == []


def exif(orientation):
    tags = Image.Exif()
    tags[274] = orientation
    return tags


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_every_orientation(kind):
    files = [saved(scene(37, 53), kind, exif=exif(turn)) for turn in range(1, 9)]
    stored = pixels(upright(files[0]))
    turned = [stored, stored[:, ::-1], stored[::-1, ::-1], stored[::-1]]
    turned += [picture.swapaxes(0, 1) for picture in (turned[0], turned[3], turned[2], turned[1])]
    for ours, theirs in zip(images_of(files, ops.decode_image()), turned, strict=True):
        assert errors(ours, theirs).mean() < 0.1
    for ours in images_of(files, ops.decode_image(exif=False)):
        assert errors(ours, stored).mean() < 0.1


def test_a_reduced_decode_stays_in_place():
    """By 8, 4 and 2, where the sides are no multiples of those."""
    picture = Image.fromarray(scene(300, 300)).resize((2201, 2105))
    files = [saved(picture, "JPEG", exif=exif(turn), quality=95) for turn in range(1, 9)]
    whole = images_of(files, ops.decode_image())
    for size in 128, 256, 512:
        steps = ops.center_crop([2090, 2051]), ops.resize(size)
        fused = images_of(files, ops.decode_image(), *steps)
        for a, b in zip(fused, images_of(whole, *steps), strict=True):
            assert 0 < errors(a, b).mean() < 0.7


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"subsampling": 0, "quality": 100},
        {"subsampling": 1, "optimize": True},
        {"restart_marker_blocks": 7},
        {"restart_marker_rows": 1, "exif": exif(7)},
    ],
)
def test_a_part_of_a_large_jpeg_is_that_of_the_whole(mode, options):
    """A progressive file holds the same coefficients, and all of them go through libjpeg. Flat
    squares have no detail to lose, so there the two are equal."""
    height, width = 2311, 2203
    flat = noise(145, 138, 3).repeat(16, 0).repeat(16, 1)[:height, :width]
    rough = flat // 2 + noise(height, width, 3) // 16
    for picture, bound in (flat, 0), (rough, 0.7):
        picture = Image.fromarray(picture).convert(mode)
        plain = saved(picture, "JPEG", **options)
        twin = saved(picture, "JPEG", **options | {"progressive": True, "optimize": False})
        for crop in ops.random_resized_crop(100), ops.resize(100):
            ours, theirs = (images_of([f] * 4, ops.decode_image(), crop) for f in (plain, twin))
            assert max(errors(a, b).mean() for a, b in zip(ours, theirs, strict=True)) <= bound


@pytest.mark.parametrize("sampling", ["4x2", "2x4", "4x1", "3x2", "1x2"])
@pytest.mark.parametrize("more", [[], ["-progressive"]], ids=["baseline", "progressive"])
def test_a_reduced_crop_with_a_rare_sampling(sampling, more):
    if not shutil.which("cjpeg"):
        pytest.skip("needs cjpeg, since Pillow cannot write these")
    picture = saved(scene(2131, 2059), "PPM")
    file = subprocess.check_output(["cjpeg", "-sample", sampling, *more], input=picture)
    steps = ops.decode_image(), ops.random_resized_crop(224)
    fused, unfused = (images_of([file] * 6, *steps, fuse=fuse) for fuse in (True, False))
    assert max(errors(a, b).mean() for a, b in zip(fused, unfused, strict=True)) < 1


def written_forms():
    rgb = Image.fromarray(noise(19, 23, 3))
    rgba = Image.fromarray(noise(19, 23, 4))
    for mode in "1", "L", "P", "RGB":
        for kind in "BMP", "TIFF", "PNG", "GIF":
            yield saved(rgb.convert(mode), kind)
    for compression in "tiff_lzw", "tiff_adobe_deflate", "packbits":
        for picture in rgba, rgba.convert("LA"), rgb.convert("CMYK"):
            yield saved(picture, "TIFF", compression=compression, strip_size=200)
    yield saved(rgb.convert("1"), "TIFF", compression="group4")
    yield saved(rgb, "TIFF", big_tiff=True)
    yield saved(rgba, "WEBP", lossless=True, exact=True)
    yield from (saved(rgb.convert(mode), "PPM") for mode in ("1", "L", "RGB"))
    yield b"P1\n# two lines\n3 2\n010\n1 1 0"
    yield b"P2 2 1 10 # levels\r\n4 10\r\n"
    yield b"P3 1 2 255 1 2 3\n4 5 6\n"
    yield bitmap(4, 2, bytes(range(64)), b"\x03\x12\x00\x00\x00\x04\x34\x56\x00\x01")
    yield bitmap(16, 3, struct.pack("<3I", 0xF800, 0x7E0, 0x1F), noise(16).tobytes())
    yield bitmap(16, 0, b"", noise(16).tobytes())


def bitmap(bits, compression, table, body):
    header = struct.pack("<IiiHHIIiiII", 40, 4, 2, 1, bits, compression, 0, 0, 0, 0, 0) + table
    return b"BM" + struct.pack("<III", 0, 0, 14 + len(header)) + header + body


def test_other_forms_of_each_format():
    files = list(written_forms())
    for n, (data, ours) in enumerate(
        zip(files, images_of(files, ops.decode_image("rgba")), strict=True)
    ):
        assert errors(ours, reference(data, "rgba")).max() == 0, n


@pytest.mark.parametrize("tiled", [False, True])
def test_tiff_in_planes_and_tiles(tiled):
    tifffile = pytest.importorskip("tifffile")
    for picture in noise(37, 41, 3), noise(37, 41, 3, dtype=np.uint16):
        for planar, data in ("contig", picture), ("separate", picture.transpose(2, 0, 1)):
            file = io.BytesIO()
            blocks = {"tile": (16, 32)} if tiled else {"rowsperstrip": 5}
            tifffile.imwrite(
                file, data, photometric="rgb", planarconfig=planar, byteorder=">", **blocks
            )
            assert (image_of(file.getvalue(), ops.decode_image("unchanged")) == picture).all()


def test_a_float_tiff_needs_unchanged():
    depth = noise(5, 7).astype(np.float32) / 3
    assert (image_of(saved(depth, "TIFF"), ops.decode_image("unchanged"))[..., 0] == depth).all()
    with pytest.raises(fl.Error, match="float32 needs mode: unchanged"):
        image_of(saved(depth, "TIFF"), ops.decode_image())


@pytest.mark.parametrize(
    ("name", "cause"),
    [("turbo_monkey12.jpg", "12-bit JPEG is not supported"), ("pillow_ultrahdr.jpg", "truncated")],
)
def test_what_pillow_refuses_too(shared_data, name, cause):
    data = (shared_data / "jpeg" / name).read_bytes()
    with pytest.raises(fl.Error, match=cause):
        image_of(data, ops.decode_image())
    with pytest.raises(OSError):
        upright(data).load()


def test_a_cut_file_is_never_a_part_of_a_picture(samples):
    """A cut may only go unnoticed where it takes nothing from the first frame."""
    names = [name for name, data in samples.items() if len(data) < 150_000]
    steps = ops.decode_image(), ops.center_crop(1)
    cuts = [
        {"image": samples[name][: len(samples[name]) * tenths // 10], "name": name}
        for name in names
        for tenths in (1, 5, 9)
    ]
    cuts.append({"image": samples[names[0]], "name": names[0]})
    with fl.Loader(fl.sequence(cuts).map(*steps, on_error="skip")) as loader:
        kept = [row["name"] for row in loader]
    with fl.Loader(fl.sequence(cuts).map(steps[0], on_error="skip")) as loader:
        whole = list(loader)
    assert kept == [row["name"] for row in whole]
    assert 0 < len(whole) < len(cuts) / 10
    for row in whole:
        assert (row["image"] == image_of(samples[row["name"]], steps[0])).all(), row["name"]


@pytest.mark.parametrize("options", [{}, {"optimize": True}, {"quality": 97, "subsampling": 0}])
@pytest.mark.parametrize(
    "steps", [[], [ops.center_crop(8)], [ops.center_crop(512), ops.resize(8)], [ops.resize(8)]]
)
def test_a_jpeg_is_not_finished_from_other_bytes(options, steps):
    """A download that stops leaves zeros where its room was reserved, or a proxy's message."""
    whole = saved(scene(1100, 520) // 2 + noise(1100, 520, 3) // 4, "JPEG", **options)
    plain = saved(np.full((1000, 1000, 3), 255, np.uint8), "JPEG", **options)
    good = [whole[:-2] + b"\r\n", whole[:-2] + bytes(2000) + whole[-2:], whole + bytes(2000), plain]
    bad = []
    for cut in len(whole) // 5, len(whole) * 3 // 4:
        bad += [
            whole[:cut],
            whole[:cut].ljust(len(whole), b"\0"),
            whole[:cut] + bytes(10 * len(whole)),
            whole[:cut] + b"<p>Gateway timeout</p>" * len(whole),
            whole[:cut] + bytes(4096) + whole[cut + 4096 :],
        ]
    rows = [{"image": data, "index": i} for i, data in enumerate(good + bad)]
    with fl.Loader(fl.sequence(rows).map(ops.decode_image(), *steps, on_error="skip")) as loader:
        assert [row["index"] for row in loader] == list(range(len(good)))


def test_alternatives_come_out_alike():
    picture = noise(4, 5, 3)
    rows = [{"jpg": saved(picture, "JPEG")}, {"png": saved(picture, "PNG")}]
    first, second = rows_of(rows, ops.decode_image(column=["jpg", "png"]))
    assert list(first) == list(second) == ["image"]
    assert (second["image"] == picture).all()


def test_pillow_reads_what_is_encoded():
    for picture in [*(noise(70, 90, c) for c in (1, 2, 3, 4)), noise(9, 7, 1, dtype=np.uint16)]:
        assert (pixels(upright(image_of(picture, ops.encode_image("png")))) == picture).all()
    for picture in noise(200, 300, 3), noise(200, 300):
        ours = upright(image_of(picture, ops.encode_image(quality=83)))
        assert errors(pixels(ours), pixels(upright(saved(picture, "JPEG", quality=83)))).max() <= 1
    with pytest.raises(fl.Error, match="format: png"):
        image_of(noise(2, 2, 4), ops.encode_image())


def test_a_run_in_which_every_file_is_bad_names_them_all(command, tmp_path):
    files = {"cut.jpg": saved(scene(90, 90), "JPEG")[:-99], "empty.jpg": b"", "text.jpg": b"hello"}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    spec = tmp_path / "spec.yaml"
    spec.write_text("pipeline: [image_folder: ., map: {on_error: skip, ops: [decode_image]}]")
    done = command("run", spec, "--json", status=1)
    assert not done.stdout
    assert all(name in done.stderr for name in files)
