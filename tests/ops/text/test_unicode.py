"""Letters that are new in Unicode, and runs of letters that are long."""

import json
import unicodedata

import feedline as fl
import pytest
from feedline import ops
from helpers import column, write

# From Unicode 10 to 14, which both Python and utf8proc know.
LATE = "\u32ff \U0001fbf5 \U00011938 \U00011935\U00011930 a\u1ac0\u0334 \U00010781 a\u1df9\u0301"


def normalized(text, **options):
    return column(fl.arrays({"text": [text]}).map(ops.normalize_text(**options)), "text")[0]


@pytest.mark.parametrize("form", ["nfc", "nfd", "nfkc", "nfkd"])
def test_normal_forms_cover_late_characters(form):
    assert normalized(LATE, form=form) == unicodedata.normalize(form.upper(), LATE) != LATE


def test_late_accents_punctuation_and_controls_are_stripped():
    options = {"strip_accents": True, "strip_punctuation": True, "strip_controls": True}
    assert normalized("a\u1ac0\u2e4fb\U00013430", **options) == "a b"


def test_split_pattern_over_a_long_run_of_letters(tmp_path):
    pattern = {"Regex": r"(?:\p{L}\p{M}*)+"}
    tokenizer = {
        "pre_tokenizer": {"type": "Split", "pattern": pattern, "behavior": "Isolated"},
        "model": {
            "type": "WordPiece",
            "vocab": {"[UNK]": 0, "!": 1},
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
        },
    }
    step = ops.tokenize(write(tmp_path / "t.json", json.dumps(tokenizer)))
    (ids,) = column(fl.arrays({"text": ["é" * 300_000 + "!"]}).map(step), "input_ids")
    assert ids.tolist() == [0, 1]
