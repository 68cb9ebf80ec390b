import feedline as fl


def test_smoke():
    data = fl.range(10).map(lambda r, rng: {**r, "x": rng.random(2), "t": "a"}).batch(4)
    assert [len(b["t"]) for b in fl.Loader(data)] == [4, 4, 2]
