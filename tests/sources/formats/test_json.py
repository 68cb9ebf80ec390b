"""A JSON list gives the rows that its objects give as JSON lines."""

import gzip
import itertools
import json

import feedline as fl
import pytest
from helpers import column, rows, write

pytestmark = pytest.mark.usefixtures("in_empty_folder")

ITEMS = [{"n": n, "text": 'a"]},\\' * (n % 40) + "é", "o": {"k": [{}, "}"]}} for n in range(4000)]


def numbers(text, **options):
    return column(fl.json(write("a.json", text), **options), "n")


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("indent", [None, 2])
def test_a_list_is_read_as_its_lines_are(indent, index):
    expected = [{**item, "o": '{"k":[{},"}"]}'} for item in ITEMS]
    document = {"before": ITEMS, "count": 1.5, "inner": {"é": []}, "é": ITEMS, "after": ITEMS}
    for value, options in (ITEMS, {}), (document, {"field": "é"}):
        write("a.json", "\ufeff" + json.dumps(value, indent=indent).replace("\n", "\r\n"))
        got = rows(fl.json("a.json", index=index, **options))
        assert [{**row, "o": "".join(row["o"].split())} for row in got] == expected


def test_a_block_may_end_anywhere():
    end = '","a":12,"b":"\\"\\\\","rows":[{"n":1,"t":"\\"}"} , {"n":2}],"z":null}'
    for shift in range(len(end)):
        start = '{"filler":"'.ljust((256 << 10) - shift, "x")
        assert numbers(start + end, field="rows") == [1, 2]


def test_joined_compressed_and_other_encodings():
    assert numbers(gzip.compress(b'[{"n":1}]\n') + gzip.compress(b'[] [{"n":2}]')) == [1, 2]
    assert numbers('[{"n":1}]'.encode("utf-16"), encoding="utf-16") == [1]
    assert numbers("[ ]") == []


@pytest.mark.parametrize("stop", [1, 3999])
def test_it_resumes_inside_the_list(stop):
    data = fl.json(write("a.json", json.dumps({"rows": ITEMS, "z": [{"n": -1}]})), field="rows")
    with fl.Loader(data) as first, fl.Loader(data) as second:
        seen = [row["n"] for row in itertools.islice(first, stop)]
        second.load_state_dict(first.state_dict())
        assert seen + [row["n"] for row in second] == list(range(4000))


def test_a_bad_item_costs_only_its_row():
    text = '[\n{"n":1},\n{"n":01},\n7, null, "]",\n{"n":2}\n]'
    assert numbers(text, on_error="skip") == [1, 2]
    with pytest.raises(fl.Error, match=r"a.json, line 3"):
        numbers(text)


def test_a_file_cut_anywhere_is_noticed():
    text = '{"a": 1, "rows": [{"n": 1}, {"n": 2}], "z": "}"}'
    for size in range(len(text)):
        with pytest.raises(fl.Error, match="cut short"):
            numbers(text[:size], field="rows")


@pytest.mark.parametrize("text", ['[{"n":1} {"n":2}]', '[{"n":1},]', '[{"n":1}],{"n":2}]'])
def test_a_broken_list_is_noticed(text):
    with pytest.raises(fl.Error, match="is not JSON.*the rest of the file is not read"):
        numbers(text)


@pytest.mark.parametrize(
    ("text", "field", "words"),
    [
        ('{"n":1}\n{"n":2}\n', None, "the source `jsonl`.*`field`"),
        ('{"n":1}\n{"n":2}\n', "n", "'n' is not a list.*`jsonl`"),
        ('{"data":[],"n":2}', "rows", 'no member \'rows\'; it has "data", "n"'),
        ('[{"n":1}]', "rows", "leave out `field`"),
        ("n,m\n1,2\n", None, "not JSON"),
        ('[{"n":1}]'.encode("utf-16"), None, "encoding: utf-16"),
    ],
    ids=range(6),
)
def test_another_kind_of_file_is_refused_in_every_mode(text, field, words):
    with pytest.raises(fl.Error, match=words):
        numbers(text, field=field, on_error="skip")


def test_jsonl_names_this_source():
    with pytest.raises(fl.Error, match="the source `json`"):
        rows(fl.jsonl(write("a.json", '[{"n":1}]')))
