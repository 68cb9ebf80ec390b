"""Small model folders in the manner of the well-known families, and conversations for them."""

import json
import pathlib
import random
import re

import pytest

tokenizers = pytest.importorskip("tokenizers")
pytest.importorskip("jinja2")
norm, pre = tokenizers.normalizers, tokenizers.pre_tokenizers

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
THINKING = ("<think>", "</think>")
TEMPLATES = pathlib.Path(__file__).parent / "templates"
WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
FRAGMENTS = [
    *["the", "The", " cat", " sat", "ing", "user", "assistant", "123", "'s", "naïve", "中文", "😀"],
    *["\n\n", "  ", "\r\n", "e\u0301", *'   \n\n\t\x1c\x85\xa0\u180e\u2003\u200b.,]<|>"\\\0'],
]

# The first two special tokens begin and end a text.
SPECIAL_TOKENS = {
    "llama": "<|begin_of_text|> <|eot_id|> <|start_header_id|> <|end_header_id|> <|eom_id|> "
    "<|python_tag|>",
    "mistral": "<s> </s> [TOOL_CALLS] [TOOL_RESULTS] [/TOOL_RESULTS]",
    "gemma": "<bos> <eos> <start_of_turn> <end_of_turn>",
    "qwen": "<|endoftext|> <|im_end|> <|im_start|>",
}


def say(role, content, **more):
    return {"role": role, "content": content, **more}


def text(draw, more=()):
    return "".join(draw.choices([*FRAGMENTS, *more], k=draw.choice([0, 1, 2, 6, 12])))


def conversations(count, more=(), shuffled=0.0):
    """Each has an assistant's turn. In a share of them, one role is out of place."""
    draw, made = random.Random(count), []
    for _ in range(count):
        roles = ["system"] * draw.randrange(2) + (["user", "assistant"] * 4)[: draw.randint(2, 7)]
        if draw.random() < shuffled:
            roles.insert(draw.randrange(len(roles)), draw.choice(["system", "user", "assistant"]))
        made.append([say(role, text(draw, more)) for role in roles])
    return made


def train(family):
    """Its merges reach over the seams of template and message."""
    draw = random.Random(0)
    corpus = [f"{seam}{text(draw)}{seam}" for seam in ("\n", "\n\n", "] ", " [") for _ in range(99)]
    byte_level = family in ("llama", "qwen")
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(byte_fallback=not byte_level))
    if byte_level:
        split = pre.Split(tokenizers.Regex(WORDS), "isolated")
        tokenizer.pre_tokenizer = pre.Sequence([split, pre.ByteLevel(False, use_regex=False)])
    elif family == "mistral":
        tokenizer.pre_tokenizer = pre.Metaspace(prepend_scheme="first", split=False)
    if family in ("qwen", "gemma"):
        tokenizer.normalizer = norm.NFC() if byte_level else norm.Replace(" ", "▁")
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=400 if byte_level else 150,
        initial_alphabet=pre.ByteLevel.alphabet() if byte_level else [],
        max_token_length=8,
        show_progress=False,
    )
    tokenizer.train_from_iterator([each.replace("\0", "") for each in corpus], trainer)
    definition = json.loads(tokenizer.to_str())
    vocabulary = definition["model"]["vocab"]
    for byte in () if byte_level else range(256):
        vocabulary[f"<0x{byte:02X}>"] = len(vocabulary)
    return tokenizers.Tokenizer.from_str(json.dumps(definition))


def marked_template(family):
    """With the tags by which `transformers` tells what the assistant says."""
    return (TEMPLATES / f"{family}.jinja").read_text()


def save(folder, family, template=None, **token_options):
    """Without those tags, as templates are published."""
    tokenizer, specials = train(family), SPECIAL_TOKENS[family].split()
    options = {"normalized": False, **token_options}
    tokenizer.add_special_tokens([tokenizers.AddedToken(each, **options) for each in specials])
    if family == "qwen":
        tokenizer.add_tokens([tokenizers.AddedToken(each, normalized=False) for each in THINKING])
    folder.mkdir(exist_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"))
    last = {"__type": "AddedToken", "content": specials[1]}
    config = {"bos_token": specials[0], "eos_token": last}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    bare = re.sub(r"%(-?) (?:end)?generation (-?)%", r"#\1 \2#", marked_template(family))
    (folder / "chat_template.jinja").write_text(template or bare)
    return folder
