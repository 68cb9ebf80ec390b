"""Conversations to ids and labels, from a file, against a peer that is handed them in memory and
makes no labels."""

import json
import os
import subprocess

from harness import BUILD, Bench, Measure, Missing

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
WARM_EPOCHS = 20


def measure(bench: Bench) -> None:
    lines = bench.data("text/gsm8k/test.jsonl").read_text(encoding="utf-8").splitlines()
    turns = [
        [
            {"role": "user", "content": it["question"]},
            {"role": "assistant", "content": it["answer"]},
        ]
        for it in map(json.loads, lines)
    ]
    chats = bench.scratch / "chats.jsonl"
    chats.write_text("".join(json.dumps({"messages": chat}) + "\n" for chat in turns))

    python = bench.python_with("transformers")
    if python is None:
        raise Missing("it needs transformers; see --python")
    model = bench.hub_tokenizer(MODEL)
    subprocess.run(
        [python, "-m", "feedline.chat", model, model / "feedline-chat.json"],
        env={**os.environ, "PYTHONPATH": str(BUILD / "python")},
        capture_output=True,
        check=True,
    )
    spec = bench.spec(
        f"pipeline:\n  - jsonl: {json.dumps(str(chats))}\n"
        f"  - map: {{ops: [chat: {json.dumps(str(model))}]}}\n"
        "  - select: [input_ids, labels]\n  - batch: {size: 32, pad: 0}\n"
    )

    def ours(epochs: int) -> Measure:
        """The warm figure counts the first pass too. Neither side counts loading the tokenizer."""
        return (
            lambda: epochs * len(turns) / bench.feedline("run", spec, "--epochs", epochs)["seconds"]
        )

    for when, epochs in ("first", 1), ("warm", WARM_EPOCHS):
        peer = bench.peer("transformers", "chats_per_s", "chat.py", model, chats, when)
        title = f"GSM8K chats, SmolLM2, {when} pass"
        bench.compare(title, "chats/s", ours(epochs), {"apply_chat_template": peer})
