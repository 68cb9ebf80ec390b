"""Batches of sequences: a budget of tokens, padding on the left, and tokens named by their text."""

import feedline as fl
import numpy as np
import pytest
from feedline import ops
from helpers import column, rows

TEXTS = ["the cat", "sat", "the cat sat on the mat", ""]


def numbered(lengths):
    return fl.sequence([{"input_ids": np.ones(n, int), "n": i} for i, n in enumerate(lengths)])


def texts():
    return fl.sequence([{"text": text} for text in TEXTS])


@pytest.fixture(scope="module")
def gpt2(shared_data):
    return ops.tokenize(shared_data / "tokenizers/gpt2")


@pytest.fixture(scope="module")
def bert(shared_data):
    return ops.tokenize(shared_data / "tokenizers/bert-base-uncased")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [[0, 2, 3, 4], [1, 6], [5, 8], [7]]),
        ({"drop_last": True}, [[0, 2, 3, 4], [1, 6]]),
        ({"size": 3}, [[0, 2, 3], [1, 6], [4, 5, 8], [7]]),
        ({"pad_multiple": 4}, [[0, 2, 3], [1], [6], [4, 5, 8], [7]]),
    ],
)
def test_a_batch_ends_before_the_row_that_would_exceed_max_tokens(options, expected):
    data = numbered([3, 6, 1, 2, 0, 1, 5, 5, 3]).bucket([4], max_tokens=12, pad=0, **options)
    assert [numbers.tolist() for numbers in column(data, "n")] == expected


def test_max_tokens_keeps_every_row_and_resumes_anywhere():
    lengths = np.random.default_rng(0).integers(0, 60, 200)
    data = numbered(lengths).bucket([8, 16, 32], max_tokens=128, pad=0)
    with fl.Loader(data) as loader:
        batches, states = zip(*((batch, loader.state_dict()) for batch in loader), strict=True)
    assert sorted(np.concatenate([batch["n"] for batch in batches])) == list(range(200))
    assert max(batch["input_ids"].size for batch in batches) <= 128
    for done, state in enumerate(states[:-1], 1):
        with fl.Loader(data) as loader:
            loader.load_state_dict(state)
            np.testing.assert_equal(list(loader), list(batches[done:]))


def test_what_bucket_refuses():
    with pytest.raises(fl.Error, match="'size', or else 'max_tokens'"):
        numbered([1]).bucket([4])
    with pytest.raises(fl.Error, match="it takes 9 tokens, and max_tokens is 8"):
        rows(numbered([1, 9]).bucket([4], max_tokens=8, pad=0))


@pytest.mark.parametrize("multiple", [1, 4])
def test_padding_on_the_left_equals_transformers(shared_data, multiple):
    folder = shared_data / "tokenizers/gpt2"
    theirs = pytest.importorskip("transformers").PreTrainedTokenizerFast(
        tokenizer_file=str(folder / "tokenizer.json"), pad_token="<|endoftext|>"
    )
    expected = theirs(TEXTS, padding=True, padding_side="left", pad_to_multiple_of=multiple)
    data = texts().map(ops.tokenize(folder, attention_mask=True, labels=True))
    options = {"pad": "<|endoftext|>", "pad_side": "left", "pad_multiple": multiple}
    for (batch,) in rows(data.batch(4, **options)), rows(data.bucket([9], size=4, **options)):
        assert batch["input_ids"].tolist() == expected["input_ids"]
        assert batch["attention_mask"].tolist() == expected["attention_mask"]
        assert (
            batch["labels"] == np.where(batch["attention_mask"], batch["input_ids"], -100)
        ).all()
        assert batch["input_ids_start"].tolist() == [
            it.count(0) for it in expected["attention_mask"]
        ]
        assert "input_ids_length" not in batch


def test_only_the_first_axis_is_padded_on_the_left():
    data = fl.sequence([{"x": np.array(it)} for it in ([[1], [2]], [[3, 4]])])
    (padded,) = column(data.batch(2, pad=0, pad_side="left"), "x")
    assert padded.tolist() == [[[1, 0], [2, 0]], [[0, 0], [3, 4]]]
    with pytest.raises(fl.Error, match="pad_side needs pad"):
        data.batch(2, pad_side="left")
    with pytest.raises(fl.Error, match="sequences of one or two axes"):
        rows(fl.sequence([{"x": np.ones((2, 2, 3))}]).batch(1, pad=0, pad_side="left"))


@pytest.mark.parametrize(("token", "id"), [("<|endoftext|>", 50256), ("\n", 198), (" the", 262)])
def test_a_tokens_text_stands_for_its_id(gpt2, token, id):
    data = texts().map(gpt2).filter(lambda row: True)
    for step in (
        lambda it: data.batch(4, pad=it),
        lambda it: data.bucket([9], size=4, pad={"input_ids": it}),
        lambda it: data.pack_examples(16, pad=it),
        lambda it: data.pack_sequences(4, separator=it),
    ):
        with fl.Loader(step(token)) as named, fl.Loader(step(id)) as counted:
            first = next(iter(named))
            assert id in first["input_ids"]
            np.testing.assert_equal(first, next(iter(counted)))
            assert named.state_dict() == counted.state_dict()


def test_a_vocabulary_of_words_has_tokens_too():
    words = ops.lookup(["a", "b", "<pad>"], words=True, output="ids")
    data = fl.sequence([{"text": "a b", "kind": "x"}, {"text": "b", "kind": "x"}])
    data = data.map(words, ops.lookup(["x"], column="kind")).batch(2, pad="<pad>")
    assert column(data, "ids")[0].tolist() == [[0, 1], [1, 2]]


def test_tokens_that_are_refused(gpt2, bert):
    for data, token, complaint in [
        (texts(), "<pad>", "no step before this one has a tokenizer"),
        (texts().map(gpt2), "<pad>", r"not one token .* is <\|endoftext\|>"),
        (texts().map(bert), "\N{SNOWMAN}", "not one token"),  # it would be [UNK]
        (texts().map(bert), True, "the id or token to fill with"),
        (texts().map(bert), "longest", "the id or token to fill with"),
        (texts().map(gpt2).concat(texts().map(bert)), "!", "is 0 to one tokenizer .* 999 to"),
        (texts().map(gpt2).concat(texts().map(bert)), "[PAD]", "not one token"),
    ]:
        with pytest.raises(fl.Error, match=complaint):
            data.batch(2, pad=token)
    for separator in True, False:
        with pytest.raises(fl.Error, match="separator: give an id or a token"):
            texts().map(gpt2).pack_sequences(4, separator=separator)
    for separator in -1, 1.5:
        with pytest.raises(fl.Error, match="separator: an id is a whole number from 0"):
            texts().map(gpt2).pack_sequences(4, separator=separator)
