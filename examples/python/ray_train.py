"""The job of ddp.py on Ray Train, which starts the ranks again if one dies.

python ray_train.py results
"""

import argparse
import os
import pathlib
import tempfile
from typing import Any

import job
import ray
import ray.train.torch
import torch


def save(checkpoint: job.Checkpoint) -> None:
    """Every rank reports, and the first one's report holds the files."""
    first = ray.train.get_context().get_world_rank() == 0
    with tempfile.TemporaryDirectory() as folder:
        if first:
            torch.save(checkpoint, pathlib.Path(folder, "checkpoint.pt"))
        files = ray.train.Checkpoint.from_directory(folder) if first else None
        ray.train.report({"step": checkpoint["step"]}, checkpoint=files)


def run_rank(config: dict[str, Any]) -> None:
    first = ray.train.get_context().get_world_rank() == 0
    resume = None
    if files := ray.train.get_checkpoint():
        with files.as_directory() as folder:
            resume = torch.load(pathlib.Path(folder, "checkpoint.pt"))
    if first:
        print(f"process {os.getpid()} starts after step {resume['step'] if resume else 0}")
    # Ray Train sets the variables that torchrun does, so shard="env" needs nothing more.
    digest = job.train(config["data"], config["epochs"], resume, save)
    if first:
        config["result"].write_text(f"weights {digest}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=pathlib.Path, help="a folder that every node can reach")
    parser.add_argument("--data", default=job.FASHION_MNIST, help="the folder of Fashion-MNIST")
    parser.add_argument("--epochs", type=int, default=2)
    arguments = parser.parse_args()
    results = arguments.results.resolve()

    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    ray.init(include_dashboard=False)
    # So that no node needs job.py.
    ray.cloudpickle.register_pickle_by_value(job)  # type: ignore[no-untyped-call, unused-ignore]
    # The dataset travels to the ranks as a small pickle: a description, with none of the rows.
    config = {
        "data": job.batches(arguments.data),
        "epochs": arguments.epochs,
        "result": results / "weights.txt",
    }
    ray.train.torch.TorchTrainer(
        run_rank,
        train_loop_config=config,
        scaling_config=ray.train.ScalingConfig(num_workers=2),
        run_config=ray.train.RunConfig(
            name="fashion",
            storage_path=str(results),
            failure_config=ray.train.FailureConfig(max_failures=3),
            checkpoint_config=ray.train.CheckpointConfig(num_to_keep=2),
        ),
    ).fit()
    print((results / "weights.txt").read_text())


if __name__ == "__main__":
    main()
