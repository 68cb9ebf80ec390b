"""`drop`."""

import feedline as fl
import pytest
from helpers import rows


def test_the_other_columns_stay_in_their_order():
    data = fl.arrays({name: [1, 2] for name in "abcd"})
    assert len(data.drop("b")) == 2
    assert [list(row) for row in rows(data.drop("c", "a"))] == [["b", "d"]] * 2
    assert [list(batch) for batch in rows(data.batch(2).drop("b"))] == [["a", "c", "d"]]


def test_the_name_of_a_struct_is_told_to_name_its_members():
    data = fl.arrays({"id": [1], "user.name": [2]})
    for step in data.drop, data.select:
        with pytest.raises(fl.Error, match="user.name; a struct is a column for each member"):
            rows(step("user"))


def test_a_column_that_a_row_lacks_must_be_optional():
    data = fl.sequence([{"a": 1, "b": 2}, {"a": 3}])
    with pytest.raises(fl.Error, match=r"no column 'b'.*optional: true"):
        rows(data.drop("b"))
    assert rows(data.drop("b", optional=True)) == [{"a": 1}, {"a": 3}]
