"""Training on a made-up table with missing values and categories, beside scikit-learn's MLP."""

import json
import pathlib
import random
import statistics
import subprocess
import time

from harness import HERE, Bench, Result, run_json

EPOCHS = 30
REGIONS = {"north": 1.0, "south": -1.0, "east": 0.3, "west": -0.2, "": 0.6}
PLANS = {"basic": -1.0, "plus": 0.5, "family": 1.5}

SPEC = """
train:
  - csv: {path: train.csv, index: true, shuffle: true}
  - map: &prepare
      ops:
        - standardize: {columns: [age, income, debt], figures: figures.json}
        - lookup: {column: region, path: region.txt, one_hot: true}
        - lookup: {column: plan, path: plan.txt, one_hot: true}
        - stack: {columns: [features, region, plan], flat: true}
        - lookup: {column: stays, path: stays.txt, output: label}
  - select: [features, label]
  - batch: 200
test: [csv: test.csv, map: *prepare, batch: 1000]
input: features
model: [fully_connected: {units: 100, activation: relu}, fully_connected: 2]
optimizer: adam
"""


def write_table(path: pathlib.Path, rows: int, draw: random.Random) -> None:
    lines = ["age,income,debt,region,plan,stays"]
    for _ in range(rows):
        age, income, debt = (draw.gauss(0, 1) for _ in range(3))
        region, plan = draw.choice(list(REGIONS)), draw.choice(list(PLANS))
        score = age * PLANS[plan] + income - debt**2 + 1 + REGIONS[region] + draw.gauss(0, 0.3)
        numbers = (40 + 12 * age, 50_000 + 18_000 * income, 0.3 + 0.1 * debt)
        fields = [f"{number:.6g}" if draw.random() > 0.08 else "" for number in numbers]
        lines.append(",".join([*fields, region, plan, "yes" if score > 0 else "no"]))
    path.write_text("\n".join(lines), encoding="utf-8")


def train(bench: Bench, spec: pathlib.Path, flags: list[object]) -> dict[str, float]:
    """With the commands that count the figures and the vocabularies."""
    start, table = time.perf_counter(), bench.scratch / "train.csv"
    (bench.scratch / "figures.json").write_text(json.dumps(bench.feedline("describe", table)))
    for column in "region", "plan", "stays":
        words = ["vocabulary", table, bench.scratch / f"{column}.txt", "--column", column]
        subprocess.run([bench.command, *map(str, words)], capture_output=True, check=True)
    accuracy = bench.feedline("train", spec, *flags)["test_accuracy"]
    return {"seconds": time.perf_counter() - start, "test_accuracy": accuracy}


def measure(bench: Bench) -> None:
    draw, tables = random.Random(0), [bench.scratch / "train.csv", bench.scratch / "test.csv"]
    for table in tables:
        write_table(table, 20_000, draw)
    spec, python = bench.spec(SPEC), bench.python_with("sklearn")
    ours, theirs = [], []
    for seed in range(bench.repeats):
        flags: list[object] = ["--epochs", EPOCHS, "--seed", seed]
        ours.append(train(bench, spec, flags))
        if python:
            theirs.append(run_json([python, HERE / "peers" / "table.py", *tables, *flags]))
    for title, unit, key, factor in [
        (f"{EPOCHS} epochs of 20,000 rows", "s", "seconds", 1),
        ("test accuracy", "%", "test_accuracy", 100),
    ]:
        own, peer = (
            factor * statistics.median(run[key] for run in runs) if runs else None
            for runs in (ours, theirs)
        )
        bench.record(Result(f"Table: {title}", unit, own or 0, {"scikit-learn": peer}, unit == "s"))
