"""Training on Fashion-MNIST. feedline's time includes its pipeline; PyTorch has no loader."""

import re
import statistics

from harness import FASHION, HERE, ROOT, Bench, Missing, Result, run_json

EPOCHS = 3


def compare(bench: Bench, name: str, repeats: int) -> None:
    # The example's network, with the peer's optimizer.
    example = (ROOT / "examples" / f"fashion_{name}.yaml").read_text(encoding="utf-8")
    spec = bench.spec(re.sub(r"(?m)^(optimizer|schedule):.*\n", "", example) + "optimizer: adam\n")
    python = bench.python_with("torch")
    ours, theirs = [], []
    for _ in range(repeats):
        run = bench.feedline("train", spec, "--epochs", EPOCHS)
        ours.append(run | {"epoch_s": min(epoch["seconds"] for epoch in run["epochs"])})
        if python:
            theirs.append(
                run_json([python, HERE / "peers" / "train.py", name, FASHION, "--epochs", EPOCHS])
            )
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
    compare(bench, "mlp", bench.repeats)
    compare(bench, "cnn", 1)  # one round takes most of a minute
