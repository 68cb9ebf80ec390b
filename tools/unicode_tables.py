"""Writes ops/text/unicode_tables.inc: how the `tokenizers` package classes each character.

    python tools/unicode_tables.py > ops/text/unicode_tables.inc

That package draws on several Unicode versions at once, so no one library agrees with it. This asks
it about every code point, through its public normalizers and pre-tokenizers.
"""

import textwrap
import unicodedata
from collections.abc import Callable, Iterator
from typing import Any

import tokenizers
from tokenizers import Regex, normalizers, pre_tokenizers

CHARACTERS = [chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000]
BLOCKS = [CHARACTERS[at : at + 4096] for at in range(0, len(CHARACTERS), 4096)]
CLASS_BITS = 11


def changes(normalizer: Any, form: str = "{}") -> dict[str, str]:
    """What each character turns into, set in `form`, where that is something else."""
    found: dict[str, str] = {}
    for block in BLOCKS:
        texts = [form.format(character) for character in block]
        results = normalizer.normalize_str("||".join(texts)).split("||")
        if len(results) != len(texts) or block is BLOCKS[0]:
            results = [normalizer.normalize_str(text) for text in texts]
        found |= {c: new for c, old, new in zip(block, texts, results, strict=True) if new != old}
    return found


def alone(pre_tokenizer: Any) -> set[str]:
    """The characters that it cuts off from the letters around them."""
    pieces = (pre_tokenizer.pre_tokenize_str("a" + "a".join(block) + "a") for block in BLOCKS)
    return {text for block in pieces for text, _ in block if len(text) == 1} - {"a"}


def matching(pattern: str) -> set[str]:
    split = pre_tokenizers.Split(Regex(pattern + "+"), "removed", invert=True)
    pieces = (split.pre_tokenize_str("".join(block)) for block in BLOCKS)
    return {character for block in pieces for text, _ in block for character in text}


def removed(normalizer: Any) -> set[str]:
    return {character for character, result in changes(normalizer).items() if not result}


def bert(**steps: bool) -> Any:
    off = dict.fromkeys(["clean_text", "handle_chinese_chars", "strip_accents", "lowercase"], False)
    return normalizers.BertNormalizer(**off | steps)


def classes() -> list[set[str]]:
    """In the order of the bits in ops/text/unicode.h."""
    space = matching(r"\s")
    canonical = changes(normalizers.NFD())
    nfc: Callable[[str], str] = normalizers.NFC().normalize_str
    # A mark with a combining class changes places with one of the highest class, or the lowest.
    ordered = set(changes(normalizers.NFD(), "\u0345{}\u0334")) - set(canonical)
    composed = {part for parts in canonical.values() if len(nfc(parts)) == 1 for part in parts[1:]}
    return [
        matching(r"\p{L}"),
        matching(r"\p{N}"),
        space,
        set(CHARACTERS) - space - alone(pre_tokenizers.Whitespace()),
        alone(pre_tokenizers.Digits()),
        alone(pre_tokenizers.Punctuation()),
        removed(bert(clean_text=True)),
        removed(normalizers.StripAccents()),
        removed(bert(strip_accents=True)),
        set(changes(normalizers.NFKD())),
        ordered | composed,
    ]


def runs() -> Iterator[str]:
    bits = [0] * 0x110000
    for bit, members in enumerate(classes()):
        for character in members:
            bits[ord(character)] |= 1 << bit
    for code, value in enumerate(bits):
        if not code or value != bits[code - 1]:
            yield f"0x{code << CLASS_BITS | value:08x}"


def late_lowercase() -> Iterator[str]:
    for upper, lower in changes(normalizers.Lowercase()).items():
        if lower != upper.lower():
            yield f"{{0x{ord(upper):x},0x{ord(lower):x}}}"


def print_array(comment: str, declaration: str, items: Iterator[str]) -> None:
    print(f"\n/* {comment} */\nstatic const {declaration} = {{")
    print(textwrap.indent(textwrap.fill(", ".join(items) + ",", 96), "    "), "};", sep="\n")


if __name__ == "__main__":
    print(f"/* Written by tools/unicode_tables.py, from tokenizers {tokenizers.__version__}. */")
    print(f"enum {{ CLASS_BITS = {CLASS_BITS} }};")
    print_array(
        "The first code point of each run of like characters, above the bits of their classes.",
        "uint32_t class_runs[]",
        runs(),
    )
    print_array(
        f"Capitals newer than Unicode {unicodedata.unidata_version}, and their lower case.",
        "int32_t late_lowercase[][2]",
        late_lowercase(),
    )
