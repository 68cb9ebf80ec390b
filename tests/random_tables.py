"""Seeded tables of every type, and the rows that pyarrow's values of a table stand for."""

import base64
import decimal
import json
import math
import random

import numpy as np
import pytest

pa = pytest.importorskip("pyarrow")
types = pa.types

INTEGERS = [getattr(pa, f"{sign}int{bits}")() for sign in ("", "u") for bits in (8, 16, 32, 64)]
COMMON = [
    *INTEGERS,
    *(pa.bool_(), pa.float32(), pa.float64(), pa.string(), pa.large_string(), pa.binary()),
    *(pa.date32(), pa.timestamp("us"), pa.timestamp("us", "UTC")),
    *(pa.decimal128(7, 2), pa.decimal128(17, 5), pa.decimal128(38, 20)),
]
RARE = [
    *(pa.float16(), pa.binary(5), pa.decimal256(70, 30), pa.time32("ms"), pa.time64("ns")),
    *(pa.timestamp("ms"), pa.timestamp("ns"), pa.duration("us")),
]


def random_type(rng, leaves, maps, depth=0):
    kind = rng.choice(["leaf"] * (3 + 2 * depth) + ["list", "list", "struct"] + ["map"] * maps)
    if kind == "leaf" or depth == 4:
        return rng.choice(leaves)
    inner = [random_type(rng, leaves, maps, depth + 1) for _ in range(rng.randint(1, 3))]
    if kind == "struct":
        return pa.struct([(f"m{i}", it) for i, it in enumerate(inner)])
    if kind == "map":
        return pa.map_(rng.choice([pa.string(), pa.int32()]), inner[0])
    return pa.list_(inner[0])


def random_value(rng, kind, nulls):
    if rng.random() < nulls:
        return None
    if types.is_map(kind):
        key = str if types.is_string(kind.key_type) else int
        keys = rng.sample(range(99), rng.randint(0, 3))
        return [(key(it), random_value(rng, kind.item_type, nulls)) for it in keys]
    if types.is_list(kind):
        length = rng.choice([0, 2, 2, 2, 2, 1, 9])
        return [random_value(rng, kind.value_type, nulls) for _ in range(length)]
    if types.is_struct(kind):
        return {it.name: random_value(rng, it.type, nulls) for it in kind}
    if types.is_boolean(kind):
        return rng.random() < 0.5
    if types.is_integer(kind):
        limits = np.iinfo(kind.to_pandas_dtype())
        return rng.choice([limits.min, limits.max, 7, rng.randint(limits.min, limits.max)])
    if types.is_floating(kind):
        number = rng.choice([math.nan, -math.inf, -0.0, 3.0, rng.gauss(0, 99), rng.random()])
        return kind.to_pandas_dtype()(number)
    if types.is_decimal(kind):
        limit = 10 ** rng.randint(1, kind.precision) - 1
        return decimal.Decimal(f"{rng.randint(-limit, limit)}e-{kind.scale}")
    if types.is_temporal(kind):
        return rng.randint(0 if types.is_time(kind) else -99999, 99999)
    if types.is_fixed_size_binary(kind):
        return rng.randbytes(kind.byte_width)
    if types.is_binary(kind):
        return rng.randbytes(rng.choice([0, 1, 2, 30]))
    return "".join(
        rng.choices(["pre", "fix", '"', "\\", "\n", "\0", "é", "猫"], k=rng.randint(0, 9))
    )


def random_table(seed, rows=300, rare=True, maps=True):
    rng = random.Random(seed)
    leaves = COMMON + RARE * rare
    kinds = [random_type(rng, leaves, maps) for _ in range(7)]
    columns = {}
    for number, kind in enumerate(kinds):
        nulls = rng.choice([0, 0, 0.1, 0.6])
        columns[f"c{number}"] = pa.array(
            [random_value(rng, kind, nulls) for _ in range(rows)], kind
        )
    return pa.table(columns)


def is_list(kind):
    return not types.is_map(kind) and hasattr(kind, "value_field")


def plain(scalar):
    """A value as JSON would hold it, but for bytes."""
    kind = scalar.type
    if not scalar.is_valid:
        return None
    if types.is_dictionary(kind) or isinstance(kind, pa.BaseExtensionType):
        return plain(scalar.value)
    if types.is_map(kind):
        return {str(plain(entry[0])): plain(entry[1]) for entry in scalar.values}
    if is_list(kind):
        return [plain(it) for it in scalar.values]
    if types.is_struct(kind):
        return {name: plain(it) for name, it in scalar.items()}
    if types.is_temporal(kind):
        return scalar.value
    return float(scalar.as_py()) if types.is_decimal(kind) else scalar.as_py()


def expected_row(record, prefix=""):
    row = {}
    for name, scalar in record.items():
        if types.is_struct(scalar.type):
            row |= expected_row(scalar, f"{prefix}{name}.") if scalar.is_valid else {}
        elif (value := plain(scalar)) is not None:
            row[prefix + name] = value
    return row


def as_json(value):
    return json.dumps(value, default=lambda it: base64.b64encode(it).decode())


def assert_rows(rows, table):
    """Compares texts, in which NaN equals itself and 1 is not 1.0."""
    assert len(rows) == table.num_rows
    for number, row in enumerate(rows):
        expected = expected_row({name: table[name][number] for name in table.column_names})
        assert list(row) == list(expected), number
        for name, value in expected.items():
            got = (
                row[name].tolist() if isinstance(row[name], np.ndarray | np.generic) else row[name]
            )
            got = json.loads(got) if isinstance(got, str) and not isinstance(value, str) else got
            assert as_json(got) == as_json(value), (number, name)
