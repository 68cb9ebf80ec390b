"""Files that change under a dataset or a saved state, and files that have lost their end."""

import gzip
import hashlib
import shutil
import subprocess
import sys

import feedline as fl
import pytest
from helpers import column, rows, write

pytestmark = pytest.mark.usefixtures("in_empty_folder")

LINES = [f"line {i}" for i in range(3000)]


def text(name, lines):
    data = "".join(line + "\n" for line in lines).encode()
    return write(name, gzip.compress(data) if name.endswith(".gz") else data)


def resumed(first, second):
    with fl.Loader(fl.text(first())) as loader:
        for _ in zip(range(2000), loader, strict=False):
            pass
        state = loader.state_dict()
    with fl.Loader(fl.text(second())) as loader:
        loader.load_state_dict(state)
        return [row["text"] for row in loader]


@pytest.mark.parametrize("name", ["a.txt", "a.gz"])
@pytest.mark.parametrize(
    "lines", [["mended now", *LINES[1:]], LINES[1:], LINES[:9], [it.upper() for it in LINES]]
)
def test_resume_says_that_the_file_changed(name, lines):
    with pytest.raises(fl.Error, match=f"{name} has changed"):
        resumed(lambda: text(name, LINES), lambda: text(name, lines))


def test_resume_goes_on_in_data_that_moved_and_was_mended_further_on():
    mended = [*LINES[:2000], "mended", *LINES[2001:], "added"]
    assert resumed(lambda: text("a.txt", LINES), lambda: text("b/a.txt", mended)) == mended[2000:]


def test_csv_whose_header_changed_after_the_dataset_was_built():
    data = fl.csv(write("a.csv", "a,b\nx,y\n"))
    write("a.csv", "b,a\ny,x\n")
    with pytest.raises(fl.Error, match="has changed"):
        rows(data, on_error="skip")


SOURCES = {
    "text": (lambda name, n: text(name, ["x" * n] * 3), lambda path: fl.text(path, index=True)),
    "raw": (
        lambda name, n: write(name, bytes(n)),
        lambda path: fl.raw(path, columns={"x": "uint8"}),
    ),
    "records": (lambda name, n: shutil.copy(fl.range(n).save("new.feed")[0], name), fl.records),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_indexed_file_rewritten_after_the_scan(kind):
    make, source = SOURCES[kind]
    data = source(make("a", 5))
    make("a", 9)
    with pytest.raises(fl.Error, match="a has changed"):
        rows(data, on_error="skip")


def run_with_few_descriptors(code):
    start = "import os, resource, feedline as fl\n"
    start += "resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))\n"
    return subprocess.run([sys.executable, "-c", start + code], capture_output=True, text=True)


def test_indexed_file_replaced_while_it_is_not_open():
    names = [text(f"{i:02}.txt", ["one", "two"]) for i in range(40)]
    text("new", ["owe", "too", "more"])
    code = (
        f"data = fl.text({names}, index=True); os.replace('new', '39.txt'); list(fl.Loader(data))"
    )
    assert "39.txt has changed" in run_with_few_descriptors(code).stderr


def test_one_pool_of_open_files_serves_all_sources():
    fl.range(32).save("a.feed", shard_rows=1)
    code = "print(len(list(fl.Loader(fl.mix([fl.records('a*') for _ in range(32)], stop='all')))))"
    assert run_with_few_descriptors(code).stdout == "1024\n"


# The rest of a damaged file

WHOLE = gzip.compress(
    b"".join(b"%s\n" % hashlib.sha1(b"%d" % i).hexdigest().encode() for i in range(1000))
)


def shards(damaged, place, count):
    return [write(f"{i}.gz", damaged if i == place else WHOLE) for i in range(count)]


@pytest.mark.parametrize(("kept", "place"), [(len(WHOLE) // 20, 0), (len(WHOLE) // 20, 7), (0, 7)])
def test_rows_of_a_cut_shard_count_against_max_errors(kept, place):
    names = shards(WHOLE[:kept], place, 20)  # nearly 5% are lost
    for limit in "4%", 800:
        with pytest.raises(fl.Error, match=r"about \d+ rows.*max_errors"):
            rows(fl.text(names, on_error="skip", max_errors=limit))
    for limit in "6%", 1200:
        assert len(rows(fl.text(names, on_error="skip", max_errors=limit))) >= 19_000


def test_a_share_fails_where_nothing_tells_the_loss():
    names = shards(WHOLE[:-100], 0, 1)
    with pytest.raises(fl.Error, match="max_errors is a share"):
        rows(fl.text(names, on_error="skip", max_errors="99%"))
    assert len(rows(fl.text(names, on_error="skip", max_errors=1))) > 900


@pytest.mark.parametrize("index", [False, True])
def test_damage_in_the_middle_is_weighed_by_the_bytes_that_are_left(index):
    write("a.csv", "a,b\n" + "x,y\n" * 700 + "b,a\n" + "y,x\n" * 300)
    with pytest.raises(fl.Error, match=r"about 30\d rows"):
        rows(fl.csv("a.csv", index=index, on_error="skip", max_errors="25%"))
    assert (
        column(fl.csv("a.csv", index=index, on_error="skip", max_errors="35%"), "a") == ["x"] * 700
    )


def state_after(data, count):
    with fl.Loader(data) as loader:
        for _ in zip(range(count), loader, strict=False):
            pass
        return loader.state_dict()


def rest_of(data, state):
    with fl.Loader(data) as loader:
        loader.load_state_dict(state)
        return list(loader)


@pytest.mark.parametrize(
    "hold", [lambda data: data.shuffle(1000), lambda data: data.bucket([9], size=70, column="text")]
)
def test_a_line_that_goes_from_among_the_rows_in_a_buffer(hold):
    state = state_after(hold(fl.text(text("a.txt", LINES))), 20)
    assert rest_of(hold(fl.text("a.txt")), state)
    with pytest.raises(fl.Error, match="has changed"):
        rest_of(hold(fl.text(text("a.txt", LINES[1:]))), state)


def test_an_indexed_file_that_is_written_in_another_order():
    state = state_after(fl.text(text("a.txt", LINES), index=True), 500)
    assert len(rest_of(fl.text(text("a.txt", ["mended", *LINES[1:]]), index=True), state)) == 2500
    with pytest.raises(fl.Error, match="has changed"):
        rest_of(fl.text(text("a.txt", LINES[::-1]), index=True), state)
    fl.range(1000).save("a.feed")
    state = state_after(fl.records("a.feed"), 500)
    fl.range(1000, shuffle=True).save("a.feed")
    with pytest.raises(fl.Error, match="has changed"):
        rest_of(fl.records("a.feed"), state)


def test_the_home_folder_in_any_path(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    text("a.txt", LINES)
    fl.text("~/a.txt").save("~/a.feed")
    write("specs/a.yaml", "pipeline: [records: ~/a.feed]")
    assert [row["text"] for row in fl.load("~/specs/a.yaml")] == LINES
