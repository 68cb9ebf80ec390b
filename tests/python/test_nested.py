"""None, dicts and uneven lists, in and out of Python functions."""

import datetime
import json

import feedline as fl
import numpy as np
import pytest
from feedline import ops
from helpers import column, rows, write

pytestmark = pytest.mark.usefixtures("in_empty_folder")

CHAT = [{"role": "user", "content": 'é"\n', "score": None}, {"role": "tool", "calls": [{"n": 1.5}]}]
VALUES = [CHAT, {"a": {"b": [1, 2**70]}}, {}, [[1], [2, 3]], [1, None], [1, "a"], [["a"], ["b"]]]


def same(row):
    return row


def plain(value):
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def detection(index):
    target = {"boxes": np.full((2, 4), index, "f4"), "id": index, "raw": b"\xff", "more": {"a": 1}}
    return np.zeros((2, 2, 3), "u1"), target, [np.ones(3), np.ones(1)]


DETECTIONS = fl.sequence([detection(i) for i in range(4)], names=("image", "target", "crops"))


@pytest.mark.parametrize("value", VALUES, ids=range(len(VALUES)))
def test_a_value_arrives_as_it_was_given(value):
    data = fl.generator([{"v": value}] * 2).map(same).filter(lambda row: row["v"] == value)
    data = data.flat_map(lambda row: [row])
    assert column(data, "v") == [value] * 2
    assert column(data.batch(2), "v") == [[value] * 2]
    data.batch(2).map(same).save("a.feed")
    assert column(fl.records("a.feed"), "v") == [value] * 2


def test_none_is_an_absent_column():
    data = fl.sequence([{"a": 1, "b": None}, {"a": 2, "b": 3}])
    assert rows(data) == [{"a": 1}, {"a": 2, "b": 3}]
    assert rows(data.map(lambda row: {**row, "a": None})) == [{}, {"b": 3}]
    with pytest.raises(fl.Error, match="column 'b'"):
        rows(data.batch(2))


def test_an_empty_list_batches_with_lists_of_dicts():
    lists = [[], CHAT, []]
    assert column(fl.sequence([{"v": it} for it in lists]).map(same).batch(3), "v") == [lists]


def test_a_dict_never_turns_into_text():
    with pytest.raises(fl.Error, match="in only some of the batch's rows"):
        rows(fl.sequence([{"v": {"a": 1}}, {"v": "{}"}]).batch(2))


def test_the_json_of_a_file_stays_text():
    data = fl.jsonl(write("a.jsonl", json.dumps({"v": CHAT})))
    data.map(same).save("a.feed")
    for each in data, data.map(same), fl.records("a.feed"):
        assert column(each, "v") == [json.dumps(CHAT)]


def test_dicts_of_arrays_and_lists_of_crops_keep_their_form():
    expected = plain(
        [dict(zip(("image", "target", "crops"), detection(i), strict=True)) for i in range(4)]
    )
    DETECTIONS.save("a.feed")
    for data in DETECTIONS.map(same), fl.records("a.feed"):
        with fl.Loader(data.cache().shuffle(1)) as loader:
            assert plain(list(loader)) == plain(list(loader)) == expected
    (batch,) = rows(DETECTIONS.batch(4).map(same))
    assert batch["target"]["boxes"].shape == (4, 2, 4)
    assert batch["target"]["more"] == [{"a": 1}] * 4
    assert [crop.shape for crop in batch["crops"]] == [(4, 3), (4, 1)]


def test_transforms_and_columns_reach_members():
    data = DETECTIONS.map(ops.scale(2, column="target.boxes"))
    assert [row["target"]["boxes"].max() for row in rows(data)] == [0, 2, 4, 6]
    ((target, ids),) = rows(data.batch(4), columns=("target", "target.id"))
    assert target["id"].tolist() == ids.tolist() == [0, 1, 2, 3]
    fewer = data.map(lambda row: {"target": {"id": np.ones(1)}, "crops": 1, "a.b": 2})
    assert plain(rows(fewer)[0]) == {"target": {"id": [1]}, "crops": 1, "a.b": 2}


def test_members_become_tensors(torch):
    items = [(torch.ones(2), {"masks": (torch.ones(1), None, torch.ones(2, 2))})] * 3
    (batch,) = rows(fl.sequence(items, names=("x", "y")).batch(3), tensors="torch")
    small, nothing, large = batch["y"]["masks"]
    assert torch.equal(small, torch.ones(3, 1)) and torch.equal(large, torch.ones(3, 2, 2))
    assert nothing == [None] * 3


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ({"v": {1: "a"}}, "must be str"),
        ({"v": {"a.b": b""}}, "no dot"),
        ({"v": {"0": b""}}, "come back as a list"),
        ({"v": {"a": b""}, "v.a": 1}, "name of another column"),
        ({"v": [{"a": object()}]}, "cannot hold object"),
    ],
    ids=range(5),
)
def test_what_would_not_come_back_is_a_bad_row(row, words):
    with pytest.raises(fl.Error, match="column 'v'.*" + words) as caught:
        rows(fl.sequence([row]))
    assert caught.value.status == "FEED_ERR_BAD_ROW"


def test_a_hugging_face_dataset_works_as_it_is(monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    datasets, pillow = pytest.importorskip("datasets"), pytest.importorskip("PIL.Image")
    table = datasets.Dataset.from_dict(
        {
            "text": ["a", None],
            "label": [1, 0],
            "meta": [{"id": 1, "tags": ["x"]}, {"id": None, "tags": []}],
            "messages": [[{"role": "user", "content": "hi"}], []],
            "day": [datetime.date(2020, 1, 2)] * 2,
            "image": [pillow.new("RGB", (3, 2), (i, 0, 0)) for i in range(2)],
        }
    ).cast_column("label", datasets.ClassLabel(names=["no", "yes"]))
    assert column(fl.sequence(table).filter(lambda row: "text" in row), "text") == ["a"]
    (batch,) = rows(fl.sequence(table).map(lambda row: {**row, "text": None}).batch(2))
    assert batch.pop("image")[:, 1, 2, 0].tolist() == [0, 1]
    assert batch.pop("day") == ["2020-01-02"] * 2
    assert plain(batch) == {name: list(table[name]) for name in ("label", "meta", "messages")}
