"""Megabytes per second of a peer tokenizer on every core, with the lines already in memory.

python text.py tokenizers|tiktoken TOKENIZER_FOLDER TEXT_FILE first|warm
"""

import json
import os
import pathlib
import sys
import time
from collections.abc import Callable

GPT2_SPLIT = r"""'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s"""


def with_tokenizers(folder: pathlib.Path, lines: list[str]) -> Callable[[], object]:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    return lambda: tokenizer.encode_batch_fast(lines)


def with_tiktoken(folder: pathlib.Path, lines: list[str]) -> Callable[[], object]:
    """One call for each core on a long string, which is tiktoken's fastest use."""
    import tiktoken
    from tiktoken.load import data_gym_to_mergeable_bpe_ranks

    ranks = data_gym_to_mergeable_bpe_ranks(str(folder / "merges.txt"), str(folder / "vocab.json"))
    gpt2 = tiktoken.Encoding("gpt2", pat_str=GPT2_SPLIT, mergeable_ranks=ranks, special_tokens={})
    cores = len(os.sched_getaffinity(0))
    parts = ["\n".join(lines[core::cores]) for core in range(cores)]
    return lambda: gpt2.encode_ordinary_batch(parts, num_threads=cores)


def main() -> None:
    peer, folder, file, when = sys.argv[1:]
    text = pathlib.Path(file).read_bytes()
    prepare = {"tokenizers": with_tokenizers, "tiktoken": with_tiktoken}[peer]
    encode = prepare(pathlib.Path(folder), text.decode().split("\n"))
    if when == "warm":
        encode()
    start = time.perf_counter()
    kept = encode()
    seconds = time.perf_counter() - start
    del kept  # freeing the result is not timed
    print(json.dumps({"mb_per_s": len(text) / 1e6 / seconds}))


if __name__ == "__main__":
    main()
