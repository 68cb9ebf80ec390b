"""Zip archives as they are really made, and those that are damaged or hostile."""

import zipfile

import feedline as fl
import pytest

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def write(members, method=zipfile.ZIP_DEFLATED, name="a.zip"):
    with zipfile.ZipFile(name, "w", method) as archive:
        for member, data in members:
            with archive.open(member, "w", force_zip64=True) as file:
                file.write(data)


def read(pattern, **options):
    return [(row["path"], row["data"]) for row in fl.Loader(fl.files(pattern), **options)]


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_names_as_other_programs_write_them(tmp_path):
    names = ["win\\a", "./dot/b", "/root/c", "twice", "twice", "../x", "up/../../y", "win!", "ü"]
    write([(name, b"%d" % number) for number, name in enumerate(names)])
    assert read("a.zip/**") == [
        ("a.zip/dot/b", b"1"),
        ("a.zip/root/c", b"2"),
        ("a.zip/twice", b"4"),
        ("a.zip/win!", b"7"),
        ("a.zip/win/a", b"0"),
        ("a.zip/ü", b"8"),
    ]
    assert read("a.zip/../x") == [("a.zip/../x", b"5")]
    assert not (tmp_path.parent / "x").exists()


def test_a_folder_may_be_named_like_an_archive(tmp_path):
    (tmp_path / "b.zip").mkdir()
    write([("one", b"1")], name="b.zip/c.zip")
    assert read("b.zip/c.zip/*") == [("b.zip/c.zip/one", b"1")]


def test_an_archive_is_an_image_folder():
    write([("cat/1.jpg", b"1"), ("dog/2.jpg", b"2"), ("__MACOSX/cat/._1.jpg", b"3")])
    assert fl.image_folder("a.zip").classes == ["cat", "dog"]


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_damaged_member_is_a_bad_row(tmp_path, method):
    write([("a", bytes(range(256)) * 9), ("b", b"good")], method)
    data = bytearray((tmp_path / "a.zip").read_bytes())
    data[100] ^= 1
    (tmp_path / "a.zip").write_bytes(data)
    assert read("a.zip/*", on_error="skip") == [("a.zip/b", b"good")]
    with pytest.raises(fl.Error, match="a.zip/a is damaged in its archive"):
        read("a.zip/*")


def test_what_cannot_be_read_says_why(tmp_path):
    write([("a", b"1")], zipfile.ZIP_BZIP2)
    with pytest.raises(fl.Error, match="another method than deflate"):
        read("a.zip/a", on_error="skip")
    with pytest.raises(fl.Error, match="No such file"):
        read("a.zip/b")
    (tmp_path / "a.zip").write_bytes((tmp_path / "a.zip").read_bytes()[:-30])
    with pytest.raises(fl.Error, match="no whole zip archive"):
        read("a.zip/*")


def test_an_archive_that_unpacks_past_the_limit_is_refused_at_once():
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a", bytes(1000))
        archive.filelist[0].file_size = 2 << 30
    with pytest.raises(fl.Error, match="more than the limit of 1 GiB"):
        fl.text("a.zip/a")
