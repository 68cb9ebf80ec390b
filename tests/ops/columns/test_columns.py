"""Columns that some rows lack, that must not be replaced, that have a role, or that are many."""

import json

import feedline as fl
import pytest
from feedline import ops
from helpers import rows, write

pytestmark = pytest.mark.usefixtures("in_empty_folder")


def jsonl(records, **options):
    with open("a.jsonl", "w") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
    return fl.jsonl("a.jsonl", **options)


def texts(data, **options):
    return [row["text"] for row in rows(data, **options)]


# Null and absent values

GAPS = [{"text": "a"}, {"text": None}, {"text": "b"}, {"title": "c"}, {"text": "d"}]


def test_null_text_is_a_bad_row_and_not_the_end():
    data = jsonl(GAPS).map(ops.normalize_text())
    assert texts(data, on_error="skip") == list("abd")
    assert texts(data, on_error="replace") == list("abbdd")
    with pytest.raises(fl.Error, match=r"line 2.*no column 'text'") as caught:
        rows(data)
    assert caught.value.status == "FEED_ERR_BAD_ROW"
    with pytest.raises(fl.Error, match="max_errors is 1"):
        rows(jsonl(GAPS).map(ops.normalize_text(), on_error="skip", max_errors=1))


def test_filter_skips_a_row_that_lacks_its_column():
    assert texts(jsonl(GAPS).filter(column="text", not_equals="b"), on_error="skip") == list("ad")


@pytest.mark.parametrize("mode", ["skip", "replace"])
@pytest.mark.parametrize("index", [False, True])
def test_epoch_whose_rows_all_lack_a_column_fails(mode, index):
    data = jsonl(GAPS, index=index).map(ops.normalize_text(column="txet"), on_error=mode)
    with pytest.raises(fl.Error, match="no column 'txet'") as caught:
        rows(data)
    assert caught.value.status == "FEED_ERR_DATA"


@pytest.mark.parametrize("workers", [1, 4])
@pytest.mark.parametrize("mode", ["skip", "replace"])
def test_column_that_the_first_10000_rows_lack_ends_the_run(mode, workers):
    def after(first):
        data = jsonl([*first, {"text": "z"}])
        return texts(data.map(ops.normalize_text(), on_error=mode, workers=workers))

    assert after([{}] * 9_999)[-1] == "z"
    with pytest.raises(fl.Error, match=r"first 10000 rows.*line 10000.*no column 'text'"):
        after([{}] * 10_000)


def test_one_good_row_shows_that_the_column_is_there():
    data = jsonl([{"text": "a"}, *[{}] * 12_000, {"text": "z"}]).map(ops.normalize_text())
    assert texts(data, on_error="skip") == ["a", "z"]


def test_other_bad_rows_at_the_start_do_not_end_the_run():
    data = jsonl([*[{"text": "x"}] * 10_001, {"text": "7"}]).map(ops.cast("int64", column="text"))
    assert texts(data, on_error="skip") == [7]


@pytest.mark.parametrize(
    "step",
    [
        lambda data: data.select("ids"),
        lambda data: data.rename({"ids": "other"}),
        lambda data: data.batch(3),
        lambda data: data.batch(1, pad={"ids": 0}),
        lambda data: data.bucket([4], size=1, column="ids"),
        lambda data: data.pack_sequences(1, column="ids"),
    ],
)
def test_operator_names_a_remedy_that_works(step):
    data = jsonl([{"ids": [1]}, {"ids": None}, {"ids": [2]}])
    with pytest.raises(fl.Error, match=r"line 2.*'ids'.*filter: \{column: ids, on_error: skip\}"):
        rows(step(data), on_error="skip")
    mended = rows(step(data.filter(column="ids", on_error="skip")))
    assert [id for row in mended for id in next(iter(row.values())).flat] == [1, 2]


def test_filter_is_named_once_in_its_error():
    with pytest.raises(fl.Error, match=r"^filter: row 0 \(range\[0\]\): test: there is no column"):
        rows(fl.range(3).filter(column="absent", min=1))


# Roles


def tokenize(**options):
    model = {"type": "WordPiece", "vocab": {"[UNK]": 0, "a": 5}, "unk_token": "[UNK]"}
    model |= {"continuing_subword_prefix": "##", "max_input_chars_per_word": 9}
    file = {"pre_tokenizer": {"type": "Whitespace"}, "model": model}
    return ops.tokenize(write("tokenizer.json", json.dumps(file)), **options)


def first_of_batch(data, **options):
    (batch,) = rows(data.batch(2, **options))
    return {
        name: value[0].tolist() for name, value in batch.items() if getattr(value, "ndim", 0) > 1
    }


def test_columns_are_padded_by_role_whatever_the_ids_are_called():
    step = tokenize(output="query", attention_mask=True, token_type_ids=True, labels=True)
    assert first_of_batch(fl.arrays({"text": ["a", "a a"]}).map(step), pad=1) == {
        "query": [5, 1],
        "attention_mask": [1, 0],
        "token_type_ids": [0, 0],
        "labels": [5, -100],
    }
    names = "tokens", "position_ids", "loss_mask", "special_tokens_mask"
    data = jsonl([dict.fromkeys(names, (7,) * n) for n in (1, 2)])
    assert list(first_of_batch(data, pad=9).values()) == [[7, 9], [7, 0], [7, 0], [7, 1]]


def test_labels_of_boxes_take_the_given_pad():
    data = jsonl([{"boxes": [[0.5] * 4] * n, "labels": [3] * n, "crowd": [0] * n} for n in (1, 2)])
    assert first_of_batch(data, pad=-1)["labels"] == [3, -1]


def test_second_tokenize_does_not_overwrite_the_first_mask():
    first, second = (tokenize(column=it, output=it, attention_mask=True) for it in "qp")
    data = fl.arrays({"q": ["a", "a a"], "p": ["a a a", "a"]}).map(first)
    with pytest.raises(fl.Error, match=r"rename: \{attention_mask: first_attention_mask\}"):
        rows(data.map(second), on_error="skip")
    batch = first_of_batch(
        data.rename({"attention_mask": "first_attention_mask"}).map(second), pad=1
    )
    assert (batch["first_attention_mask"], batch["attention_mask"]) == ([1, 0], [1, 1, 1])


def test_second_tokenize_does_not_overwrite_the_first_ids():
    data = fl.arrays({"q": ["a"], "p": ["a a"]}).map(tokenize(column="q"))
    with pytest.raises(fl.Error, match="replace the row's column 'input_ids'.*output: labels"):
        rows(data.map(tokenize(column="p", labels=True)), on_error="skip")
    (row,) = rows(data.map(tokenize(column="p", output="labels")))
    assert (len(row["input_ids"]), len(row["labels"])) == (1, 2)


def test_a_filter_says_how_to_pass_over_null():
    data = jsonl([{"text": "ab"}, {"text": None}])
    with pytest.raises(fl.Error, match="line 2.*`on_error: skip` on this filter"):
        rows(data.filter(column="text", min_length=1))
    assert texts(data.filter(column="text", min_length=1, on_error="skip")) == ["ab"]


def test_packing_keeps_a_loss_mask():
    masked = [{"input_ids": [1, 2, 3], "labels": it} for it in ([-100, -100, 3], [1, 2, -100])]
    packed = jsonl([*masked, {"input_ids": [4, 5], "labels": 1}])
    got = rows(packed.pack_sequences(6, labels=True, separator=9, drop_last=False))
    assert [row["labels"].tolist() for row in got] == [
        [-100, -100, 3, 9, -100, 2],
        [-100, -100, -100, 5, 9],
    ]
    with pytest.raises(fl.Error, match="give each id a label"):
        rows(jsonl([{"input_ids": [1, 2], "labels": [1]}]).pack_sequences(2, labels=True))
