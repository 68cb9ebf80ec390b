"""`describe`, against NumPy and collections.Counter."""

import collections
import json

import feedline as fl
import numpy as np
import pytest
from helpers import write

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def assert_moments(figures, array, axis=None):
    for name in "mean", "std", "min", "max":
        expected = getattr(np, f"nan{name}")(array.astype("f8"), axis)
        np.testing.assert_allclose(figures[name], expected, rtol=1e-9)


def commonest(figures):
    return [(item["value"], item["count"]) for item in figures["commonest"]]


def test_numbers_and_features_are_numpys_in_rows_and_in_batches():
    draw = np.random.default_rng(0)
    arrays = {
        "time": 1.7e12 + draw.normal(size=500),
        "x": (draw.normal(size=(500, 5)) * [1, 10, 100, 0, 1]).astype("f4"),
        "hwc": draw.integers(0, 256, (500, 6, 7, 3), "u1"),
        "chw": draw.normal(size=(500, 3, 6, 7)).astype("f2"),
    }
    arrays["time"][::50] = arrays["x"][::10, 1] = np.nan
    found = fl.arrays(arrays).describe()
    assert found == fl.arrays(arrays).batch(64).describe()
    columns = found["columns"]
    assert (found["rows"], columns["time"]["count"], columns["time"]["missing"]) == (500, 490, 10)
    assert columns["time"]["std"] == pytest.approx(np.nanstd(arrays["time"] - 1.7e12), rel=1e-9)
    for name, axes in {"x": 0, "hwc": (0, 1, 2), "chw": (0, 2, 3)}.items():
        assert columns[name]["shape"] == list(arrays[name].shape[1:])
        assert_moments(columns[name], arrays[name])
        assert_moments(columns[name]["features"], arrays[name], axes)
    assert columns["x"]["features"]["missing"] == [0, 50, 0, 0, 0]


def test_extreme_numbers_stay_exact_and_valid():
    columns = fl.arrays(
        {
            "id": np.array([2**62 + 1, 2**62 + 3, 2**62 + 3]),
            "large": np.array([0, 1, 2**64 - 1], "u8"),
            "odd": np.array([np.inf, 2.5, np.nan]),
            "none": np.full(3, np.nan),
            "flag": np.array([True, False, True]),
        }
    ).describe()["columns"]
    assert (columns["id"]["min"], columns["id"]["max"]) == (2**62 + 1, 2**62 + 3)
    assert commonest(columns["id"]) == [(2**62 + 3, 2), (2**62 + 1, 1)]
    assert columns["large"]["max"] == 2.0**64
    assert [columns["odd"][key] for key in ("mean", "infinite", "missing")] == [2.5, 1, 1]
    assert (columns["none"]["count"], columns["none"]["mean"]) == (0, None)
    assert json.dumps(commonest(columns["flag"])) == "[[true, 2], [false, 1]]"


def test_text_that_is_all_numbers_has_their_figures():
    write("a.csv", "age,country,price\n30,NA,1.5\nNA,DE,\n40,NA,2\n")
    age, country, price = fl.csv("a.csv").describe()["columns"].values()
    assert [age[key] for key in ("type", "count", "missing", "distinct")] == ["text", 2, 1, 2]
    assert_moments(age, np.array([30, 40]))
    assert_moments(price, np.array([1.5, 2]))
    assert (country["missing"], commonest(country)) == (0, [("NA", 2), ("DE", 1)])
    assert "mean" not in country


def test_ragged_and_absent_values():
    lines = [{"ids": [1, 2, 3], "tags": ["a", "b"], "v": 2}, {"ids": [4], "v": 2.0, "t": "née"}]
    write("a.jsonl", "\n".join(map(json.dumps, [*lines, {"tags": ["b"], "v": None}])))
    columns = fl.jsonl("a.jsonl").describe()["columns"]
    assert [columns[name]["missing"] for name in ("ids", "tags", "v", "t")] == [1, 1, 1, 2]
    assert (columns["ids"]["shape"], "features" in columns["ids"]) == ([None], False)
    assert_moments(columns["ids"]["length"], np.array([3, 1]))
    assert commonest(columns["tags"]) == [("b", 2), ("a", 1)]
    assert commonest(columns["v"]) == [(2, 2)]
    assert columns["t"]["length"]["max"] == 3


def test_long_texts_are_told_apart_by_all_of_their_text():
    texts = ["é" * 300 + end for end in "aab"]
    found = fl.arrays({"text": texts}).describe()["columns"]["text"]
    assert commonest(found) == [("é" * 100, 2), ("é" * 100, 1)]
    assert found["commonest"][0]["cut"]


def test_common_values_are_found_among_too_many_to_keep():
    values = np.random.default_rng(1).zipf(1.1, 300_000)
    values[-4000:] = -1  # one that comes only when the table has long been full
    found = fl.arrays({"x": values}).batch(4096).describe(top=20)["columns"]["x"]
    true = collections.Counter(values.tolist())
    assert found["distinct"] is None
    assert [value for value, _ in commonest(found)[:8]] == [v for v, _ in true.most_common(8)]
    assert len(found["commonest"]) == 20
    assert all(0 <= true[value] - count <= len(values) / 5000 for value, count in commonest(found))


def test_no_rows_and_no_end():
    assert fl.range(0).describe() == {"rows": 0, "columns": {}}
    with pytest.raises(fl.Error, match="never ends"):
        fl.range(3).repeat().describe()


def test_the_command_gives_the_same_figures(command):
    write("a.csv", "x,word\n1,\x1b[2J\n3,\x1b[2J\n")
    assert command.json("describe", "a.csv", "--top", 1) == fl.csv("a.csv").describe(top=1)
    page = command("describe", "a.csv").stdout
    assert "mean 2, std 1, min 1, max 3" in page
    assert r'"\x1b[2J" (2)' in page
    write("a.yaml", "{rank: 0, world_size: 2, pipeline: [range: 4]}")
    assert "shard: none" in command("describe", "a.yaml", status=2).stderr
