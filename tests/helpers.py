"""Short ways to make a file and to read a dataset, for the Python tests."""

import pathlib

import feedline as fl


def write(name, data):
    path = pathlib.Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return name


def rows(data, **options):
    with fl.Loader(data, **options) as loader:
        return list(loader)


def column(data, name, **options):
    return [row[name] for row in rows(data, **options)]
