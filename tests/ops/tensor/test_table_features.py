"""From a table's columns to one vector: standardize, a flat stack, and one-hot lookups."""

import json

import feedline as fl
import numpy as np
import pytest
from feedline import ops
from helpers import column, write

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def scaled(table):
    """NumPy's result, with the mean for what is missing."""
    std = np.nanstd(table, 0)
    return np.nan_to_num((table - np.nanmean(table, 0)) / np.where(std, std, 1))


def test_standardize_takes_the_figures_of_describe(command):
    write(
        "t.csv",
        "age,time,same,town\n30,1700000001,5,a\nNA,1700000002,5,b\n,1700000004,5,c\n8,nan,5,d",
    )
    write("figures.json", command("describe", "t.csv", "--json").stdout)
    table = np.array([[30, 1, 5], [np.nan, 2, 5], [np.nan, 4, 5], [8, np.nan, 5]])
    step = ops.standardize(["age", "time", "same"], figures="figures.json")
    assert np.array(column(fl.csv("t.csv").map(step), "features")) == pytest.approx(scaled(table))
    assert column(fl.csv("t.csv").batch(4).map(step), "features")[0] == pytest.approx(scaled(table))
    for name, problem in ("town", "needs lookup"), ("agee", "no figures"):
        with pytest.raises(fl.Error, match=f"column '{name}'.*{problem}"):
            ops.standardize([name], figures="figures.json")


def test_standardize_scales_along_the_last_axis():
    table = np.random.default_rng(0).normal(5, 3, (20, 3))
    table[::4, 1] = np.nan
    data = fl.arrays({"features": table})
    figures = data.describe()
    write("figures.json", json.dumps(figures))
    listed = {name: figures["columns"]["features"]["features"][name] for name in ("mean", "std")}
    for step in ops.standardize(**listed), ops.standardize(figures="figures.json"):
        (batch,) = column(data.map(step).batch(20), "features")
        assert batch.dtype == np.float32 and batch == pytest.approx(scaled(table))
    first = column(data.map(ops.standardize(mean=1, std=2, fill=-9)), "features")[0]
    assert first == pytest.approx(np.nan_to_num((table[0] - 1) / 2, nan=-9))


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (["old"], {"mean": 0, "std": 1}, "column 'features'.*old"),
        ([np.inf], {"mean": 0, "std": 1}, "cannot be scaled"),
        ([[1.0, 2.0]], {"mean": [0, 0, 0], "std": 1}, "2 features.*figures of 3"),
        ([1.0], {"mean": [0, 0, 0], "std": [1, 1]}, "mean has 3"),
        ([1.0], {"mean": 0}, "give either"),
        ([1.0], {"columns": ["slip"], "mean": 0, "std": 1}, "slip"),
    ],
)
def test_standardize_refuses(values, options, message):
    with pytest.raises(fl.Error, match=message):
        column(fl.arrays({"features": values}).map(ops.standardize(**options)), "features")


def test_a_flat_stack_joins_numbers_and_vectors():
    parts = {"a": np.arange(4), "b": np.arange(12.0).reshape(4, 3), "c": np.eye(4, 2, dtype=bool)}
    data, step = fl.arrays(parts), ops.stack(list(parts), flat=True)
    expected = np.column_stack(list(parts.values()))
    assert (column(data.map(step).batch(4), "features")[0] == expected).all()
    assert (column(data.batch(4).map(step), "features")[0] == expected).all()
    with pytest.raises(fl.Error, match="flat: true"):
        column(data.map(ops.stack(list(parts))), "features")
    with pytest.raises(fl.Error, match="a number or a vector"):
        column(fl.arrays({"a": np.ones((1, 2, 2))}).map(ops.stack(["a"], flat=True)), "features")


@pytest.mark.parametrize(
    "texts", [["b", "", "b", "", "", " "], ["\ufeffa", "\ufeffa", "", "a"], [""]]
)
def test_a_vocabulary_covers_what_it_was_counted_from(texts):
    data = fl.arrays({"text": texts})
    data.save_vocabulary("v.txt")
    entries = sorted(set(texts), key=lambda text: (-texts.count(text), text or "<empty>"))
    ids = [entries.index(text) for text in texts]
    assert column(data.map(ops.lookup(path="v.txt")), "text") == ids
    vectors = column(data.map(ops.lookup(path="v.txt", one_hot=True)), "text")
    assert (np.array(vectors) == np.eye(len(entries))[ids]).all()
