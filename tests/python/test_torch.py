"""PyTorch's tensors, datasets and DataLoader."""

import contextlib
import io
import threading
from unittest import mock

import feedline as fl
import numpy as np
import pytest
from feedline import _blocks, _torch, ops

DATA = fl.arrays({"x": np.arange(8.0).reshape(4, 2), "name": list("abcd")}).batch(2)


def test_tensors_share_the_batchs_memory(torch):
    array = np.zeros(3)
    _torch.Tensors(False, None)({"x": array})["x"] += 1
    assert array.all()
    (x, name), _ = fl.Loader(DATA, tensors="torch", columns=("x", "name"), device="cpu")
    assert torch.equal(x, torch.tensor([[0.0, 1], [2, 3]], dtype=torch.float64))
    assert name == ["a", "b"]


def test_bfloat16_goes_both_ways(torch):
    given = torch.tensor([[1.5, -3], [0.1, 1e30]])
    native = fl.arrays({"x": given}).map(ops.cast(torch.bfloat16, column="x"), dict)
    for data in (native, fl.sequence(given.bfloat16(), names="x")):
        (batch,) = fl.Loader(data.batch(2), tensors="torch")
        assert torch.equal(batch["x"], given.bfloat16())


def test_a_torch_dataset_gives_the_batches_of_dataloader(torch):
    images = torch.rand(10, 3, 4, requires_grad=True).transpose(1, 2)
    dataset = torch.utils.data.TensorDataset(images, torch.arange(10))
    data = fl.sequence(dataset, names=("image", "label")).batch(4)
    ours = fl.Loader(data, tensors="torch", columns=("image", "label"))
    for mine, theirs in zip(ours, torch.utils.data.DataLoader(dataset, 4), strict=True):
        torch.testing.assert_close(mine, tuple(theirs), rtol=0, atol=0)


def test_a_state_goes_through_torch_save(torch):
    loader, resumed, file = fl.Loader(DATA), fl.Loader(DATA), io.BytesIO()
    next(iter(loader))
    torch.save({"loader": loader.state_dict()}, file)
    resumed.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True)["loader"])
    assert [batch["name"] for batch in resumed] == [["c", "d"]]


def test_without_cuda_pinning_warns_and_a_cuda_device_is_refused(torch):
    with mock.patch.object(torch.cuda, "is_available", return_value=False):
        with pytest.warns(UserWarning, match="pin_memory") as warned:
            assert len(list(fl.Loader(DATA, tensors="torch", pin_memory=True))) == 2
        assert warned[0].filename == __file__
        with pytest.raises(fl.Error, match="CUDA is not available"):
            fl.Loader(DATA, tensors="torch", device="cuda")
    with pytest.raises(fl.Error, match="tensors='torch'"):
        fl.Loader(DATA, pin_memory=True)


@pytest.fixture
def mocked_cuda(torch):
    """Calls to CUDA are noted, and pinned blocks are ordinary ones, which it notes too."""
    calls, empty = mock.Mock(), torch.empty
    calls.cuda.current_device.return_value = 1
    calls.cuda.stream.side_effect = contextlib.nullcontext
    calls.blocks = []

    def pinned(size, dtype, pin_memory):
        assert pin_memory and threading.current_thread() is not threading.main_thread()
        calls.blocks.append(empty(size, dtype=dtype))
        return calls.blocks[-1]

    calls.cuda.device = contextlib.nullcontext
    with mock.patch.object(torch, "cuda", calls.cuda), mock.patch.object(torch, "empty", pinned):
        yield calls


def test_workers_write_batches_into_pinned_blocks(torch, mocked_cuda):
    given = torch.arange(600.0).reshape(100, 2, 3)
    data = fl.arrays({"x": given, "y": given.bfloat16(), "none": given[:, :0]}).batch(8)
    with fl.Loader(data, tensors="torch", pin_memory=True) as loader:
        batches = list(loader)
    assert torch.equal(torch.cat([it["x"] for it in batches]), given)
    assert torch.equal(torch.cat([it["y"] for it in batches]), given.bfloat16())
    blocks = {block.untyped_storage()._cdata for block in mocked_cuda.blocks}
    assert {it[name].untyped_storage()._cdata for it in batches for name in "xy"} <= blocks
    del loader
    assert not _blocks._lent


def test_the_order_of_calls_for_a_copy_to_a_mocked_device(torch, mocked_cuda):
    calls = mocked_cuda
    with mock.patch.object(torch.Tensor, "to", calls.to):
        batch = next(iter(fl.Loader(DATA, tensors="torch", device="cuda")))
    copying = calls.cuda.Stream.return_value
    computing = calls.cuda.current_stream.return_value
    assert calls.mock_calls[-5:] == [
        mock.call.cuda.stream(copying),
        mock.call.to(torch.device("cuda", 1), non_blocking=True),
        mock.call.cuda.current_stream(torch.device("cuda", 1)),
        mock.call.cuda.current_stream().wait_stream(copying),
        mock.call.to().record_stream(computing),
    ]
    assert batch["x"] is calls.to.return_value


def test_batches_reach_a_real_device(torch):
    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    given = torch.rand(512, 4096)
    data = fl.arrays({"x": given}).batch(8)
    assert all(it["x"].is_pinned() for it in fl.Loader(data, tensors="torch", pin_memory=True))
    moved = [batch["x"] * 2 for batch in fl.Loader(data, tensors="torch", device="cuda")]
    assert torch.equal(torch.cat(moved).cpu(), given * 2)


@pytest.mark.filterwarnings("ignore:.*fork", "ignore:.*worker processes")
def test_inside_dataloader_each_row_comes_once_or_it_refuses(torch):
    class Rows(torch.utils.data.IterableDataset):
        def __iter__(self):
            return iter(fl.Loader(fl.range(5), columns=["index"]))

    def rows(workers):
        loader = torch.utils.data.DataLoader(
            Rows(), None, num_workers=workers, multiprocessing_context="fork" if workers else None
        )
        loop = iter(loader)
        try:
            return [index for (index,) in loop]
        finally:
            if workers:  # left to the garbage collector, this takes ten seconds
                loop._shutdown_workers()

    assert rows(0) == rows(1) == [0, 1, 2, 3, 4]
    with pytest.raises(fl.Error, match="num_workers=0"):
        rows(2)


def test_a_process_group_without_a_launcher_needs_a_choice_of_rows():
    with mock.patch.object(_torch, "ranks", return_value=2):
        with pytest.raises(fl.Error, match="same rows"):
            fl.Loader(DATA)
        assert len(fl.Loader(DATA, rank=1, world_size=2)) == 1
        assert len(fl.Loader(DATA, shard="none")) == 2
