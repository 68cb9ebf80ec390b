"""Fine-tunes T5 to turn one text into another, with batches of texts of like length.

python t5_fine_tuning.py articles.jsonl tuned --source article --target summary --steps 10
"""

import argparse

import feedline as fl
import torch
import transformers
from feedline import ops
from huggingface_hub import snapshot_download

MODEL = "google-t5/t5-small"


def batches(given: argparse.Namespace, folder: str) -> fl.Dataset:
    """The one `pad` is T5's pad token. The mask is padded with 0, and the labels with -100."""
    return (
        fl.jsonl(given.pairs, index=True, shuffle=True)
        .map(
            ops.join([given.source], prefix=given.prefix, output="prompt"),
            ops.tokenize(folder, column="prompt", max_length=512, attention_mask=True),
            ops.tokenize(folder, column=given.target, max_length=128, output="labels"),
        )
        .select("input_ids", "attention_mask", "labels")
        .repeat()
        .bucket([64, 128, 256], size=given.batch, pad=0)
        .select("input_ids", "attention_mask", "labels")
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", help="JSON lines with two texts in each")
    parser.add_argument("output", help="the folder to save the tuned model in")
    parser.add_argument("--model", help=f"a model's folder; by default {MODEL} is downloaded")
    parser.add_argument("--source", default="text", help="the column that the model reads")
    parser.add_argument("--target", default="summary", help="the column that it learns to write")
    parser.add_argument("--prefix", default="summarize: ", help="the words that name the task")
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--batch", type=int, default=8, help="pairs in a step")
    parser.add_argument("--rate", type=float, default=3e-4)
    given = parser.parse_args()

    folder = given.model or snapshot_download(MODEL, allow_patterns=["*.json", "*.safetensors"])
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder, dtype=torch.float32)
    model.to(device).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=given.rate)

    data = batches(given, folder).take(given.steps)
    with fl.Loader(data, seed=7, tensors="torch", device=device) as loader:
        for step, batch in enumerate(loader, 1):
            loss = model(**batch).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            print(f"step {step}: loss {loss.item():.3f}", flush=True)

    model.save_pretrained(given.output)
    transformers.AutoTokenizer.from_pretrained(folder).save_pretrained(given.output)


if __name__ == "__main__":
    main()
