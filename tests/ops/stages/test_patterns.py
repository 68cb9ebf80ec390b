"""`filter`'s patterns, against Python's `re`."""

import re

import feedline as fl
import pytest
from helpers import column

TEXTS = ["", "cat", "a Cat, too", "x\ncat", "née", "٣", "aaa|b", "http://a.b", "猫"]


@pytest.mark.parametrize(
    "pattern", ["cat", "^cat$", "(?i)CAT", r"^\w+$", r"\d", "a{2,3}", r"\|b|猫", "^.$", "^$", "x*"]
)
def test_a_pattern_is_searched_for_as_python_does(pattern):
    data = fl.arrays({"text": TEXTS})
    found = [text for text in TEXTS if re.search(pattern, text)]
    assert column(data.filter("text", matches=pattern), "text") == found
    others = [text for text in TEXTS if text not in found]
    assert column(data.filter("text", not_matches=pattern), "text") == others


def test_all_tests_must_pass():
    data = fl.arrays({"text": TEXTS}).filter("text", matches="a", not_matches=":", min_length=6)
    assert column(data, "text") == ["a Cat, too"]


def test_what_cannot_be_tested_is_named():
    with pytest.raises(fl.Error, match=r"not_matches: '\(a' is no pattern: missing closing"):
        fl.range(1).filter("index", not_matches="(a")
    with pytest.raises(fl.Error, match="is int64"):
        column(fl.range(1).filter("index", matches="1"), "index")
    data = fl.arrays({"x": [b"a", b"a\xff"]})
    assert column(data.filter("x", matches="a", on_error="skip"), "x") == [b"a"]
    with pytest.raises(fl.Error, match="not UTF-8"):
        column(data.filter("x", matches="a"), "x")


def test_a_search_that_would_not_end_is_a_bad_row():
    data = fl.arrays({"text": ["a" * 60 + "!"]}).filter("text", matches=r"^(a|aa)+$")
    with pytest.raises(fl.Error, match="gave up"):
        column(data, "text")


def test_a_length_counts_characters_wherever_the_long_ones_stand():
    texts = ["a" * at + wide + "b" * (69 - at) for at in range(70) for wide in "aé猫😀"]
    data = fl.arrays({"text": [*texts, "é" * 69, "猫" * 71]})
    assert column(data.filter("text", min_length=70, max_length=70), "text") == texts
