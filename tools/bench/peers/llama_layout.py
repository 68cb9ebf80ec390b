"""Trains a BPE with `sentencepiece` as Llama 2's was trained, and saves it in that file's layout.

python llama_layout.py TOKENIZER_JSON SIZE TEXT_FILE...
"""

import io
import json
import pathlib
import sys
from collections.abc import Iterable

import sentencepiece
from tokenizers import Tokenizer, models, normalizers, processors


def train(lines: Iterable[str], size: int) -> Tokenizer:
    saved = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=saved,
        model_type="bpe",
        vocab_size=size,
        byte_fallback=True,
        split_digits=True,
        allow_whitespace_only_pieces=True,
        remove_extra_whitespaces=False,
        normalization_rule_name="identity",
        num_threads=1,
        minloglevel=2,
    )
    model = sentencepiece.SentencePieceProcessor(model_proto=saved.getvalue())
    ids = {model.id_to_piece(number): number for number in range(size)}
    # SentencePiece joins any two neighbours that make a piece, the earliest piece first.
    cuts = ((piece[:at], piece[at:]) for piece in ids for at in range(1, len(piece)))
    merges = [(left, right) for left, right in cuts if left in ids and right in ids]
    tokenizer = Tokenizer(
        models.BPE(ids, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True)
    )
    tokenizer.normalizer = normalizers.Sequence(
        [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    )
    tokenizer.post_processor = processors.TemplateProcessing(
        "<s> $A", "<s> $A <s>:1 $B:1", [("<s>", ids["<s>"])]
    )
    tokenizer.add_special_tokens(["<unk>", "<s>", "</s>"])
    return tokenizer


def main() -> None:
    output, size, *files = sys.argv[1:]
    texts = (pathlib.Path(file).read_text(encoding="utf-8") for file in files)
    train((line for text in texts for line in text.split("\n")), int(size)).save(output)
    print(json.dumps({"saved": output}))


if __name__ == "__main__":
    main()
