"""Each way to compute a step gives PyTorch's weights, and the summary says which is in use."""

import os
import platform
import re

import feedline as fl
import pytest
from feedline import layers, optimizers

pytestmark = pytest.mark.usefixtures("in_empty_folder")


@pytest.mark.parametrize("simd", ["none", "avx2", "avx512"])
def test_pooled_convolutions_and_sparse_gradients(torch, monkeypatch, simd):
    files, nn = pytest.importorskip("safetensors.torch"), torch.nn
    monkeypatch.setenv("FEEDLINE_SIMD", simd)
    torch.manual_seed(0)
    net = nn.Sequential(
        *(nn.Conv2d(2, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 48, 3, padding=1), nn.ReLU(), nn.MaxPool2d(3, 2)),
        *(nn.Flatten(), nn.Linear(48 * 4 * 3, 70), nn.ReLU(), nn.Linear(70, 3)),
    )
    nn.init.constant_(net[7].bias, -0.1)  # so that most of its units are off
    images, labels = torch.randn(41, 2, 19, 14), torch.arange(41) % 3
    stack = [
        layers.conv2d(16, padding=1, activation="relu", name="0"),
        layers.max_pool2d(2),
        layers.conv2d(48, padding=1, activation="relu", name="3"),
        layers.max_pool2d(3, stride=2),
        layers.flatten(),
        layers.fully_connected(70, activation="relu", name="7"),
        layers.fully_connected(3, name="9"),
    ]
    data = fl.arrays({"image": images.numpy(), "label": labels.numpy()}).batch(41)
    model = fl.Model(stack, optimizer=optimizers.sgd(1), train=data, threads=3)
    model.compile()
    files.save_file(net.state_dict(), "first")
    model.load("first")
    model.run(save="last")

    nn.functional.cross_entropy(net(images), labels).backward()
    ours = files.load_file("last")
    for name, weight in net.named_parameters():
        assert weight.grad.abs().max() > 1e-4
        torch.testing.assert_close(weight - ours[name], weight.grad, atol=2e-7, rtol=1e-4)


PROGRAM = """
    import numpy as np
    data = fl.arrays({"image": np.eye(3), "label": np.arange(3)}).batch(3)
    model = fl.Model([fl.layers.fully_connected(3)], optimizer=fl.optimizers.sgd(1), train=data)
    model.compile()
    assert model.run(epochs=20)[-1].train.accuracy == 1
    print(model.summary().splitlines()[-1])
    print("libopenblas" in open("/proc/self/maps").read())
"""


def test_a_processor_with_avx2_loads_no_blas(program):
    with open("/proc/cpuinfo") as file:
        if platform.machine() != "x86_64" or " avx2" not in file.read():
            pytest.skip("needs AVX2")
    output = program(PROGRAM, env=os.environ | {"FEEDLINE_SIMD": "avx2"})
    assert output == "computes with no BLAS, but feedline's kernel in AVX2\nFalse"


def test_another_takes_scipys_openblas(program):
    version = ".".join(pytest.importorskip("scipy_openblas32").__version__.split(".")[:3])
    output = program(PROGRAM, env=os.environ | {"FEEDLINE_SIMD": "none"})
    assert re.fullmatch(
        rf"computes with OpenBLAS {version}\S* with its kernel \w+.*\nFalse", output
    )
