"""`tokens`, over files that NumPy and `export` have written."""

import gzip
import zipfile

import pytest
from helpers import column, rows, write

fl = pytest.importorskip("feedline")
np = pytest.importorskip("numpy")

pytestmark = pytest.mark.usefixtures("in_empty_folder")

TYPES = ["uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64"]


def text(words, count=3000):
    """Ids as a text has them: the low ones are the most common."""
    return (words ** np.random.default_rng(words).random(count) ** 0.5).astype(np.int64) - 1


def read(path, **options):
    return [ids.tolist() for ids in column(fl.tokens(path, **options), "input_ids")]


def windows(ids, length, stride):
    return np.lib.stride_tricks.sliding_window_view(ids, length)[::stride].tolist()


def with_llmc_header(ids, magic):
    header = np.zeros(256, np.int32)
    header[:3] = magic, 1, len(ids)
    return header.tobytes() + ids.tobytes()


def refused(path, match, **options):
    with pytest.raises(fl.Error, match=match):
        read(path, **{"length": 4} | options)


@pytest.mark.parametrize("dtype", TYPES)
def test_every_type_of_integer_is_read_as_int64(dtype):
    ids = np.append(text(100), min(np.iinfo(dtype).max, 2**63 - 1)).astype(dtype)
    ids.tofile("a.bin")
    np.save("a.npy", ids)
    assert read("a.bin", dtype=dtype, length=len(ids)) == [ids.tolist()]
    assert read("a.npy", length=len(ids)) == [ids.tolist()]
    (batch,) = rows(fl.tokens("a.npy", dtype=dtype, length=1000).batch(3))
    assert batch["input_ids"].dtype == np.int64
    assert batch["input_ids"].tolist() == windows(ids, 1000, 1000)


@pytest.mark.parametrize(("length", "stride"), [(10, 10), (11, 10), (7, 1), (3, 40), (1, 1)])
def test_windows_stay_inside_their_files(length, stride):
    parts = [text(50257, count).astype(np.uint16) for count in (0, 101, 2, 0, 11, 60, 0)]
    for number, part in enumerate(parts):
        part.tofile(f"{number}.bin")
    wanted = [ids for part in parts if len(part) >= length for ids in windows(part, length, stride)]
    options = {"dtype": "uint16", "length": length, "stride": stride}
    assert read("*.bin", **options) == wanted
    assert sorted(read("*.bin", shuffle=True, **options)) == sorted(wanted)


def test_wide_ids_may_follow_narrow_ones():
    ids = text(200, 1 << 18)
    np.save("a.npy", ids.astype(np.uint8))
    np.save("b.npy", ids)
    assert read("*.npy", length=len(ids), workers=1) == [ids.tolist()] * 2


def test_files_are_known_by_their_contents():
    ids = text(50257, 600)
    np.save("rows.npy", ids.astype(np.int32).reshape(20, 30))
    with open("rows.npy", "rb") as saved:
        write("named.bin", saved.read())
    write("gpt2.bin", with_llmc_header(ids.astype(np.uint16), 20240520))
    write("llama.bin", with_llmc_header(ids.astype(np.uint32), 20240801))
    names = ["rows.npy", "named.bin", "gpt2.bin", "llama.bin"]
    assert read(names, length=50) == windows(ids, 50, 50) * 4

    bare = ids.astype(np.uint16).tobytes()
    write("memmap.npy", bare)
    write("a.bin.gz", gzip.compress(bare))
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.bin", bare)
    names = ["memmap.npy", "a.bin.gz", "a.zip/a.bin"]
    assert read(names, dtype="uint16", length=50) == windows(ids, 50, 50) * 3


@pytest.mark.parametrize("suffix", [".bin", ".npy"])
def test_it_reads_the_shards_of_export(suffix):
    ids = text(50257, 1200).reshape(-1, 40)
    files = fl.arrays({"ids": ids}).export(f"a{suffix}", types="uint16", shard_rows=7)
    assert len(files) == 5
    fl.arrays({"ids": ids}).take(0).export(f"a-none{suffix}")
    assert read(f"a-*{suffix}", dtype="uint16", length=40) == ids.tolist()


@pytest.mark.parametrize("words", [4, 65, 256, 32000, 50257, 128256, 262144])
def test_a_wrong_width_is_refused_and_the_right_one_never(words):
    ids = text(words)
    for written in ["uint16", "uint32", "int64"][words > 2**16 :]:
        ids.astype(written).tofile("a.bin")
        assert read("a.bin", dtype=written, length=3000) == [ids.tolist()]
        for given in {"uint16", "uint32", "int64"} - {written}:
            seems = "wider" if np.dtype(written).itemsize > np.dtype(given).itemsize else "narrower"
            refused("a.bin", f"a.bin: its ids look {seems} than {given}", dtype=given)


def test_what_is_no_file_of_ids_is_refused():
    ids = np.arange(40, dtype=np.uint16)
    write("a.bin", ids.tobytes())
    refused("a.bin", "a.bin: it has no header, so give the dtype")
    refused("a.bin", "no file has 41 ids; the longest has 40", dtype="uint16", length=41)
    refused("a.bin", "the rows overlap", dtype="uint16", stride=2, split=[0, 0.9])
    refused(write("cut.bin", ids.tobytes()[:-1]), "no whole number of uint16", dtype="uint16")
    refused(write("cut.bin", with_llmc_header(ids, 20240520)[:-2]), "counts 40 ids .* cut short")
    for array, match in [
        (ids.astype(np.uint32), "its header says uint32, and dtype is uint16"),
        (ids.astype(np.float32), "no plain array of integers"),
        (ids.view([("id", np.uint16)]), "no plain array of integers"),
        (ids.astype(">u2"), "big-endian"),
        (ids.reshape(5, 8).T, "Fortran order"),
    ]:
        np.save("a.npy", array)
        refused("a.npy", match, dtype="uint16")


def test_a_negative_id_is_a_bad_row_but_for_an_ignored_label():
    np.array([1, 2, 3, 4, 5, 50256, 7, 8], np.uint16).tofile("a.bin")
    refused("a.bin", r"a.bin, from token 4.*-15280, which is no id.* int16", dtype="int16")
    np.save("labels.npy", [-100, 5, 6, -100])
    assert read("labels.npy", length=4) == [[-100, 5, 6, -100]]


def test_a_state_is_refused_over_other_ids():
    np.save("a.npy", text(50257))
    with fl.Loader(fl.tokens("a.npy", length=10)) as loader:
        state = loader.state_dict()
    np.save("a.npy", text(32000))
    changed = fl.tokens("a.npy", length=10)
    with fl.Loader(changed) as loader, pytest.raises(fl.Error, match="a file has changed"):
        loader.load_state_dict(state)
