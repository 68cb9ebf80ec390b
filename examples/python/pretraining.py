"""Tokenize once, then train a small GPT on a weighted mix, with any number of ranks at each start.

python pretraining.py tokenize 'web/*.jsonl.gz' web.npy --tokenizer gpt2/tokenizer.json
python pretraining.py tokenize 'books/*.jsonl.gz' books.npy --tokenizer gpt2/tokenizer.json
torchrun --nproc-per-node 4 pretraining.py train run.pt web.npy=3 books.npy=1 --steps 100
torchrun --nproc-per-node 3 pretraining.py train run.pt web.npy=3 books.npy=1 --steps 200
"""

import argparse
import os
import pathlib
from typing import Any

import feedline as fl
import torch
from torch import nn

WIDTH = 64
SAVE_EVERY = 50


class Gpt(nn.Module):
    def __init__(self, words: int, length: int) -> None:
        super().__init__()
        self.words = nn.Embedding(words, WIDTH)
        self.places = nn.Parameter(torch.zeros(length, WIDTH))
        self.block = nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, dropout=0, batch_first=True)
        self.head = nn.Linear(WIDTH, words)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        """The loss of telling each id from those before it."""
        mask = nn.Transformer.generate_square_subsequent_mask(len(self.places))
        hidden = self.block(self.words(ids[:, :-1]) + self.places, mask, is_causal=True)
        return nn.functional.cross_entropy(self.head(hidden).flatten(0, 1), ids[:, 1:].flatten())


def tokenize(arguments: argparse.Namespace) -> None:
    """An .npy file records its type. Its rows have one length, so the last ids are left out."""
    (
        fl.jsonl(arguments.documents)
        .map(fl.ops.tokenize(arguments.tokenizer, special_tokens=False, split_special_tokens=True))
        .pack_sequences(256, separator=arguments.separator)
        .export(arguments.output, column="input_ids", types="uint32")
    )


def windows(corpora: list[str], length: int) -> fl.Dataset:
    inputs, weights = [], []
    for corpus in corpora:
        path, _, weight = corpus.rpartition("=")
        inputs.append(fl.tokens(path, length=length + 1, stride=length, shuffle=True).repeat())
        weights.append(float(weight))
    return fl.mix(inputs, weights=weights, indexed=True)


def train(arguments: argparse.Namespace) -> None:
    rank, world_size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    if arguments.rows % world_size:
        raise SystemExit(f"--rows must be a multiple of the {world_size} ranks")
    torch.distributed.init_process_group(
        "gloo", arguments.init_method, rank=rank, world_size=world_size
    )
    torch.manual_seed(0)
    net = Gpt(arguments.words, arguments.length)
    model = nn.parallel.DistributedDataParallel(net)
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)

    data = windows(arguments.corpora, arguments.length).batch(arguments.rows // world_size)
    with fl.Loader(data, seed=7, shard="env", tensors="torch") as loader:
        parts: dict[str, Any] = {"net": net, "optimizer": optimizer, "loader": loader}
        done = 0
        if arguments.checkpoint.exists():
            saved = torch.load(arguments.checkpoint)
            for name, part in parts.items():
                part.load_state_dict(saved[name])
            done = saved["step"]

        for step, batch in zip(range(done + 1, arguments.steps + 1), loader, strict=False):
            optimizer.zero_grad()
            loss = model(batch["input_ids"])
            loss.backward()
            optimizer.step()
            total = loss.detach()
            torch.distributed.all_reduce(total)
            if rank == 0:
                print(f"step {step} loss {total.item() / world_size:.5f}", flush=True)
            if rank == 0 and (step % SAVE_EVERY == 0 or step == arguments.steps):
                draft = arguments.checkpoint.with_suffix(".draft")
                torch.save({"step": step} | {k: it.state_dict() for k, it in parts.items()}, draft)
                draft.replace(arguments.checkpoint)
    torch.distributed.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)

    command = commands.add_parser("tokenize")
    command.set_defaults(run=tokenize)
    command.add_argument("documents", help="JSON lines with a member 'text'")
    command.add_argument("output", help="an .npy file")
    command.add_argument("--tokenizer", required=True, help="a tokenizer.json")
    command.add_argument("--separator", type=int, default=50256, help="the id after a document")

    command = commands.add_parser("train")
    command.set_defaults(run=train)
    command.add_argument("checkpoint", type=pathlib.Path, help="resumed from, if it exists")
    command.add_argument("corpora", nargs="+", metavar="FILE=WEIGHT")
    command.add_argument("--words", type=int, default=50257, help="the size of the vocabulary")
    command.add_argument("--length", type=int, default=128, help="tokens in a row")
    command.add_argument("--rows", type=int, default=12, help="in a step, on all ranks together")
    command.add_argument("--steps", type=int, default=100, help="the step to stop after")
    command.add_argument("--init-method", default="env://", help="how the ranks find each other")

    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
