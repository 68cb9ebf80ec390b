"""Trains a small BERT from scratch to restore hidden words, on a text file with a passage a line.

python masked_lm.py passages.txt model --steps 100
"""

import argparse

import feedline as fl
import torch
import transformers
from feedline import ops
from huggingface_hub import snapshot_download

TOKENIZER = "google-bert/bert-base-uncased"
LONGEST = 128


def batches(passages: str, folder: str, tokens: int) -> fl.Dataset:
    """Each pass hides other words. Short passages make larger batches than long ones."""
    return (
        fl.text(passages, index=True, shuffle=True)
        .filter(column="text", matches=r"\S")
        .repeat()
        .map(
            ops.tokenize(folder, max_length=LONGEST, attention_mask=True),
            ops.mask_tokens(folder, whole_words=True),
        )
        .bucket([16, 32, 64], max_tokens=tokens, pad="[PAD]")
        .select("input_ids", "attention_mask", "labels")
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("passages")
    parser.add_argument("output", help="the folder to save the model in")
    parser.add_argument("--tokenizer", help=f"a folder; by default {TOKENIZER} is downloaded")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--tokens", type=int, default=2048, help="in a batch, with its padding")
    parser.add_argument("--width", type=int, default=128)
    parser.add_argument("--layers", type=int, default=2)
    parser.add_argument("--rate", type=float, default=1e-3)
    given = parser.parse_args()

    folder = given.tokenizer or snapshot_download(TOKENIZER, allow_patterns="tokenizer*")
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    config = transformers.BertConfig(
        vocab_size=len(tokenizer),
        hidden_size=given.width,
        intermediate_size=4 * given.width,
        num_hidden_layers=given.layers,
        num_attention_heads=2,
        max_position_embeddings=LONGEST,
    )
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = transformers.BertForMaskedLM(config)
    model.to(device).train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=given.rate)

    data = batches(given.passages, folder, given.tokens).take(given.steps)
    with fl.Loader(data, seed=7, tensors="torch", device=device) as loader:
        for step, batch in enumerate(loader, 1):
            loss = model(**batch).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            print(f"step {step}: loss {loss.item():.3f}", flush=True)

    model.save_pretrained(given.output)
    tokenizer.save_pretrained(given.output)


if __name__ == "__main__":
    main()
