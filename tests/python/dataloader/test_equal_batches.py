"""DataLoader's arguments and kinds of dataset, against PyTorch's own."""

import collections
import dataclasses
import itertools
import multiprocessing
import operator
import os
import random
import time
import weakref
from unittest import mock

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from feedline.torch import DataLoader, _epoch, _plan  # noqa: E402

data = torch.utils.data
ROWS = 23
Pair = collections.namedtuple("Pair", "x y")


@dataclasses.dataclass
class Box:
    value: object


class Items(data.Dataset):
    def __init__(self, make=lambda index: index):
        self.make = make

    def __len__(self):
        return ROWS

    def __getitem__(self, index):
        return self.make(index)


class ManyAtOnce(Items):
    def __getitems__(self, indices):
        return [(index, len(indices)) for index in indices]


class Stream(data.IterableDataset):
    """Its workers have shares of unlike length."""

    def __iter__(self):
        info = data.get_worker_info()
        number, count = (info.id, info.num_workers) if info else (0, 1)
        for index in range(ROWS - 9 * number):
            yield {"index": index, "worker": number, "of": count}


class DrawingStream(data.IterableDataset):
    def __iter__(self):
        for _ in range(7):
            yield (
                random.random(),
                np.random.rand(),
                torch.rand(()),
                data.get_worker_info().seed % 99,
            )


class Endless(data.Sampler):
    def __iter__(self):
        while True:
            yield from torch.randperm(ROWS).tolist()


def tensors():
    x = torch.arange(ROWS * 6).reshape(ROWS, 2, 3)
    return data.TensorDataset(x.float(), x[:, 0, 0].clone(), x % 2 == 0, x.bfloat16(), x.byte())


def nested(i):
    return {
        "a": Pair(np.full((2, 600), i, "float32"), [i / 2, f"é{i}"]),
        3: (b"x", np.int16(i), i > 4),
    }


DATASETS = {
    "numbers": Items,
    "nested": lambda: Items(nested),
    "list": lambda: [(torch.full((2,), i), str(i)) for i in range(ROWS)],
    "getitems": ManyAtOnce,
    "tensors": tensors,
    "strided tensors": lambda: data.TensorDataset(torch.arange(ROWS * 2.0).reshape(2, ROWS).T),
    "subset": lambda: data.Subset(
        data.Subset(tensors(), torch.arange(ROWS).flip(0)), range(-1, 22)
    ),
    "concat": lambda: data.ConcatDataset([range(10), range(13)]),
}


def seeded():
    return torch.Generator().manual_seed(5)


ARGUMENTS = {
    "none": dict,
    "shuffle": lambda: {"batch_size": 4, "shuffle": True},
    "generator": lambda: {
        "batch_size": 5,
        "shuffle": True,
        "generator": seeded(),
        "drop_last": True,
    },
    "unbatched": lambda: {"batch_size": None, "shuffle": True},
    "weighted": lambda: {"batch_size": 4, "sampler": data.WeightedRandomSampler(range(ROWS), 30)},
    "distributed": lambda: {"batch_size": 4, "sampler": data.DistributedSampler(range(ROWS), 3, 1)},
    "eager sampler": lambda: {"batch_size": None, "sampler": EagerSampler()},
    "batch_sampler": lambda: {"batch_sampler": [[3, 1], [22], [0, 0, 7, -1], np.array([5, 6])]},
    "collate_fn": lambda: {"batch_size": 6, "collate_fn": lambda items: Box(items[::-1])},
    "empty": lambda: {"batch_size": 30, "drop_last": True},
    "pin_memory": lambda: {"batch_size": 8, "pin_memory": True},
}


class EagerSampler:
    def __iter__(self):
        return iter(torch.randperm(ROWS).tolist())

    def __len__(self):
        return ROWS


def same(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(theirs, torch.Tensor | np.ndarray):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        assert (ours == theirs).all()
    elif isinstance(theirs, Box):
        same(ours.value, theirs.value)
    elif isinstance(theirs, dict):
        same(list(ours.items()), list(theirs.items()))
    elif isinstance(theirs, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            same(*pair)
    else:
        assert ours == theirs


def both(run):
    """Also the global generator must be left where PyTorch leaves it."""
    results = []
    for kind in DataLoader, data.DataLoader:
        torch.manual_seed(1)
        results.append([run(kind), torch.rand(2)])
    same(*results)
    return results[0][0]


def two_epochs(dataset, arguments, **more):
    def run(kind):
        loader = kind(dataset(), **arguments(), **more)
        return [list(loader), list(loader)]

    return both(run)


@pytest.mark.parametrize("dataset", DATASETS)
@pytest.mark.parametrize("arguments", ARGUMENTS)
def test_without_workers(dataset, arguments):
    two_epochs(DATASETS[dataset], ARGUMENTS[arguments])


# Starting processes is what takes the time, so each dataset meets some of the arguments.
PAIRS = list(zip(itertools.cycle(DATASETS), ARGUMENTS))
if os.getenv("FEED_TEST_MATRIX"):
    PAIRS = list(itertools.product(DATASETS, ARGUMENTS))


@pytest.mark.parametrize(("dataset", "arguments"), PAIRS)
def test_with_workers(dataset, arguments):
    two_epochs(DATASETS[dataset], ARGUMENTS[arguments], num_workers=2)


@pytest.mark.parametrize("dataset", ["nested", "tensors"])
def test_persistent_workers(dataset):
    more = {"num_workers": 2, "persistent_workers": True, "prefetch_factor": 1}
    two_epochs(DATASETS[dataset], ARGUMENTS["shuffle"], **more)


@pytest.mark.parametrize(
    "arguments",
    [
        {"batch_size": 4},
        {"batch_size": None},
        {"batch_size": 4, "num_workers": 3},
        {"batch_size": 4, "num_workers": 2, "drop_last": True, "persistent_workers": True},
        {"batch_size": None, "num_workers": 2, "collate_fn": Box},
    ],
    ids=str,
)
def test_iterable_datasets(arguments):
    assert two_epochs(Stream, lambda: arguments)[1]


def test_an_iterables_workers_draw_pytorchs_numbers():
    two_epochs(DrawingStream, dict, batch_size=3, num_workers=2)


def test_worker_init_fn_changes_the_workers_own_copy():
    def init(number):
        data.get_worker_info().dataset.part = range(number, ROWS, 2)

    class Parts(data.IterableDataset):
        def __iter__(self):
            return iter(self.part)

    two_epochs(Parts, dict, batch_size=5, num_workers=2, worker_init_fn=init)


@pytest.mark.parametrize("workers", [0, 2])
def test_loops_that_overlap_break_or_never_end(workers):
    def run(kind):
        one, other = (kind(Items(), 4, True, num_workers=workers) for _ in range(2))
        own = kind(Items(), 2, True, num_workers=workers, generator=seeded())
        endless = kind(Items(), 4, sampler=Endless(), num_workers=workers)
        return [
            list(zip(one, other, one, strict=True)),
            [next(iter(own)), next(iter(own))],
            [(batch, torch.rand(1)) for batch in itertools.islice(endless, 20)],
        ]

    both(run)


@pytest.mark.parametrize("dataset", ["tensors", "subset"])
@pytest.mark.parametrize("arguments", ARGUMENTS)
def test_tensors_that_are_large_enough_for_threads(dataset, arguments):
    with mock.patch.object(_plan, "SMALL_BATCH", 0):
        two_epochs(DATASETS[dataset], ARGUMENTS[arguments])


def test_the_native_order_goes_on_across_blocks():
    with mock.patch.object(_epoch, "BLOCK_ROWS", 7), mock.patch.object(_plan, "SMALL_BATCH", 0):
        two_epochs(tensors, ARGUMENTS["shuffle"])
        loader = DataLoader(tensors(), 4, sampler=itertools.cycle(range(ROWS)))
        seen = torch.cat([batch[1] // 6 for batch in itertools.islice(loader, 20)])
    assert loader.stats()["native"] and not loader.stats()["rows_left_to_python"]
    assert seen.tolist() == [index % ROWS for index in range(80)]


@pytest.mark.parametrize(
    "more", [{}, {"num_workers": 1}, {"num_workers": 1, "persistent_workers": True}]
)
def test_a_change_between_epochs_is_seen_where_pytorch_sees_it(more):
    def run(kind):
        dataset, native = Items(), tensors()
        loaders = kind(dataset, 8, **more), kind(native, 8, **more)
        first = [list(it) for it in loaders]
        dataset.make, native.tensors = str, native.tensors[:1]
        return [first, [list(it) for it in loaders]]

    both(run)


def test_large_batches_are_stacked_in_shared_memory_and_are_yours_to_keep():
    def make(index):
        image = (torch.arange(30_000).reshape(100, 100, 3) + index).permute(2, 0, 1)
        inner = data.default_collate([image, image]).sum(0)
        return {
            "image": image,
            "inner": inner.numpy(),
            "mixed": image.to([torch.long, torch.int][index % 2]),
        }

    two_epochs(lambda: Items(make), dict, batch_size=2, num_workers=1)


def large(index, length=10_000):
    return np.arange(length, dtype="float32") + index


BUFFER = large(0)
LARGE_ITEMS = {
    "bare": large,
    "nested": lambda i: (i, {"views": [torch.from_numpy(large(i + k)) for k in range(9)]}, str(i)),
    "growing": lambda i: [large(i, 10_000 * 3 ** (i // 5)), large(-i, 9_000)],
    "a later one is wider": lambda i: (large(i).astype("float64") if i % 5 == 3 else large(i), i),
    "a later one is a list": lambda i: (list if i % 5 == 3 else tuple)([large(i), i]),
    "in a named tuple": lambda i: Pair(large(i), [large(-i)]),
    "one buffer": lambda i: (np.add(large(i), 0, out=BUFFER), large(i)),
    "parts of one buffer": lambda i: np.add(large(i), 0, out=BUFFER)[i : i + 9_000],
    "bfloat16": lambda i: torch.from_numpy(large(i, 20_000)).bfloat16().view(100, 200).T,
}


@pytest.mark.parametrize("kind", LARGE_ITEMS)
def test_large_items_that_are_stacked_one_by_one(kind):
    expected = list(data.DataLoader(Items(LARGE_ITEMS[kind]), 5))
    loader = DataLoader(Items(LARGE_ITEMS[kind]), 5, num_workers=1, persistent_workers=True)
    kept = list(loader)
    for pair in zip(loader, expected, strict=True):  # these are dropped, so their memory is reused
        same(*pair)
    same(kept, expected)


def test_a_large_item_that_is_changed_when_its_index_comes_again():
    def dataset():
        kept = [{"x": large(index)} for index in range(ROWS)]
        return Items(lambda i: kept[i].update(x=kept[i]["x"] + 100) or kept[i])

    two_epochs(dataset, dict, batch_size=4, sampler=[0, 1, 2, 0], num_workers=1)


def test_a_bad_item_among_large_ones_leaves_nothing_of_itself():
    def make(index):
        return large({}[index] if index % 7 == 3 else index)

    batches = [
        batch[:, 0].tolist() for batch in DataLoader(Items(make), 5, num_workers=1, on_error="skip")
    ]
    assert batches == [
        [i for i in range(ROWS)[at : at + 5] if i % 7 != 3] for at in range(0, 25, 5)
    ]

    loop = iter(DataLoader(Items(lambda i: large(i, 9_000 + (i == 3))), 5, num_workers=1))
    with pytest.raises(RuntimeError, match="equal size"):
        next(loop)
    assert next(loop)[:, 0].tolist() == [5, 6, 7, 8, 9]


def test_a_worker_holds_few_large_items_at_a_time():
    alive = weakref.WeakValueDictionary()

    def make(index):
        alive[index] = array = large(index)
        return array, len(alive)

    (batch,) = DataLoader(Items(make), ROWS, num_workers=1)
    assert batch[1].max() == 2


def test_a_managers_objects_and_shared_values_work_in_workers():
    with multiprocessing.Manager() as manager:
        cache, count = manager.dict({i: -i for i in range(ROWS)}), multiprocessing.Value("i")

        def make(index):
            with count.get_lock():
                count.value += 1
            return cache[index]

        assert list(DataLoader(Items(make), None, num_workers=2)) == [-i for i in range(ROWS)]
        assert count.value == ROWS


def test_spawned_workers_take_closures():
    step = 3
    dataset = type("Local", (), {"__len__": lambda _: 5, "__getitem__": lambda _, i: i * step})()
    loader = DataLoader(dataset, 5, num_workers=1, multiprocessing_context="spawn")
    assert [batch.tolist() for batch in loader] == [[0, 3, 6, 9, 12]]


@pytest.mark.parametrize("workers", [0, 2])
def test_an_exception_keeps_its_type_and_the_loop_can_go_on(workers):
    def make(index):
        return {}[index] if index == 5 else index

    def run(kind):
        loop, seen = iter(kind(Items(make), 4, num_workers=workers)), []
        for _ in range(len(loop)):
            try:
                seen.append(next(loop))
            except KeyError:
                seen.append("KeyError")
        assert next(loop, None) is None
        return seen

    assert both(run)[1] == "KeyError"
    with pytest.raises(KeyError) as raised:
        list(DataLoader(Items(make), 4, num_workers=workers))
    assert raised.traceback[-1].name == "make"


def test_a_timeout_loses_nothing():
    loop = iter(
        DataLoader(Items(lambda i: time.sleep(0.5 * (i == 0)) or i), num_workers=1, timeout=0.05)
    )
    with pytest.raises(RuntimeError, match="timed out after 0.05 seconds"):
        next(loop)
    time.sleep(1)
    assert next(loop) == 0


def test_pinning_is_done_ahead_on_a_thread_of_its_own():
    accelerator = mock.Mock()
    with (
        mock.patch.object(torch, "accelerator", accelerator),
        mock.patch.object(_epoch, "pin_memory", Box),
    ):
        loop = iter(DataLoader(Items(), 8, num_workers=1, pin_memory=True))
        batches = [next(loop), time.sleep(0.2) or next(loop), *loop]
    assert torch.cat([batch.value for batch in batches]).tolist() == list(range(ROWS))
    accelerator.set_device_index.assert_called_once_with(accelerator.current_device_index())


@pytest.mark.parametrize("make", [list, np.array, torch.tensor])
def test_a_batch_sampler_may_fill_the_same_object_again(make):
    class Refills:
        def __iter__(self):
            batch = make([0, 0])
            for index in range(5):
                batch[0], batch[1] = index, index + 9
                yield batch

    two_epochs(tensors, dict, batch_sampler=Refills())


def test_indices_from_nonzero_add_an_axis():
    chosen = (torch.arange(ROWS) % 3 == 0).nonzero()
    two_epochs(lambda: data.Subset(tensors(), chosen), dict, batch_size=3)
    two_epochs(tensors, dict, batch_size=3, sampler=chosen)


class Stumbles(data.IterableDataset):
    def __iter__(self):
        return map(operator.floordiv, range(8), range(-3, 5))


class Falls(data.IterableDataset):
    def __iter__(self):
        yield from Stumbles()


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize(
    "arguments",
    [
        {"dataset": Stumbles()},
        {"dataset": Falls()},
        {"dataset": Stream(), "collate_fn": lambda _: 1 // 0},
    ],
)
def test_an_iterable_goes_on_after_an_exception(arguments, workers):
    both(lambda kind: catching(kind(**arguments, batch_size=2, num_workers=workers)))


def test_a_samplers_exception_is_raised_once():
    both(lambda kind: catching(kind(Items(), 2, sampler=Falls())))


def catching(loader):
    loop, seen = iter(loader), []
    for _ in range(ROWS):
        try:
            seen.append(next(loop, "end"))
        except ZeroDivisionError:
            seen.append("raised")
    return seen


class Noise(data.IterableDataset):
    def __iter__(self):
        yield from torch.rand(8, 4)


@pytest.mark.parametrize("seed", [{}, {"seed": 1}])
@pytest.mark.parametrize("dataset", [Items(lambda _: torch.rand(4)), Noise()])
def test_loops_that_begin_together_draw_differently(dataset, seed):
    for loader in data.DataLoader(dataset, 4), DataLoader(dataset, 4, **seed):
        batches = next(zip(loader, loader, loader, strict=True))
        assert len({repr(it) for it in batches}) == 3


def test_each_loops_workers_get_pytorchs_seeds():
    def run(kind):
        loader = kind(DrawingStream(), 4, num_workers=1)
        return list(zip(loader, loader, strict=True))

    both(run)


@pytest.mark.parametrize("more", [{}, {"num_workers": 1, "persistent_workers": True}])
def test_a_state_that_is_loaded_after_iter_is_followed(more):
    first, second, third = (DataLoader(Items(), 4, **more) for _ in range(3))
    loop = iter(first)
    next(loop)
    again = iter(second)
    second.load_state_dict(first.state_dict())
    next(again)
    third.load_state_dict(second.state_dict())
    same(list(third), list(data.DataLoader(Items(), 4))[2:])


def test_a_batch_may_be_an_iterator():
    class Lazy:
        def __iter__(self):
            return (iter([index, index + 9]) for index in range(3))

    two_epochs(tensors, dict, batch_sampler=Lazy())
