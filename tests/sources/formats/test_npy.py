"""What NumPy saves, feedline reads."""

import gzip
import io
import pathlib
import pickle
import zipfile

import feedline as fl
import numpy as np
import pytest
from helpers import column, rows, write

pytestmark = pytest.mark.usefixtures("in_empty_folder")

NUMBERS = "? u1 i1 u2 i2 u4 i4 u8 i8 f2 f4 f8".split()


def saved(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version=version)
    return file.getvalue()


def with_header(text, data=b""):
    return b"\x93NUMPY\1\0" + len(text).to_bytes(2, "little") + text.encode() + data


def whole(path, **options):
    (batch,) = rows(fl.npy(path, **options).batch(10**6))
    return batch


def assert_same(got, expected):
    if expected.dtype.kind in "SU":
        assert got == expected.tolist()
    else:
        np.testing.assert_array_equal(got, expected)
        assert got.dtype == expected.dtype.newbyteorder("=")


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "shape", [(7,), (5, 3), (1, 2, 3), (4, 2, 3, 5), (3, 0), (2, 4100)], ids=str
)
def test_every_type_in_both_byte_orders(shape, order):
    numbers = np.random.default_rng(1).integers(-300, 300, shape)
    for kind in [*NUMBERS, "S4", "U4"]:
        for endian in "<>":
            array = np.asarray(numbers.astype(endian + kind), order=order)
            np.save("a.npy", array)
            assert_same(whole("a.npy")["data"], array)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("align", [False, True])
@pytest.mark.parametrize("shape", [(6,), (3, 2)], ids=str)
def test_fields_are_columns(version, align, shape):
    odd = 'größe\'s \\ "x"\x07' + "語" * (version == (3, 0))
    inner = [("x", "i1"), ("y", ">f8", (2, 3))]
    kind = [("flag", "?"), (("A title", odd), ">u2"), ("at", inner), ("word", "U3", (2,))]
    table = np.zeros(shape, np.dtype(kind, align=align), order="F")
    count = np.arange(6).reshape(shape)
    table["flag"], table[odd], table["at"]["x"] = count % 2, count * 300, -count
    table["at"]["y"] = np.arange(36).reshape(*shape, 2, 3)
    table["word"] = np.array(["", "a\0b", "語😀"] * 4).reshape(*shape, 2)
    batch = whole(write("t.npy", saved(table, version)))
    assert list(batch) == ["flag", odd, "at.x", "at.y", "word"]
    for name, got in batch.items():
        assert_same(got, table["at"][name[3:]] if name.startswith("at.") else table[name])
    assert list(whole("t.npy", columns=["at", "flag"])) == ["flag", "at.x", "at.y"]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive_has_a_column_for_each_array(save):
    arrays = {
        "image": np.asfortranarray(np.arange(60, dtype="f4").reshape(5, 3, 4)),
        "label": np.array([0, 0, 0, 0, 1], ">i2"),
        "names/short": np.array(list("abcde")),
    }
    save("a.npz", **arrays, t=np.ones(5, [("u", "i4"), ("v", "V2")]))
    with zipfile.ZipFile("outer.zip", "w") as outer:
        outer.write("a.npz")
    for path in "a.npz", "outer.zip/*.npz":
        batch = whole(path)
        assert list(batch) == [*arrays, "t.u", "t.v"]
        for name, array in arrays.items():
            assert_same(batch[name], array)
    assert list(whole("a.npz", columns=["t.u", "label"])) == ["label", "t.u"]
    assert_same(whole("a.npz/label.npy")["data"], arrays["label"])
    drawn = column(fl.npy(["a.npz"] * 200, columns="label", weights="balanced"), "label")
    assert 400 < sum(map(int, drawn)) < 600


def test_files_are_one_indexed_source():
    np.save("0.npy", np.arange(3))
    np.save("1.npy", np.arange(0))
    write("2.npy.gz", gzip.compress(saved(np.arange(3, 50))))
    assert len(fl.npy("*.npy*")) == 50
    shuffled = column(fl.npy("*.npy*", shuffle=True), "data")
    assert sorted(shuffled) == list(range(50)) != shuffled


def test_a_header_of_python_2():
    text = "{'descr': [(u'a', '<i2')], 'fortran_order': False, 'shape': (2L,), }"
    assert column(fl.npy(write("a.npy", with_header(text, b"\1\0\2\0"))), "a") == [1, 2]


def test_arrays_that_do_not_belong_together_need_columns():
    np.savez("m.npz", x_train=np.ones((6, 2)), x_test=np.ones((2, 2)), y_train=np.ones(6))
    with pytest.raises(fl.Error, match=r"'x_test' has 2 rows.*`columns`.*x_train, y_train"):
        fl.npy("m.npz")
    with pytest.raises(fl.Error, match="no 'y'; it has x_test"):
        fl.npy("m.npz", columns=["x_train", "y"])
    np.savez("m.npz", x=np.ones(6), notes=np.array([{}]))
    with pytest.raises(fl.Error, match=r"m.npz/notes.npy: .*pickled.*`columns`"):
        fl.npy("m.npz")
    assert len(fl.npy("m.npz", columns="x")) == 6


HUGE = "{'descr': '<f8', 'fortran_order': True, 'shape': (%d, %d)}"


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (saved(np.array([1, None])), "Python objects, which are pickled"),
        (saved(np.zeros(2, "i4,O")), "Python objects, which are pickled"),
        (pickle.dumps(np.zeros(2)), "this is a pickle"),
        (saved(np.zeros(2, "c8")), "complex numbers"),
        (saved(np.zeros(2, "i4,M8[s]")), "'f1' holds dates.*`columns`"),
        (saved(np.zeros(2, [("a", "i4,i4", (2,))])), "an array of structures"),
        (saved(np.array(5)), "a single value"),
        (saved(np.zeros(2)) * 2, "144 bytes after its array"),
        (np.zeros(20).tobytes(), "`raw`"),
        (with_header(HUGE % (2**20, 2**20)), "cut short"),
        (with_header(HUGE % (2**32, 2**32)), "past the limit"),
        (with_header("{'descr': '<f8', 'shape': (0,)}"), "header is damaged"),
    ],
    ids=range(12),
)
def test_what_is_refused_is_named(data, words):
    with pytest.raises(fl.Error, match="a.npy: .*" + words):
        fl.npy(write("a.npy", data))


def test_a_file_cut_anywhere_is_refused():
    data = saved(np.arange(3))
    for size in range(len(data)):
        with pytest.raises(fl.Error, match="cut short"):
            fl.npy(write("a.npy", data[:size]))


def test_half_a_character_is_a_bad_row():
    np.save("a.npy", np.array(["a", "\ud800", "c"]))
    assert column(fl.npy("a.npy", on_error="skip"), "data") == ["a", "c"]
    with pytest.raises(fl.Error, match=r"a.npy, index 1.*U\+D800"):
        rows(fl.npy("a.npy"))


@pytest.mark.parametrize(("name", "save"), [("a.npy", np.save), ("a.npz", np.savez)])
def test_a_file_that_is_written_anew_ends_the_run(name, save):
    save(name, np.zeros((9, 1000)))
    data = fl.npy(name)
    save("new" + name, np.ones((10, 1000)))
    write(name, pathlib.Path("new" + name).read_bytes())
    with pytest.raises(fl.Error, match="has changed"):
        rows(data, on_error="skip")
