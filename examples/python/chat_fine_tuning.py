"""Fine-tunes a chat model on conversations, which are packed whole into rows.

python chat_fine_tuning.py chats.jsonl tuned --steps 10
"""

import argparse

import feedline as fl
import torch
import transformers
from feedline import ops
from huggingface_hub import snapshot_download

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def batches(chats: str, folder: str, length: int, size: int) -> fl.Dataset:
    """A row that is cut before the assistant speaks has nothing to train on, and is skipped."""
    return (
        fl.jsonl(chats, index=True, shuffle=True)
        .map(ops.chat(folder, max_length=length), on_error="skip", max_errors="5%")
        .repeat()
        .pack_examples(length)
        .batch(size)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chats", help="JSON lines with messages, or with prompt and completion")
    parser.add_argument("output", help="the folder to save the tuned model in")
    parser.add_argument("--model", help=f"a model's folder; by default {MODEL} is downloaded")
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--length", type=int, default=1024, help="tokens in a row")
    parser.add_argument("--batch", type=int, default=1, help="rows in a step")
    parser.add_argument("--rate", type=float, default=5e-5)
    given = parser.parse_args()

    folder = given.model or snapshot_download(MODEL, allow_patterns=["*.json", "*.safetensors"])
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    model.to(device).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=given.rate)

    data = batches(given.chats, folder, given.length, given.batch).take(given.steps)
    with fl.Loader(data, seed=7, tensors="torch", device=device) as loader:
        for step, batch in enumerate(loader, 1):
            # With its cache on, the model would let a conversation see those before it in the row.
            loss = model(**batch, use_cache=False).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            print(f"step {step}: loss {loss.item():.3f}", flush=True)

    model.save_pretrained(given.output)
    transformers.PreTrainedTokenizerFast.from_pretrained(folder).save_pretrained(given.output)


if __name__ == "__main__":
    main()
