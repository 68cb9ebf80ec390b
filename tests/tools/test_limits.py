"""Input past a limit is refused by name, in a process that has too little memory to try it."""

import gzip
import resource
import struct
import tarfile
import zlib

import pytest

MEMORY = 1 << 30


def cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))


def png_header(side):
    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    header = chunk(b"IHDR" + struct.pack(">II5B", side, side, 8, 2, 0, 0, 0))
    return (
        b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT" + zlib.compress(bytes(99))) + chunk(b"IEND")
    )


def endless(start=b""):
    """Four gigabytes of one letter, in four megabytes."""
    return gzip.compress(start) + gzip.compress(b"x" * (1 << 22)) * 1024


def tar_header(size):
    member = tarfile.TarInfo("0.jpg")
    member.size = size
    return member.tobuf()


def tfrecord_header(size):
    length, crc = struct.pack("<Q", size), 0xFFFFFFFF
    for byte in length:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return length + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def laughs():
    lists = [f"&a{n + 1} [{', '.join([f'*a{n}'] * 10)}]" for n in range(12)]
    return f"range: {{count: 1, indices: [&a0 0, {', '.join(lists)}]}}"


DECODE = "files: input, map: [decode_image: {column: data}]"
CASES = {
    "pixels": (DECODE, lambda: png_header(60_000), "max_pixels"),
    "pixels of a result": (
        f"{DECODE[:-1]}, resize: 60000]",
        lambda: b"P5 1 1 255\nx",
        "2^30 pixels",
    ),
    "line": ("text: input", endless, "256 MiB"),
    "csv record": ("csv: input", lambda: endless(b'a,b\n1,2\n3,"'), "256 MiB"),
    "json line": ("jsonl: input", lambda: endless(b'{"a": "'), "256 MiB"),
    "json nesting": ("jsonl: input", lambda: b'{"a": ' + b"[" * 10**6, "128"),
    "tar member": ("tar: input", lambda: endless(tar_header(3 << 30)), "1024 MiB"),
    "tfrecord": ("tfrecord: input", lambda: endless(tfrecord_header(3 << 30)), "1024 MiB"),
    "yaml nesting": ("[" * 10**6 + "]" * 10**6, bytes, "64"),
    "yaml aliases": (laughs(), bytes, "aliases"),
    "workers": (
        "range: 1, map: {ops: [cast: {dtype: int8, column: index}], workers: 1025}",
        bytes,
        "1024",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_refused_by_name(command, tmp_path, name):
    steps, content, limit = CASES[name]
    (tmp_path / "input").write_bytes(content())
    (tmp_path / "spec.yaml").write_text(f"pipeline: [{steps}]")
    status = 2 if content is bytes else 1
    done = command("run", "spec.yaml", cwd=tmp_path, status=status, preexec_fn=cap_memory)
    assert limit in done.stderr
