"""AVIF, HEIC and JPEG XL, against the pictures that were encoded and their formats' own tools."""

import ctypes.util
import shutil
import subprocess

import numpy as np
import pytest
from imaging import Image, errors, fl, image_of, noise, ops, pixels, saved, scene, upright

ENCODERS = {"avif": "avifenc", "heic": "heif-enc", "jxl": "cjxl"}
BEST = {"avif": ["-l", "-s", "10"], "heic": ["-q", "100"], "jxl": ["-d", "0", "-e", "2"]}
PHOTO = scene(400, 400)[:67, :81]


@pytest.fixture
def encoded(tmp_path):
    def run(kind, picture, *flags, name="in.png"):
        if not shutil.which(ENCODERS[kind]):
            pytest.skip(f"needs {ENCODERS[kind]}")
        data = picture if isinstance(picture, bytes) else saved(picture, "PNG")
        (tmp_path / name).write_bytes(data)
        words = [ENCODERS[kind], *flags, name, *["-o"] * (kind == "heic"), f"out.{kind}"]
        subprocess.run(words, cwd=tmp_path, check=True, capture_output=True)
        return (tmp_path / f"out.{kind}").read_bytes()

    return run


def decoded(data, *mode, **options):
    return image_of(data, ops.decode_image(*mode, **options))


@pytest.mark.parametrize("kind", ENCODERS)
def test_colours_alpha_and_modes(encoded, kind):
    picture = Image.fromarray(np.dstack([PHOTO, PHOTO[::-1, :, 0]]))
    data = encoded(kind, np.asarray(picture), *BEST[kind])
    for mode, pillows in ("rgb", "RGB"), ("gray", "L"), ("rgba", "RGBA"), ("unchanged", "RGBA"):
        error = errors(decoded(data, mode), pixels(picture.convert(pillows)))
        assert error.mean() < 5 if kind == "heic" else not error.any()  # its colours are halved


def test_a_lossy_heic_has_the_pixels_of_heif_convert(encoded, tmp_path):
    data = encoded("heic", PHOTO)
    subprocess.run(["heif-convert", "out.heic", "back.png"], cwd=tmp_path, capture_output=True)
    assert np.array_equal(decoded(data), pixels(Image.open(tmp_path / "back.png")))


@pytest.mark.parametrize(
    "kind, flags, step",
    [
        ("avif", ["-d", "12", "-y", "400", "--min", "0", "--max", "0", "-s", "10"], 32),
        ("heic", ["-L", "-b", "10"], 128),
        ("jxl", BEST["jxl"], 0),
    ],
)
def test_depth_is_kept_when_asked_for(encoded, kind, flags, step):
    levels = noise(64, 64, dtype=np.uint16)
    picture = levels
    if kind == "heic":  # its encoder takes no deep grey
        png = pytest.importorskip("cv2").imencode(".png", np.dstack([levels] * 3))[1]
        picture = png.tobytes()
    data = encoded(kind, picture, *flags)
    deep = decoded(data, "unchanged")
    assert (deep.dtype, deep.shape[2]) == (np.uint16, 3 if kind == "heic" else 1)
    assert errors(deep[..., 0], levels).max() <= step
    assert errors(decoded(data, "gray")[..., 0], levels >> 8).max() <= 1


@pytest.mark.parametrize("number", range(1, 9))
def test_orientations(encoded, number):
    exif = Image.Exif()
    exif[274] = number
    jpeg = saved(PHOTO, "JPEG", exif=exif, quality=95, subsampling=0)
    for kind, flags in ("avif", BEST["avif"]), ("jxl", []):  # both put it into their own headers
        data = encoded(kind, jpeg, *flags, name="in.jpg")
        assert errors(decoded(data), pixels(upright(jpeg))).mean() < 6
        assert errors(decoded(data, exif=False), PHOTO).mean() < 6


def test_a_lossy_jpeg_xl_with_a_profile_is_not_linear(encoded):
    cms = pytest.importorskip("PIL.ImageCms")
    profile = bytearray(cms.ImageCmsProfile(cms.createProfile("sRGB")).tobytes())
    at = profile.index(b"para") + 12  # a curve that JPEG XL has no name for
    profile[at : at + 4] = int(2.3 * 65536).to_bytes(4, "big")
    data = encoded("jxl", saved(PHOTO, "PNG", icc_profile=bytes(profile)), "-d", "0.5")
    assert errors(decoded(data), PHOTO).mean() < 6


@pytest.mark.parametrize("kind", ENCODERS)
def test_a_cut_or_too_large_file_is_a_bad_row(encoded, kind, tmp_path, capfd):
    data = encoded(kind, PHOTO)
    with pytest.raises(fl.Error, match="81 wide and 67 high, which is more than max_pixels"):
        decoded(data, max_pixels=5000)
    (tmp_path / "photos").mkdir()
    for size in [*range(12, len(data), len(data) // 40), len(data) - 1, len(data)]:
        (tmp_path / "photos" / f"{size}.{kind}").write_bytes(data[:size])
    found = fl.image_folder(tmp_path / "photos").map(ops.decode_image(), on_error="skip")
    assert [row["path"] for row in fl.Loader(found)] == [f"{tmp_path}/photos/{len(data)}.{kind}"]
    assert capfd.readouterr() == ("", "")


def test_no_library_is_loaded_before_its_first_file(command):
    linked = subprocess.check_output(["ldd", command.path], text=True)
    assert [name for name in ("libavif", "libheif", "libjxl", "x265") if name in linked] == []


@pytest.mark.parametrize(
    "kind, name, library",
    [("avif", "AVIF", "avif"), ("heic", "HEIC", "heif"), ("jxl", "JPEG XL", "jxl")],
)
def test_a_library_that_does_not_load_is_named(command, encoded, tmp_path, kind, name, library):
    encoded(kind, PHOTO)
    file = ctypes.util.find_library(library)
    (tmp_path / file).touch()  # the loader finds it before the system's
    env = {"LD_LIBRARY_PATH": str(tmp_path)}
    report = command("check", tmp_path / f"out.{kind}", status=1, env=env).stdout
    assert f"{name} needs the library {file}, which is missing" in report
