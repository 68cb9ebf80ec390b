"""The files that the released programs name. They are written by hand, so that no library's
update changes a byte of them: a saved state holds offsets into them."""

import gzip
import io
import json
import pathlib
import shutil
import struct
import tarfile
import zlib

import numpy as np

WORDS = ["the", "cat", "sat", "on", "a", "mat", "and", "dog", "ran"]


def write(name, data):
    path = pathlib.Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    data = data.encode() if isinstance(data, str) else data
    path.write_bytes(gzip.compress(data, 0, mtime=0) if path.suffix == ".gz" else data)


def picture(number, height=30, width=40, channels=3):
    """Smooth, so that a better filter changes little, and lopsided, so that another crop does."""
    y, x, c = np.ogrid[:height, :width, :channels]
    ramp = (4 + number % 3 + c) * x + (2 + number % 5 + 2 * c) * y + 37 * number + 60 * c
    return abs(ramp % 510 - 255).astype(np.uint8)


def png(pixels):
    height, width, channels = pixels.shape
    chunks = [
        b"IHDR" + struct.pack(">IIBBxxx", width, height, 8, 2 * (channels == 3)),
        b"IDAT" + zlib.compress(b"".join(b"\0" + line.tobytes() for line in pixels), 0),
        b"IEND",
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(it) - 4) + it + struct.pack(">I", zlib.crc32(it)) for it in chunks
    )


def idx(array):
    return struct.pack(f">xxBB{array.ndim}I", 8, array.ndim, *array.shape) + array.tobytes()


def sentence(number, length):
    return " ".join(WORDS[(number + i * i + i * number) % len(WORDS)] for i in range(length))


def lines(count, make):
    return "".join(f"{make(number)}\n" for number in range(count))


def write_photos():
    classes = ["cat", "dog"]
    for n in range(66):
        write(f"photos/{classes[n % 2]}/{n}.png", png(picture(n)))
    for n, folder in enumerate(["train/ant", "train/bee", "valid/bee"]):
        write(f"{folder}/1.png", png(picture(n)))
    for n in range(3):
        write(f"segmentation/{n}.png", png(picture(n)))
        write(f"segmentation/mask-{n}.png", png(picture(n, channels=1) // 32))
    write("segmentation/pairs.csv", "photo,labels\n" + lines(3, lambda n: f"{n}.png,mask-{n}.png"))
    pair = "segmentation/{0}.png,segmentation/mask-{0}.png,neutral,A cat!".format
    write("pairs.csv", "image,mask,label,text\n" + lines(3, pair))
    write("classes.txt", "cat\ndog\n")
    labels = lines(66, lambda n: f"{classes[n % 2]}/{n}.png,{classes[n % 2]}")
    write("labels.csv", "file,species\n" + labels)
    for shard in range(4):
        with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as tar:
            for n in range(17 * shard, 17 * shard + 17):
                for kind, data in ("cls", b"%d" % (n % 7)), ("png", png(picture(n))):
                    member = tarfile.TarInfo(f"{n}.{kind}")
                    member.size = len(data)
                    tar.addfile(member, io.BytesIO(data))
        write(f"shards/train-{shard:03}.tar", file.getvalue())


def write_tensors(root):
    for part in range(5):
        rows = [bytes([n % 10]) + picture(n + part, 32, 32).tobytes() for n in range(30)]
        write(f"cifar-10-batches-bin/data_batch_{part + 1}.bin", b"".join(rows))
    for name, count in ("train", 140), ("t10k", 20):
        images = np.stack([picture(n % 10 + n // 70, 28, 28, 1)[..., 0] for n in range(count)])
        write(f"fashion/{name}-images-idx3-ubyte.gz", idx(images))
        write(f"fashion/{name}-labels-idx1-ubyte.gz", idx(np.arange(count, dtype=np.uint8) % 10))
    samples = [picture(n, 28, 28, 1).tobytes() + struct.pack("<i", n) for n in range(5)]
    write("samples.bin", b"".join(samples))
    shutil.copy(root / "tests/sources/formats/boxes.tfrecord", "train-1.tfrecord")


def write_texts():
    for kind, folder in enumerate(["web", "books", "corpus"]):
        for part in range(2):
            texts = [sentence(n + part + 3 * kind, 20 + 9 * n) for n in range(30)]
            write(f"{folder}/{part}.jsonl.gz", "\n".join(json.dumps({"text": it}) for it in texts))
    write("news.csv", lines(50, lambda n: f"{n % 4 + 1},{sentence(n % 4, 3)},{sentence(n, n % 7)}"))
    write("sales-1.csv", "price,count\n1.5,2\n,3\n")
    write("words.txt", "<unk>\ncat\n")
    offer = {"image": list(range(9)), "input_ids": [5, 6], "label": 1, "price": 2.5}
    write("offers.jsonl", json.dumps(offer))

    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    tokens = [*"Ġacdeghmnorst", "at", "Ġc", "Ġcat", "th", "the"]
    bpe = {"type": "BPE", "merges": ["a t", "Ġ c", "Ġc at", "t h", "th e"]}
    pieces = {
        "type": "WordPiece",
        "unk_token": "[UNK]",
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
    }
    for name, split, model, vocabulary in [
        ("gpt2", byte_level, bpe, tokens),
        ("bert-base-uncased", {"type": "BertPreTokenizer"}, pieces, ["[PAD]", "[UNK]", *WORDS]),
    ]:
        model["vocab"] = {token: number for number, token in enumerate(vocabulary)}
        tokenizer = {"version": "1.0", "pre_tokenizer": split, "model": model}
        write(f"{name}/tokenizer.json", json.dumps(tokenizer))


def write_all(root):
    write_photos()
    write_tensors(root)
    write_texts()
