"""DistributedDataParallel under torchrun. Kill it at any time: run again, it ends the same.

torchrun --standalone --nproc-per-node 2 ddp.py checkpoint.pt
"""

import argparse
import os
import pathlib

import job
import torch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=pathlib.Path, help="resumed from, if it exists")
    parser.add_argument("--data", default=job.FASHION_MNIST, help="the folder of Fashion-MNIST")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--init-method", default="env://", help="how the ranks find each other")
    arguments = parser.parse_args()

    rank, world_size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    torch.distributed.init_process_group(
        "gloo", arguments.init_method, rank=rank, world_size=world_size
    )

    def say(line: str) -> None:
        if rank == 0:
            print(line, flush=True)

    def save(checkpoint: job.Checkpoint) -> None:
        if rank == 0:
            draft = arguments.checkpoint.with_suffix(".draft")
            torch.save(checkpoint, draft)
            draft.replace(arguments.checkpoint)
        say(f"saved step {checkpoint['step']}")

    resume = torch.load(arguments.checkpoint) if arguments.checkpoint.exists() else None
    if resume:
        say(f"resumed step {resume['step']}")
    say(f"weights {job.train(job.batches(arguments.data), arguments.epochs, resume, save)}")
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
