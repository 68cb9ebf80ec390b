"""Trains a tiny model under a framework, for test_frameworks.py.

Each line of input is a run, as JSON. The frameworks are imported once, and each rank of each run is
a fork. The answer is a line with the ranks' exit codes.
"""

import json
import os
import pathlib
import random
import signal
import sys
import tempfile
import traceback
import types

import accelerate
import feedline as fl
import feedline.torch.accelerate
import feedline.torch.lightning
import feedline.torch.transformers
import lightning
import torch
import transformers
from feedline.torch import DataLoader
from lightning.pytorch.plugins.environments import LightningEnvironment

ROWS, BATCH, EPOCHS = 40, 4, 3


class Noisy(torch.utils.data.Dataset):
    def __len__(self):
        return ROWS

    def __getitem__(self, index):
        return {"index": index, "noise": torch.rand(()) + random.random()}


class Stream(torch.utils.data.IterableDataset):
    def __init__(self, rank=0, ranks=1):
        self.share = range(rank, ROWS, ranks)

    def __iter__(self):
        return map(Noisy().__getitem__, random.sample(self.share, len(self.share)))


def add_noise(row, rng):
    return {"index": row["index"], "noise": rng.random()}


def data_of(run):
    if run.data == "dataset":
        return Noisy()
    if run.data == "DataLoader":
        return DataLoader(Noisy(), BATCH, shuffle=True, num_workers=run.workers, seed=run.seed)
    if run.data == "iterable":  # Lightning leaves its division to the dataset
        share = (run.rank, run.ranks) if run.framework.startswith("lightning") else ()
        return DataLoader(Stream(*share), BATCH, num_workers=run.workers, seed=run.seed)
    rows = fl.range(ROWS, shuffle=True)
    if run.data != "Loader":
        rows = fl.generator(lambda: range(ROWS), names="index").shuffle(8)
    options = {
        "Loader": {},
        "epoch_batches": {"epoch_batches": ROWS // BATCH // run.ranks},
        "no length": {"remainder": "keep"},
    }[run.data]
    shard = "env" if run.ranks > 1 else "none"
    return fl.Loader(rows.map(add_noise).batch(BATCH), shard=shard, tensors="torch", **options)


class Model(torch.nn.Module):
    """It notes the rows of each step, and ends its process at the step that it is told."""

    def __init__(self, run):
        super().__init__()
        nn = torch.nn
        self.net = nn.Sequential(nn.Linear(2, 8), nn.Dropout(run.dropout), nn.Linear(8, 1))
        self.run, self.steps = run, 0

    def forward(self, index, noise, labels=None):
        if self.training:
            if self.steps == self.run.kill_after:
                os.kill(os.getpid(), signal.SIGKILL)
            self.steps += 1
            self.run.note(index.tolist())
        inputs = torch.stack([index / ROWS, noise.float()], 1)
        return {"loss": (self.net(inputs)[:, 0] - index % 2).square().mean()}


def optimizer_of(model):
    return torch.optim.SGD(model.parameters(), 0.05, momentum=0.9)


def under_lightning(run, model):
    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = model

        def train_dataloader(self):
            return data_of(run)

        def training_step(self, batch):
            return self.model(**batch)["loss"]

        def configure_optimizers(self):
            return optimizer_of(self)

    when = {"every_n_train_steps": run.save_every} if run.save_every else {}
    callbacks = [lightning.pytorch.callbacks.ModelCheckpoint(run.folder, "{step:03}", **when)]
    if run.framework == "lightning":
        callbacks.append(feedline.torch.lightning.ExactResume())
    trainer = lightning.Trainer(
        **{"accelerator": "cpu", "devices": run.ranks, "max_epochs": EPOCHS, "logger": False},
        strategy="ddp" if run.ranks > 1 else "auto",
        plugins=[LightningEnvironment()],
        callbacks=callbacks,
        reload_dataloaders_every_n_epochs=run.reload,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    given = data_of(run) if run.framework == "lightning alone" and not run.reload else None
    trainer.fit(Module(), given, ckpt_path=max(run.folder.glob("*.ckpt"), default=None))


def under_transformers(run, model):
    steps = -(-ROWS // BATCH // run.ranks // run.accumulate) * EPOCHS
    arguments = transformers.TrainingArguments(
        run.folder,
        **{"use_cpu": True, "report_to": [], "disable_tqdm": True, "learning_rate": 0.05},
        per_device_train_batch_size=BATCH,
        dataloader_num_workers=run.workers,
        gradient_accumulation_steps=run.accumulate,
        max_steps=steps,
        **({"save_steps": run.save_every} if run.save_every else {"save_strategy": "epoch"}),
    )
    trainer = feedline.torch.transformers.Trainer(model, arguments, train_dataset=data_of(run))
    trainer.train(resume_from_checkpoint=any(run.folder.glob("checkpoint-*")))
    assert trainer.evaluate(data_of(run))["eval_runtime"]


def under_accelerate(run, model):
    accelerator = accelerate.Accelerator(cpu=True, gradient_accumulation_steps=run.accumulate)
    model, optimizer = accelerator.prepare(model, optimizer_of(model))
    loader = feedline.torch.accelerate.prepare(accelerator, data_of(run))
    if (run.folder / "state").exists():
        accelerator.load_state(run.folder / "state")
    steps = 0
    while loader.epoch < EPOCHS:
        for batch in loader:
            with accelerator.accumulate(model):
                accelerator.backward(model(**batch)["loss"])
                optimizer.step()
                optimizer.zero_grad()
            steps += accelerator.sync_gradients
            if run.save_every and accelerator.sync_gradients and steps % run.save_every == 0:
                accelerator.save_state(run.folder / "state")
                accelerator.wait_for_everyone()
        if not run.save_every:
            accelerator.save_state(run.folder / "state")
            accelerator.wait_for_everyone()
    uneven = feedline.torch.accelerate.prepare(accelerator, DataLoader(range(11), BATCH))
    assert torch.cat([*map(accelerator.gather_for_metrics, uneven)]).tolist() == [*range(11)]


def be_rank(run, meeting):
    torch.set_num_threads(1)
    torch.manual_seed(0)
    model = Model(run)
    torch.manual_seed(run.rank if run.framework != "lightning alone" else 0)
    random.seed(run.rank)
    if run.ranks > 1:
        # The ranks meet through a file, since PyTorch's TCP store listens on every interface.
        place = {"RANK": run.rank, "LOCAL_RANK": run.rank, "MASTER_ADDR": "127.0.0.1"}
        place |= {"WORLD_SIZE": run.ranks, "LOCAL_WORLD_SIZE": run.ranks, "MASTER_PORT": 1}
        os.environ.update({name: str(value) for name, value in place.items()})
        group = {"rank": run.rank, "world_size": run.ranks}
        torch.distributed.init_process_group("gloo", f"file://{meeting}/ranks", **group)
    with (run.folder / f"{run.name}-{run.rank}.jsonl").open("w", buffering=1) as log:
        run.note = lambda what: print(json.dumps(what), file=log)
        globals()[f"under_{run.framework.split()[0]}"](run, model)
        run.note(torch.nn.utils.parameters_to_vector(model.parameters()).tolist())
    if run.ranks > 1:
        torch.distributed.barrier()


def start(run, meeting):
    if pid := os.fork():
        return pid
    try:
        signal.alarm(120)
        os.dup2(2, 1)
        be_rank(run, meeting)
        os._exit(0)
    finally:
        traceback.print_exc()
        os._exit(1)


def main():
    for line in sys.stdin:
        run = types.SimpleNamespace(**json.loads(line))
        run.folder, pids = pathlib.Path(run.folder), []
        with tempfile.TemporaryDirectory() as meeting:
            for rank in range(run.ranks):
                run.rank = rank
                pids.append(start(run, meeting))
            codes = [os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in pids]
        print(json.dumps(codes), flush=True)


if __name__ == "__main__":
    main()
