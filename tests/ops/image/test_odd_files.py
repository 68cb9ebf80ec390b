"""Files that are odd but readable, or damaged where a crop does not look, against Pillow."""

import io
import struct
import zlib

import numpy as np
import pytest
from imaging import Image, errors, fl, image_of, noise, ops, pixels, rows_of, saved, scene, upright


def is_good(data, *steps):
    try:
        image_of(data, ops.decode_image(), *steps)
    except fl.Error:
        return False
    return True


@pytest.mark.parametrize(
    "options",
    [{}, {"subsampling": 0}, {"progressive": True}, {"restart_marker_rows": 2}],
    ids=str,
)
def test_a_jpeg_is_good_or_bad_whatever_the_crop(options):
    whole = saved(scene(1100, 700) // 2 + noise(1100, 700, 3) // 8, "JPEG", **options)
    crops = [[ops.center_crop(size)] for size in (16, 600)] + [[ops.resize(64)]]
    crops += [[ops.resize(256), ops.center_crop(224)], [ops.random_resized_crop(32)]]
    verdicts = []
    for at in range(1000, len(whole) - 4096, len(whole) // 12):
        for put, lost in (b"", 4096), (b"", 1), (bytes(4096), 4096), (b"\x55", 1):
            data = whole[:at] + put + whole[at + lost :]
            verdicts.append(is_good(data))
            assert [is_good(data, *crop) for crop in crops] == [verdicts[-1]] * len(crops)
    # Nothing shows some holes in a scan that only refines.
    assert sum(verdicts[::4]) <= (2 if "progressive" in options else 0)


def test_a_progressive_jpeg_without_its_low_frequencies():
    whole = saved(scene(300, 400), "JPEG", progressive=True)
    scans = [at for at in range(len(whole)) if whole[at : at + 2] == b"\xff\xda"]
    for end in scans[1:4]:
        data = whole[:end] + b"\xff\xd9"
        steps = ops.decode_image(), ops.center_crop(100)
        assert np.array_equal(image_of(data, *steps), image_of(data, *steps, fuse=False))


def exif(number):
    tags = Image.Exif()
    tags[274] = number
    return tags.tobytes()


XMP = b'<x:xmpmeta><rdf:Description tiff:Orientation="8"/></x:xmpmeta>'
PROFILE = b"\nexif\n%8d\n%s\n" % (len(exif(6)), exif(6).hex("\n", 9).encode())


def png_with(*chunks, after_pixels=False):
    data = saved(scene(20, 40), "PNG")
    at = len(data) - 12 if after_pixels else 33
    more = b"".join(struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks)
    return data[:at] + more + data[at:]


def jpeg_with(*segments):
    data = saved(scene(20, 40), "JPEG")
    more = b"".join(b"\xff\xe1" + struct.pack(">H", len(s) + 2) + s for s in segments)
    return data[:2] + more + data[2:]


@pytest.mark.parametrize(
    "data",
    [
        png_with(b"eXIf" + exif(6)[6:], after_pixels=True),
        png_with(b"tEXtRaw profile type exif\0" + PROFILE),
        png_with(b"zTXtRaw profile type exif\0\0" + zlib.compress(PROFILE), after_pixels=True),
        png_with(b"iTXtXML:com.adobe.xmp\0\0\0\0\0<tiff:Orientation>5</tiff:Orientation>"),
        png_with(b"iTXtXML:com.adobe.xmp\0\1\0en\0\0" + zlib.compress(XMP)),
        png_with(b"eXIf" + exif(6)[6:], b"tEXtXML:com.adobe.xmp\0" + XMP),
        jpeg_with(exif(6)[:16], b"Exif\0\0" + exif(6)[16:]),
        jpeg_with(b"Exif\0\0" + exif(6)),
        saved(scene(20, 40), "JPEG", xmp=XMP),
        saved(scene(20, 40), "JPEG", xmp=XMP, exif=exif(6)),
        saved(scene(20, 40), "WEBP", xmp=XMP),
        saved(scene(20, 40), "TIFF", tiffinfo={700: XMP}),
    ],
    ids=range(12),
)
def test_orientation_wherever_pillow_finds_it(data):
    ours = image_of(data, ops.decode_image())
    assert ours.shape == (40, 20, 3)
    assert errors(ours, pixels(upright(data))).mean() < 0.1


def test_a_photo_that_exif_turns_and_its_mask():
    stored = np.zeros((20, 40, 3), np.uint8)
    stored[:, :16] = 255
    photo = saved(stored, "JPEG", exif=exif(3))

    def lines_up(mask, *moves, **options):
        steps = [ops.decode_image(**options), ops.color_jitter(brightness=0.1)]
        if isinstance(mask, bytes):
            steps.append(ops.decode_image(column="seg", output="seg", mode="unchanged"))
        data = fl.sequence([{"image": photo, "seg": mask}]).map(*steps).shuffle(4).map(dict, *moves)
        (row,) = fl.Loader(data)
        return np.array_equal(row["image"][..., 0] > 127, row["seg"].squeeze() > 127)

    plain, flip = stored[..., 0], ops.random_horizontal_flip(mask="seg")
    for mask, moves in (
        (saved(plain, "PNG"), []),
        (plain, [flip]),
        (plain, [ops.random_rotation(0, mask="seg")]),
    ):
        with pytest.raises(fl.Error, match=r"'image' has an EXIF .* 'seg' lacks.*exif: false"):
            lines_up(mask, *moves)
    assert lines_up(saved(plain, "PNG"), flip, exif=False)
    assert lines_up(saved(plain[::-1, ::-1], "PNG"), flip, exif=True)
    assert lines_up(saved(plain, "PNG", exif=exif(3)), flip)
    with pytest.raises(fl.Error, match="EXIF"):
        lines_up(saved(plain, "PNG"), mode="gray")
    pair = {"image": photo, "other": saved(stored, "JPEG")}
    assert rows_of([pair], ops.decode_image(), ops.decode_image(column="other", output="other"))


def test_gifs_that_pillow_reads():
    whole = saved(Image.fromarray(scene(30, 40)).quantize(16), "GIF")
    at = 13 + 3 * (2 << (whole[10] & 7))
    between = b"\0", b"junk", b"!\xf9\4" + bytes(6), b"!\xf9\5\1\0\0\3\0\0", b"!\xfe\0"
    files = [whole[:at] + extra + whole[at:] for extra in between]
    for data in *files, whole[:-1], whole[:-2], whole[:6] + bytes(4) + whole[10:]:
        theirs = Image.open(io.BytesIO(data)).convert("RGBA")
        assert np.array_equal(image_of(data, ops.decode_image(mode="rgba")), theirs)
    assert not is_good(whole[:-20])


def tiff(array, **options):
    file = io.BytesIO()
    pytest.importorskip("tifffile").imwrite(file, array, **options)
    return file.getvalue()


@pytest.mark.parametrize("extra", ["unspecified", "assocalpha", "unassalpha", None])
def test_the_fourth_sample_of_a_tiff(extra):
    data = tiff(noise(9, 7, 4), photometric="rgb", extrasamples=[extra or "unspecified"])
    if not extra:
        data = data.replace(struct.pack("<HH", 338, 3), struct.pack("<HH", 337, 3))
    for mode in "RGB", "RGBA":
        theirs = Image.open(io.BytesIO(data)).convert(mode)
        assert np.array_equal(image_of(data, ops.decode_image(mode=mode.lower())), theirs)


def test_deep_and_complex_tiffs():
    depths = noise(9, 7, dtype=np.uint16)
    data, unchanged = tiff(depths, photometric="miniswhite"), ops.decode_image(mode="unchanged")
    assert np.array_equal(image_of(data, unchanged), pixels(Image.open(io.BytesIO(data))))
    assert np.array_equal(image_of(data, ops.decode_image(mode="gray")), pixels(~depths >> 8))
    unsigned, complex_int = (struct.pack("<HHII", 339, 3, 1, kind) for kind in (2, 5))
    with pytest.raises(fl.Error, match="complex"):
        image_of(tiff(depths.astype(np.int32)).replace(unsigned, complex_int), unchanged)


def test_a_packbits_run_past_the_end_of_its_strip():
    data = saved(np.full((2, 8), 77, np.uint8), "TIFF", compression="packbits")
    assert is_good(data)
    assert not is_good(data.replace(b"\xf9M\xf9M", b"\xf9M\xe0M"))


def png_of(lines, width, color_type, piece=50):
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    packed = zlib.compress(lines.tobytes())
    head = chunk(b"IHDR", struct.pack(">IIBBBBB", width, 40, 8, color_type, 0, 0, 0))
    body = b"".join(chunk(b"IDAT", packed[at : at + piece]) for at in range(0, len(packed), piece))
    return b"\x89PNG\r\n\x1a\n" + head + body + chunk(b"IEND", b"")


@pytest.mark.parametrize(("color_type", "channels"), [(0, 1), (4, 2), (2, 3), (6, 4)])
@pytest.mark.parametrize("width", [1, 37])
def test_every_filter_of_png(color_type, channels, width):
    lines = noise(41, 1 + width * channels).copy()
    lines[:, 0] %= 5
    lines[20:, 1:] %= 3  # ties between Paeth's three guesses
    data = png_of(lines[:40], width, color_type)
    for mode in "rgb", "rgba":
        wanted = pixels(upright(data).convert(mode.upper()))
        assert (image_of(data, ops.decode_image(mode)) == wanted).all()
    assert is_good(png_of(lines, width, color_type))
    assert not is_good(png_of(lines[:39], width, color_type))
    assert not is_good(data[:-13] + bytes([data[-13] ^ 1]) + data[-12:])
    lines[39, 0] = 5
    assert not is_good(png_of(lines[:40], width, color_type))
