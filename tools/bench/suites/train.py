"""Training on Fashion-MNIST. feedline's time includes its pipeline; PyTorch has no loader."""

import pathlib
import re
import statistics

from harness import FASHION, HERE, ROOT, Bench, Measure, Missing, Result, run_json

EPOCHS = 3


def spec_of(bench: Bench, name: str) -> pathlib.Path:
    """The example's network, with the peer's optimizer."""
    example = (ROOT / "examples" / f"fashion_{name}.yaml").read_text(encoding="utf-8")
    return bench.spec(re.sub(r"(?m)^(optimizer|schedule):.*\n", "", example) + "optimizer: adam\n")


def compare_builds(bench: Bench) -> None:
    """With each of Debian's builds of OpenBLAS that is installed in the place of the usual one."""
    words = [bench.command, "train", spec_of(bench, "mlp"), "--epochs", EPOCHS, "--json"]

    def fastest(env: dict[str, str]) -> Measure:
        return lambda: float(min(epoch["seconds"] for epoch in run_json(words, env)["epochs"]))

    builds = {
        f"feedline, {folder.name}": fastest({"LD_LIBRARY_PATH": str(folder)})
        for folder in sorted(pathlib.Path("/usr/lib").glob("*/openblas-*"))
    }
    bench.compare("MLP: an epoch, by the system's BLAS", "s", fastest({}), builds, True)


def compare(bench: Bench, name: str) -> None:
    spec = spec_of(bench, name)
    python = bench.python_with("torch")
    ours, theirs = [], []
    for seed in range(bench.repeats):  # accuracy moves by about a point from seed to seed
        flags = ["--epochs", EPOCHS, "--seed", seed]
        run = bench.feedline("train", spec, *flags)
        ours.append(run | {"epoch_s": min(epoch["seconds"] for epoch in run["epochs"])})
        if python:
            theirs.append(run_json([python, HERE / "peers" / "train.py", name, FASHION, *flags]))
    for title, unit, key, factor in [
        (f"the fastest of {EPOCHS} epochs", "s", "epoch_s", 1),
        (f"test accuracy after {EPOCHS} epochs", "%", "test_accuracy", 100),
    ]:
        own, peer = (
            factor * statistics.median(run[key] for run in runs) if runs else None
            for runs in (ours, theirs)
        )
        bench.record(
            Result(f"{name.upper()}: {title}", unit, own or 0, {"PyTorch": peer}, unit == "s")
        )


def measure(bench: Bench) -> None:
    if not FASHION.exists():
        raise Missing("it needs Debian's package dataset-fashion-mnist")
    compare(bench, "mlp")
    compare(bench, "cnn")
    compare_builds(bench)
