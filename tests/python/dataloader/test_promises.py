"""What the DataLoader adds to PyTorch's: the same bytes, resuming, bad rows, and steering."""

import copy
import itertools
import json
import os
import pathlib
import random
import signal
import time
from unittest import mock

import feedline as fl
import numpy as np
import pytest

torch = pytest.importorskip("torch")

from feedline.torch import DataLoader, _epoch  # noqa: E402

data = torch.utils.data
ROWS = 22


class Noisy(data.Dataset):
    def __init__(self, act=lambda index: None):
        self.act = act

    def __len__(self):
        return ROWS

    def __getitem__(self, index):
        self.act(index)
        return torch.tensor([index, random.random(), np.random.rand(), torch.rand(())])


class ShuffledStream(data.IterableDataset):
    def __iter__(self):
        info = data.get_worker_info()
        share = list(range(info.id, ROWS, info.num_workers) if info else range(ROWS))
        random.shuffle(share)
        return map(Noisy().__getitem__, share)


class NumPySampler(data.Sampler):
    def __init__(self, own):
        self.rng = np.random.default_rng() if own else None

    def __iter__(self):
        return iter((self.rng or np.random).permutation(ROWS).tolist())


def plain(batches):
    return [(it[0] if isinstance(it, list) else it).tolist() for it in batches]


def indices(batches):
    return [[int(row[0]) for row in batch] for batch in batches]


def augmented(photos, *more):
    vision = pytest.importorskip("torchvision")
    t = vision.transforms
    return vision.datasets.ImageFolder(
        photos, t.Compose([t.RandomResizedCrop(3), t.ToTensor(), *more])
    )


def add_noise(image):
    return image + torch.rand(())


@pytest.mark.parametrize("kind", ["python", "native", "both"])
def test_the_same_bytes_with_any_workers_and_others_in_each_epoch(kind, photos):
    dataset = Noisy() if kind == "python" else augmented(photos, *[add_noise] * (kind == "both"))

    def run(workers, torch_seed=0, **more):
        torch.manual_seed(torch_seed)
        loader = DataLoader(dataset, 2, num_workers=workers, **more)
        first = []
        for step, batch in enumerate(loader):
            first.append(batch)
            if workers == 3:
                loader.set_workers(1 + step % 4)
        return plain(first), plain(loader)

    first, second = run(0)
    assert first != second and run(3) == (first, second) != run(0, torch_seed=1)
    assert run(0, 1, seed=7) == run(1, 2, seed=7, persistent_workers=True) != run(0, seed=8)


def test_without_workers_the_programs_own_draws_are_left_alone():
    def draws(loader):
        random.seed(1), np.random.seed(1)
        return [(random.random(), np.random.rand()) for _ in loader]

    assert draws(DataLoader(Noisy())) == draws(range(ROWS))


def test_ranks_that_are_seeded_alike_draw_differently():
    samplers = [data.DistributedSampler(Noisy(), 2, rank) for rank in range(2)]
    one, other = (next(iter(DataLoader(Noisy(), sampler=it, seed=1))) for it in samplers)
    assert (one != other).all()


LOADERS = {
    "shuffle": lambda _, **more: DataLoader(Noisy(), 4, True, **more),
    "generator": lambda _, **more: DataLoader(
        Noisy(), 4, True, generator=torch.Generator(), **more
    ),
    "numpy": lambda _, **more: DataLoader(Noisy(), 4, sampler=NumPySampler(False), **more),
    "own numpy": lambda _, **more: DataLoader(Noisy(), None, sampler=NumPySampler(True), **more),
    "native": lambda photos, **more: DataLoader(augmented(photos), 2, True, **more),
    "both": lambda photos, **more: DataLoader(augmented(photos, add_noise), 2, True, **more),
    "stream": lambda _, **more: DataLoader(ShuffledStream(), 4, **more),
    "seeded stream": lambda _, **more: DataLoader(ShuffledStream(), 4, seed=3, **more),
}


def resumes(make, make_again, places):
    """From each of those places in the second epoch, to the end of the third."""
    loader = make()
    list(loader)
    states, batches = [loader.state_dict()], []
    for batch in loader:
        batches.append(batch)
        states.append(loader.state_dict())
    third = plain(loader)
    for place in places or range(len(states)):
        torch.seed(), random.seed(), np.random.seed()
        again = make_again()
        again.load_state_dict(json.loads(json.dumps(states[place])))
        assert plain(again) == plain(batches[place:]), place
        assert (again.epoch, plain(again)) == (2, third)


@pytest.mark.parametrize("name", LOADERS)
def test_a_state_from_any_batch_goes_on_exactly(name, photos):
    with mock.patch.object(_epoch, "BLOCK_ROWS", 5):
        resumes(*[lambda: LOADERS[name](photos)] * 2, None)


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("generator", {"num_workers": 2}, {}),
        ("both", {}, {"num_workers": 2}),
        ("shuffle", *[{"num_workers": 1, "persistent_workers": True}] * 2),
        ("stream", *[{"num_workers": 2, "persistent_workers": True}] * 2),
    ],
)
def test_resuming_with_workers(name, before, after, photos):
    make = LOADERS[name]
    resumes(lambda: make(photos, **before), lambda: make(photos, **after), [0, 3])


def test_a_resume_reads_nothing_twice_and_follows_the_samplers_epoch():
    def make(act=lambda _: None):
        return DataLoader(Noisy(act), 4, sampler=data.DistributedSampler(Noisy(), 1, 0))

    loader, read = make(), []
    loader.sampler.set_epoch(5)
    whole = indices(loader)
    list(itertools.islice(loader, 4))
    again = make(read.append)
    again.load_state_dict(loader.state_dict())
    assert indices(again) == whole[4:] and len(read) == 6
    again.load_state_dict(loader.state_dict())
    again.sampler.set_epoch(6)
    assert len(list(again)) == 6


def test_a_state_that_does_not_fit_is_refused():
    class Unrepeatable:
        def __iter__(self):
            return iter(random.Random().sample(range(ROWS), ROWS))

    def state_of(loader):
        next(iter(loader))
        return loader.state_dict()

    state = state_of(DataLoader(Noisy(), 4, True))
    for other, why in (
        (DataLoader(Noisy(), 5), "batch_size is 5, and was 4"),
        (DataLoader(range(21), 4), "length is 21, and was 22"),
        (DataLoader(Noisy(), 4, seed=1), "seed is 1"),
    ):
        with pytest.raises(fl.Error, match=why):
            other.load_state_dict(state)
    with pytest.raises(fl.Error, match="not a state of"):
        DataLoader(Noisy()).load_state_dict(fl.Loader(fl.range(3)).state_dict())
    torch.seed()
    with pytest.raises(fl.Error, match="a state for each rank"):
        DataLoader(Noisy(), 4, True).load_state_dict({**state, "rank": 1})
    loader = DataLoader(Noisy(), 8, sampler=Unrepeatable())
    loader.load_state_dict(state_of(loader))
    with pytest.raises(fl.Error, match="the order is not the one"):
        list(loader)


def fail_at(*bad):
    return Noisy(lambda index: 1 / (index not in bad))


@pytest.mark.parametrize("workers", [0, 2])
def test_skip_and_replace(workers):
    held_in, bad = range(10), (1, 4, 5, 6, 7)
    make = lambda **more: DataLoader(fail_at(*bad), 4, False, held_in, num_workers=workers, **more)  # noqa: E731
    skipping = make(on_error="skip")
    assert indices(skipping) == [[0, 2, 3], [8, 9]]
    assert [it["origin"] for it in skipping.errors()] == [f"item {it}" for it in bad]
    assert skipping.errors()[0]["message"].startswith("ZeroDivisionError")
    assert (skipping.stats()["rows"], skipping.stats()["errors"]) == (5, 5)
    replaced = [*itertools.chain(*indices(make(on_error="replace", seed=0)))]
    assert set(replaced) == {0, 2, 3, 8, 9}
    assert [place for place, index in enumerate(replaced) if place != index] == list(bad)


def test_max_errors():
    assert len(list(DataLoader(fail_at(1, 9), 4, on_error="skip", max_errors="10%"))) == 6
    for limit in 1, "9%":
        loop = iter(DataLoader(fail_at(1, 9), 4, on_error="replace", max_errors=limit))
        next(loop), next(loop)
        for _ in range(2):
            with pytest.raises(
                fl.Error, match=f"2 rows are bad, and max_errors is {limit}.*item 9"
            ):
                next(loop)


def test_wrong_options_and_failures_that_would_pass_for_the_end():
    with pytest.raises(TypeError, match=r"with fl\.Loader"):
        DataLoader(fl.range(4), 2)
    for wrong in {"on_error": "ignore"}, {"max_errors": -1}, {"max_errors": "101%"}:
        with pytest.raises(fl.Error, match=next(iter(wrong))):
            DataLoader(Noisy(), **wrong)
    with pytest.raises(fl.Error, match="iterable"):
        DataLoader(ShuffledStream(), on_error="skip")
    with pytest.raises(fl.Error, match="keeps its workers"):
        DataLoader(ShuffledStream()).set_workers(2)
    with pytest.raises(RuntimeError, match="raised StopIteration"):
        list(DataLoader(Noisy(lambda _: next(iter(())))))


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def test_killed_workers_are_replaced_and_the_bytes_stay(tmp_path):
    def die_once(index):
        if index % 7 == 0 and not (tmp_path / str(index)).exists():
            (tmp_path / str(index)).touch()
            die()

    loader = DataLoader(Noisy(die_once), 4, num_workers=2, seed=1)
    assert plain(loader) == plain(DataLoader(Noisy(), 4, seed=1))
    assert loader.stats()["processes_replaced"] == 4


def test_an_item_that_kills_three_processes_is_a_bad_row():
    deadly = Noisy(lambda index: index == 5 and die())
    loader = DataLoader(deadly, 4, sampler=range(12), num_workers=2, on_error="skip")
    assert indices(loader) == [[0, 1, 2, 3], [4, 6, 7], [8, 9, 10, 11]]
    with pytest.raises(RuntimeError, match="item 5 has ended three worker processes.*signal 9"):
        list(DataLoader(deadly, 4, num_workers=1))


def test_set_workers_changes_the_processes_and_none_outlives_its_loop():
    loader = DataLoader(range(60), None, collate_fn=lambda _: os.getpid(), num_workers=1)
    loop = iter(loader)
    before = set(itertools.islice(loop, 10))
    loader.set_workers("python", 3)
    during = set(itertools.islice(loop, 20))
    assert len(before) == 1 and len(during) > 1 and loader.workers() == 3
    assert copy.copy(loader).state_dict()["epoch"] == 0
    del loop
    deadline = time.monotonic() + 10
    for pid in during:
        stat = pathlib.Path(f"/proc/{pid}/stat")
        while stat.exists() and ") Z" not in stat.read_text():
            assert time.monotonic() < deadline
            time.sleep(0.01)


def test_an_interrupted_wait_loses_no_batch():
    def interrupt(*_):
        raise KeyboardInterrupt

    loop = iter(DataLoader(Noisy(lambda index: time.sleep(0.3 * (index == 0))), 4, num_workers=1))
    previous = signal.signal(signal.SIGALRM, interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.15)
            next(loop)
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert [*itertools.chain(*indices(loop))] == list(range(ROWS))


def test_a_program_may_end_in_the_middle_of_its_loops(program):
    code = """
        import torch
        from feedline.torch import DataLoader
        large = torch.utils.data.TensorDataset(torch.zeros(9, 99_999))
        torch.loops = [iter(DataLoader(it, num_workers=1)) for it in (range(9), large)]
        print([len(next(loop)) for loop in torch.loops])
    """
    assert program(code) == "[1, 1]"
