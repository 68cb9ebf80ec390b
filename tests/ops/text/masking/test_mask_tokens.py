"""`mask_tokens` against the collator of `transformers`. The draws differ, so rates are compared,
and which tokens are always chosen together."""

import itertools
import json
import re
import runpy
import sys

import numpy as np
import pytest

fl = pytest.importorskip("feedline")

from helpers import rows  # noqa: E402

MASK = 103


@pytest.fixture(scope="module")
def transformers():
    return pytest.importorskip("transformers")


@pytest.fixture(scope="module")
def bert(shared_data):
    return shared_data / "tokenizers/bert-base-uncased"


@pytest.fixture(scope="module")
def questions(shared_data):
    lines = (shared_data / "text/gsm8k/test.jsonl").read_text().splitlines()
    return [json.loads(line)["question"] for line in lines]


def masked(folder, texts, tokenizing=None, seed=0, **options):
    data = fl.sequence([{"text": text} for text in texts])
    steps = fl.ops.tokenize(folder, **tokenizing or {}), fl.ops.mask_tokens(folder, **options)
    return rows(data.map(*steps), seed=seed)


def theirs(transformers, folder):
    names = {"cls": "[CLS]", "sep": "[SEP]", "pad": "[PAD]", "mask": "[MASK]", "unk": "[UNK]"}
    return transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(folder / "tokenizer.json"),
        **{f"{name}_token": token for name, token in names.items()},
    )


def fates(ids, labels, original):
    """The shares of all tokens that are masked, replaced, and chosen but kept."""
    chosen = labels != -100
    assert (labels[chosen] == original[chosen]).all()
    assert (ids[~chosen] == original[~chosen]).all()
    hidden, kept = chosen & (ids == MASK), chosen & (ids == original)
    return [np.mean(it) for it in (hidden, chosen & ~hidden & ~kept, kept)]


@pytest.mark.parametrize("shares", [(0.15, 0.8, 0.1), (0.4, 0.5, 0.4), (1, 1, 0), (0, 0.8, 0.1)])
def test_the_rates_are_those_of_transformers(transformers, bert, questions, shares):
    tokenizer, texts = theirs(transformers, bert), [*questions, "[PAD] \N{SNOWMAN} [MASK]", ""]
    original = np.concatenate(tokenizer(texts)["input_ids"])
    names = "mlm_probability", "mask_replace_prob", "random_replace_prob"
    collator = transformers.DataCollatorForLanguageModeling(
        tokenizer, **dict(zip(names, shares, strict=True)), return_tensors="np", seed=1
    )
    expected = collator([original])
    ours = masked(
        bert, texts, **dict(zip(("probability", "masked", "replaced"), shares, strict=True))
    )
    ids, labels = (np.concatenate([row[name] for row in ours]) for name in ("input_ids", "labels"))
    for own, other in zip(
        fates(ids, labels, original),
        fates(expected["input_ids"][0], expected["labels"][0], original),
        strict=True,
    ):
        assert own == pytest.approx(other, abs=4 * np.sqrt(2 * other * (1 - other) / len(ids)))
    assert (labels[np.isin(original, tokenizer.all_special_ids)] == -100).all()
    assert not np.isin(ids[ids != original], [0, 100, 101, 102]).any()


def groups(labels):
    """For each token, the first that was chosen in just the same draws; -1 if it never was."""
    draws = [tuple(column) for column in np.transpose(labels) != -100]
    return [draws.index(column) if any(column) else -1 for column in draws]


def test_whole_words_are_those_of_transformers(transformers, bert):
    text = "Unaffable tokenizers overgeneralize [SEP] antidisestablishmentarianism naïvely"
    tokenizer = theirs(transformers, bert)
    collator = transformers.DataCollatorForLanguageModeling(
        tokenizer,
        whole_word_mask=True,
        mlm_probability=0.5,
        mask_replace_prob=1,
        random_replace_prob=0,
        return_tensors="np",
        seed=1,
    )
    expected = groups(collator([tokenizer(text, return_offsets_mapping=True)] * 60)["labels"])
    assert len(set(expected)) == 6 < len(expected) / 2
    ours = masked(bert, [text] * 60, probability=0.5, whole_words=True)
    assert groups([row["labels"] for row in ours]) == expected


def test_a_word_is_chosen_with_the_probability(bert, questions):
    labels = np.concatenate([row["labels"] for row in masked(bert, questions, whole_words=True)])
    assert np.sum(labels != -100) / (len(labels) - 2 * len(questions)) == pytest.approx(0.15, 0.04)


def test_words_that_begin_with_a_space(shared_data, root):
    tokenizers = pytest.importorskip("tokenizers")
    text = "the unaffable tokenizers sat"
    for file, more in (
        (shared_data / "tokenizers/gpt2/tokenizer.json", "\novergeneralize"),
        (root / "tests/fuzz/seeds/tokenizer/unigram.json", ""),
    ):
        encoded = tokenizers.Tokenizer.from_file(str(file)).encode(
            text + more, add_special_tokens=False
        )
        options = {"probability": 0.5, "whole_words": True, "mask_token": 0}
        ours = masked(file, [text + more] * 60, {"special_tokens": False}, **options)
        found = groups([row["labels"] for row in ours])
        assert len(set(found)) < len(found)
        assert found == [encoded.word_ids.index(word) for word in encoded.word_ids]


def test_a_row_may_say_what_is_special_and_what_is_a_word(bert):
    row = {
        "input_ids": np.arange(2000, 2006, dtype="int32"),
        "word_ids": [0, 0, 1, 1, 1, 2],
        "special_tokens_mask": [0, 0, 0, 0, 0, 1],
    }
    mask = fl.ops.mask_tokens(bert, probability=0.5, whole_words=True)
    made = rows(fl.sequence([row] * 60).map(mask))
    assert groups([row["labels"] for row in made]) == [0, 0, 2, 2, 2, -1]
    assert made[0]["input_ids"].dtype == "int32"


def test_the_draws_follow_the_seed(bert, questions):
    first, again, other = (masked(bert, questions[:9], seed=seed) for seed in (1, 1, 2))
    np.testing.assert_equal(first, again)
    assert [it["labels"].tolist() for it in first] != [it["labels"].tolist() for it in other]


def test_what_is_refused(bert, shared_data):
    with pytest.raises(fl.Error, match="mask_token: it is needed"):
        fl.ops.mask_tokens(shared_data / "tokenizers/gpt2")
    with pytest.raises(fl.Error, match="more than 1"):
        fl.ops.mask_tokens(bert, replaced=0.3)
    mask = fl.ops.mask_tokens(bert)
    for data, complaint in [
        (fl.sequence([{"input_ids": [30522]}]), "the tokenizer's end at 30521"),
        (fl.sequence([{"input_ids": np.ones(2, "uint8")}]), "cannot hold the id"),
        (fl.sequence([{"input_ids": [5], "labels": [5]}]), "would replace"),
        (fl.sequence([{"input_ids": [5]}]).batch(1), "before batch"),
    ]:
        with pytest.raises(fl.Error, match=complaint):
            rows(data.map(mask))


def test_the_example_learns(torch, transformers, bert, root, tmp_path, monkeypatch, capsys):
    torch.manual_seed(0)
    (tmp_path / "lines.txt").write_text("The cat sat on the mat.\nThe dog sat on the cat.\n\n" * 20)
    words = [tmp_path / "lines.txt", tmp_path / "model", "--tokenizer", bert, "--steps", 8]
    words += ["--width", 16, "--layers", 1, "--tokens", 128, "--rate", 0.03]
    monkeypatch.setattr(sys, "argv", ["example", *map(str, words)])
    runpy.run_path(str(root / "examples/python/masked_lm.py"), run_name="__main__")
    losses = list(map(float, re.findall(r"loss (\S+)", capsys.readouterr().out)))
    assert len(losses) == 8
    assert losses[-1] < 0.8 * losses[0]
    assert (tmp_path / "model/config.json").exists()


def test_windows_of_a_stride_keep_their_own_draws_on_any_ranks_and_after_a_resume(root):
    tokenizer = root / "tests/fuzz/seeds/tokenizer/wordpiece.json"
    data = fl.arrays({"text": ["a " * 41] * 4, "n": np.arange(4)}, shuffle=True)
    data = data.map(fl.ops.tokenize(tokenizer, max_length=11, stride=1, special_tokens=False))
    data = data.map(fl.ops.mask_tokens(tokenizer, probability=0.5, mask_token=0))

    def seen(windows):
        return [(int(row["n"]), *row["labels"].tolist()) for row in windows]

    whole = seen(rows(data))
    assert len(whole) == 4 * 4
    assert len(set(whole)) > 12  # the windows of a row have the same ids
    shares = [rows(data, rank=rank, world_size=3, remainder="keep") for rank in range(3)]
    assert sorted(seen(row for share in shares for row in share)) == sorted(whole)
    with fl.Loader(data) as old, fl.Loader(data) as new:
        before = seen(itertools.islice(old, 6))
        new.load_state_dict(old.state_dict())
        assert before + seen(new) == whole
