"""Worker processes that answer requests."""

import collections
import os
import signal
import traceback

import numpy as np
import pytest
from feedline._processes import Died, Team, room


@pytest.fixture(params=[False, True], ids=["fresh", "fork"])
def fork(request):
    return request.param


def test_answers_are_the_receivers_to_keep(fork):
    with Team(lambda base: lambda i: {"x": np.full(5000 + 900 * i, base + i)}, fork=fork) as team:
        process = team.start(100)
        kept = [process.call(i)["x"] for i in range(30)]
        for i in range(30):
            process.call(i)["x"][:] = 0
    for i, array in enumerate(kept):
        assert np.array_equal(array, np.full(5000 + 900 * i, 100 + i))


def test_room_is_sent_or_given_up_and_used_again():
    def answer(request):
        sizes, fails = request
        arrays = [room(size) for size in sizes]
        for number, array in enumerate(arrays):
            array[:] = number + 1
        if fails:
            raise KeyError
        return arrays, np.full(sizes[0], 9, np.uint8), len(os.listdir("/proc/self/fd"))

    draw, files = np.random.default_rng(0), []
    with Team(lambda: answer, fork=True) as team:
        process = team.start()
        for step in range(200):
            sizes = draw.integers(1, 300 * (step + 1), draw.integers(1, 6)).tolist()
            with pytest.raises(KeyError):
                process.call((sizes[::-1], True))
            arrays, own, count = process.call((sizes, False))
            assert [it.tolist() for it in arrays] == [[i + 1] * n for i, n in enumerate(sizes)]
            assert own.tolist() == [9] * sizes[0]
            files.append(count)
    assert max(files) - min(files) <= 6  # two for each of three segments


def test_an_exception_keeps_its_lines_and_a_death_its_cause(fork):
    def answer(request):
        if request == "die":
            os.kill(os.getpid(), signal.SIGTERM)
        return {}[request]

    with Team(lambda: answer, fork=fork) as team:
        process = team.start()
        with pytest.raises(KeyError, match="absent") as caught:
            process.call("absent")
        assert traceback.extract_tb(caught.tb)[-1].line == "return {}[request]"
        with pytest.raises(Died, match="signal 15"):
            process.call("die")
        with pytest.raises(TypeError, match="positional"):
            team.start("one too many").call(0)


def test_renewing_shows_a_change(fork):
    state = [1]
    with Team(lambda: lambda _: state[0], fork=fork) as team:
        state[0] = 2
        assert team.start().call(None) == 1
        team.renew()
        assert team.start().call(None) == 2


def test_a_local_class_comes_back_as_itself():
    pair = collections.namedtuple("pair", "a b")
    with Team(lambda: lambda i: pair(i, i)) as team:
        assert type(team.start().call(1)) is pair


def test_tensors_keep_their_type_and_layout():
    torch = pytest.importorskip("torch")
    base = torch.arange(24000.0).reshape(2, 3, 40, 100)
    tensors = [
        base,
        base.permute(0, 2, 3, 1),
        base.bfloat16(),
        base[0, 0, 0, 1],
        base > 5,
        base[:0],
    ]
    with Team(lambda: tensors.__getitem__, fork=True) as team:
        process = team.start()
        for i, tensor in enumerate(tensors):
            torch.testing.assert_close(process.call(i), tensor, check_stride=bool(tensor.numel()))
