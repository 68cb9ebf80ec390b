"""Building datasets: options, generated signatures, arrays, specs and pickling."""

import inspect
import pickle
import subprocess
import sys

import feedline as fl
import numpy as np
import pytest
from feedline import _options, ops

DTYPES = [
    *("bool", "float16", "float32", "float64"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
]


def column(data, name="index", **options):
    return [row[name] for row in fl.Loader(data, **options)]


def test_every_entry_is_a_function_with_its_options_and_their_help():
    homes = {"source": fl, "operator": fl.Dataset, "transform": ops}
    entries = [entry for entry in _options.ENTRIES.values() if entry.kind in homes]
    assert len(entries) > 20
    for entry in [*entries, _options.ENTRIES["loader", "loader"]]:
        function = fl.Loader.__init__
        if entry.kind in homes:
            function = getattr(homes[entry.kind], entry.name)
        words = "".join(function.__doc__.split())
        for option in entry.options:
            assert option.name in inspect.signature(function).parameters
            assert "".join(option.help.split()) in words


def test_a_signature_shows_defaults_as_python_values():
    parameters = inspect.signature(fl.Dataset.batch).parameters
    assert parameters["size"].default is inspect.Parameter.empty
    assert parameters["drop_last"].default is False
    assert parameters["drop_last"].kind is inspect.Parameter.KEYWORD_ONLY
    assert parameters["pad_multiple"].default == 1


def test_mypy_checks_a_users_calls(tmp_path, root):
    pytest.importorskip("mypy")
    (tmp_path / "user.py").write_text(
        "import feedline as fl\n"
        "data = fl.range(9, shuffle=True).map(fl.ops.scale(2), lambda row: row).batch(3)\n"
        "print(fl.Loader(data, seed=1, tensors='torch').stats()['stages'])\n"
        "data.batch(3, droplast=True)\n"
        "fl.Loader(data, on_error='ignore')\n"
    )
    cache = root / ".mypy_cache" / "user"
    words = [sys.executable, "-m", "mypy", "--strict", "--cache-dir", cache, "user.py"]
    lines = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True).stdout.splitlines()
    assert [line.split(":")[:2] for line in lines if ": error:" in line] == [
        ["user.py", "4"],
        ["user.py", "5"],
    ]


def test_wrong_calls_say_what_to_do():
    with pytest.raises(fl.Error, match="drop_last"):
        fl.range(3).batch(2, droplast=True)
    with pytest.raises(AttributeError, match="one_hot"):
        ops.onehot(3)
    with pytest.raises(TypeError, match="only 'size' by position"):
        fl.range(3).batch(2, True)
    with pytest.raises(TypeError, match=r"ops\.scale\(\)"):
        fl.range(3).map(ops.scale)
    with pytest.raises(TypeError, match="fl.sequence"):
        fl.Loader([1, 2, 3])
    with pytest.raises(TypeError, match="fl.Loader"):
        iter(fl.range(3))
    with pytest.raises(fl.Error, match="missing") as caught:
        fl.records("missing.feed")
    assert caught.value.status == "FEED_ERR_NOT_FOUND"
    assert pickle.loads(pickle.dumps(caught.value)).status == "FEED_ERR_NOT_FOUND"


@pytest.mark.parametrize("name", ['a | b=1, "c": {d}\\', " é ", "x=y"])
def test_text_in_an_option_stays_text(name):
    assert next(iter(fl.Loader(fl.range(1).rename({"index": name}).select(name)))) == {name: 0}


def test_options_take_numpy_values_and_iterators():
    assert column(fl.range(np.int32(9), indices=np.array([4, 1]))) == [4, 1]
    data = fl.range(9, indices=iter([7, 2]))
    assert column(pickle.loads(pickle.dumps(data))) == [7, 2]
    assert column(fl.range(1).map(ops.cast(np.int16, column="index")))[0].dtype == np.int16


def test_no_indices_are_no_rows_or_an_error_but_never_all_rows():
    try:
        assert len(fl.range(9, indices=[])) == 0
    except fl.Error as error:
        assert "indices" in str(error)


@pytest.mark.parametrize("dtype", DTYPES)
def test_arrays_keep_their_type_and_values(dtype):
    given = np.arange(24).reshape(4, 2, 3).astype(dtype)
    data = fl.arrays({"x": given, "one": given[:, 1, 2]})
    for each in (data, data.map(lambda row: row)):
        (batch,) = fl.Loader(each.batch(4))
        np.testing.assert_array_equal(batch["x"], given, strict=True)
        np.testing.assert_array_equal(batch["one"], given[:, 1, 2], strict=True)


def test_arrays_of_other_layouts_and_of_strings():
    numbers = np.arange(6, dtype=">i4").reshape(3, 2).T
    given = {"n": numbers, "s": ["é", ""], "u": np.array(["a", "bc"]), "b": [b"\0", b"\xff"]}
    (batch,) = fl.Loader(fl.arrays(given).batch(2))
    assert batch.pop("n").tolist() == [[0, 2, 4], [1, 3, 5]]
    assert batch == {"s": ["é", ""], "u": ["a", "bc"], "b": [b"\0", b"\xff"]}


@pytest.mark.parametrize(
    "values",
    [[1, "a"], ["a", b"b"], [None], [1j], "ab", np.ma.masked_equal([1, 2], 2), [2**70]],
    ids=repr,
)
def test_what_no_column_holds_is_refused(values):
    with pytest.raises(TypeError, match="column 'x'"):
        fl.arrays({"x": values})


def test_length_and_tree():
    data = fl.range(10).batch(4)
    assert len(data) == len(fl.Loader(data)) == 3
    assert repr(data).index("batch") < repr(data).index("range")
    for unknown in (data.repeat(), fl.range(3).filter(lambda row: True)):
        for each in (unknown, fl.Loader(unknown)):
            assert each
            with pytest.raises(TypeError):
                len(each)


def test_several_inputs():
    two, three = fl.range(2), fl.range(3)
    for data in (fl.concat(two, three), fl.concat([two, three]), two.concat(three)):
        assert column(data) == [0, 1, 0, 1, 2]
    pairs = fl.zip(two, two.rename({"index": "other"})).select("other", "index")
    assert list(fl.Loader(pairs, columns=("index", "other"))) == [(0, 0), (1, 1)]


def test_a_spec_loads_as_the_same_rows(tmp_path):
    data = fl.range(50, shuffle=True).filter("index", min=10).map(ops.scale(2, column="index"))
    spec = tmp_path / "spec.yaml"
    spec.write_text("seed: 5\n" + data.to_spec())
    assert [row["index"] for row in fl.load(spec)] == column(data, seed=5) != column(data)
    assert list(fl.load(spec, seed=0, columns=["index"])) == [(it,) for it in column(data)]
    assert column(pickle.loads(pickle.dumps(fl.load(spec).dataset))) == column(data)
    with pytest.raises(fl.Error, match="function|callback"):
        data.map(lambda row: row).to_spec()


def test_a_pickled_dataset_gives_the_same_rows_from_another_folder(tmp_path, monkeypatch, program):
    monkeypatch.chdir(tmp_path)
    assert fl.range(20).save("rows.feed") == ["rows.feed"]
    data = fl.mix(fl.records("rows.feed", shuffle=True), fl.arrays({"index": np.arange(5)}))
    (tmp_path / "data.pickle").write_bytes(pickle.dumps(data))
    printed = program(
        """
        import pickle, sys
        with open(sys.argv[1], "rb") as file:
            print([row["index"] for row in fl.Loader(pickle.load(file))])
        """,
        tmp_path / "data.pickle",
        cwd="/",
    )
    assert printed == str(column(data))


def test_saving_in_shards(tmp_path):
    data = fl.range(10, shuffle=True).map(lambda row: {"text": f"é{row['index']}"})
    paths = data.save(tmp_path / "rows.feed", seed=3, shard_rows=4)
    assert len(paths) == 3
    assert column(fl.records(paths), "text") == column(data, "text", seed=3)


def test_torch_is_not_imported(program):
    code = "import sys; list(fl.Loader(fl.range(2).map(dict))); print('torch' in sys.modules)"
    assert program(code) == "False"
