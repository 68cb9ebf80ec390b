"""Ids are those of the `tokenizers` package: for published files, and for each part of a file."""

import functools
import itertools
import json
import os
import pathlib
import random
import runpy
import unicodedata

import numpy as np
import pytest

fl = pytest.importorskip("feedline")
tokenizers = pytest.importorskip("tokenizers")
models, norm = tokenizers.models, tokenizers.normalizers
pre, post = tokenizers.pre_tokenizers, tokenizers.processors

PUBLISHED = [
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-cased",
    "google-bert/bert-base-multilingual-cased",
    "openai-community/gpt2",
    "FacebookAI/roberta-base",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "google-t5/t5-small",
    "FacebookAI/xlm-roberta-base",
    "google/flan-t5-small",
]
LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN = LLAMA3.replace("{1,3}", "")
O200K = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+"
    r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
CHARACTERS = [chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000]
# Those whose classes PCRE2 can be trusted to know.
OLD = [c for c in CHARACTERS[:0x3100] if unicodedata.ucd_3_2_0.category(c) != "Cn"]
FRAGMENTS = [
    *"          \n\n\t\r\x00\x01\x0b\x7f\x85\xa0\xad\u180e\u200b\u2003\u3000\ufffd'''.,!-_/09",
    *"aeAEİıßΣſéÅ¨ﬁ½²٣中文가\u1100\u1161\u11a7\u11a8\u0301\u0323\u0334\u0345\u0958\ufdfa😀",
    *["the", "The", "ing", "unaffable", "'s", "'S", "'ll", "'Re", "'ſ", "12345", "\r\n", "x" * 60],
    *["[MASK]", "[mask]", "<mask>", "<|endoftext|>", "<|im_start|>", "</s>", "<a>", "<a>>", "Ab"],
    *["▁", "000", "<s>", "<unk>", "<0x0A>", "＜/s＞", "\u200d", "\u0600", "ｶﾞ", "क्", "©", "🇩"],
    *["\u093c", "\u0e33", "न\u093c", "\u3099", "\uff76\u200c", "\ufe0f"],
]


def random_texts(count, alphabet=CHARACTERS, seed=1):
    draw = random.Random(seed)

    def part():
        return draw.choice(draw.choices([FRAGMENTS, OLD, alphabet], [12, 2, 1])[0])

    return ["".join(part() for _ in range(draw.randrange(40))) for _ in range(count)]


def every_character():
    blocks = (CHARACTERS[at : at + 64] for at in range(0, len(CHARACTERS), 64))
    return ["".join(f"a{c}b {c}1{c}.{c}\u0301 " for c in block) for block in blocks]


def run(transform, **columns):
    with fl.Loader(fl.arrays(columns).map(transform)) as loader:
        return list(loader)


@functools.lru_cache(1)
def load(path):
    """Both sides. The last is kept, since a large file takes `tokenizers` a second."""
    return fl.ops.tokenize(path), tokenizers.Tokenizer.from_file(str(path))


def assert_same_ids(path, texts):
    ours, theirs = load(path)
    for text, row in zip(texts, run(ours, text=texts), strict=True):
        assert row["input_ids"].tolist() == theirs.encode_batch_fast([text])[0].ids, ascii(text)


@functools.cache
def try_download(name):
    hub = pytest.importorskip("huggingface_hub")
    try:
        return hub.hf_hub_download(name, "tokenizer.json", etag_timeout=3)
    except OSError:
        return None


def download(name):
    return try_download(name) or pytest.skip(f"needs {name} from the Hugging Face hub")


@pytest.fixture(scope="module")
def exhaustive():
    """Everything, with FEED_TEST_EXHAUSTIVE=1, which takes minutes; otherwise a sample."""
    return bool(os.environ.get("FEED_TEST_EXHAUSTIVE"))


@pytest.fixture(scope="module", params=[*PUBLISHED, "llama2"])
def whole_file(request, tmp_path_factory):
    if request.param in PUBLISHED:
        return download(request.param)
    path = tmp_path_factory.mktemp("llama2") / "tokenizer.json"
    path.write_text(trained("llama2"), encoding="utf-8")
    return path


def test_real_text(whole_file, shared_data, exhaustive):
    lines = []
    for path in sorted((shared_data / "text").glob("*/*")):
        own = path.read_text(encoding="utf-8").split("\n")
        lines += own if exhaustive else own[:: 4 if len(own) < 200 else 30]
    assert_same_ids(whole_file, lines)


def test_random_unicode(whole_file, exhaustive):
    texts = random_texts(30_000 if exhaustive else 2000)
    if exhaustive:
        texts += every_character()
    assert_same_ids(whole_file, texts)


def test_a_virama_joins_graphemes():
    """It decides whether Precompiled drops the accent, with the letter that it replaces."""
    firsts, seconds = "\u0915\u09a1\u0b21\u0d15\u0b95a", "\u0958\u09dc\u0b5c\u0a5b"
    links = ["", *"\u094d\u09cd\u0b4d\u0bcd\u093e\u093c\u0301\u200c\u200d"]
    parts = itertools.product(firsts, links, links, seconds, "\u0334")
    assert_same_ids(download("FacebookAI/xlm-roberta-base"), list(map("".join, parts)))


def assert_same_places(row, wanted):
    assert row["input_ids"].tolist() == wanted.ids
    assert row["word_ids"].tolist() == [-1 if word is None else word for word in wanted.word_ids]
    assert list(map(tuple, row["offset_mapping"].tolist())) == wanted.offsets


def plain_texts(count):
    """With nothing that a normalizer reorders or removes, where `tokenizers` loses its place."""
    draw = random.Random(4)
    parts = [*"     \n,.'aeÉß½中가😀ﬁя", "the", "unaffable", "12345", "</s>", "<mask>", "[MASK]"]
    return ["".join(draw.choices(parts, k=draw.randrange(30))) for _ in range(count)]


def test_offsets_and_words(whole_file, request, exhaustive):
    theirs = load(whole_file)[1]
    texts = plain_texts(300)
    if exhaustive:
        for path in sorted((request.getfixturevalue("shared_data") / "text").glob("*/*")):
            texts += path.read_text(encoding="utf-8").split("\n")
    rows = run(fl.ops.tokenize(whole_file, offsets=True, word_ids=True), text=texts)
    for row, wanted in zip(rows, theirs.encode_batch(texts), strict=True):
        assert_same_places(row, wanted)


@pytest.mark.parametrize("name", [PUBLISHED[0], PUBLISHED[4], PUBLISHED[6]])
def test_words_that_are_already_split(name, tmp_path):
    lists = [text.split(" ") if text else [] for text in plain_texts(200)]
    (tmp_path / "a.jsonl").write_text("".join(json.dumps({"text": x}) + "\n" for x in lists))
    theirs = tokenizers.Tokenizer.from_file(download(name))
    theirs.enable_truncation(20)
    options = {"split_into_words": True, "offsets": True, "word_ids": True, "max_length": 20}
    data = fl.jsonl(tmp_path / "a.jsonl").map(fl.ops.tokenize(download(name), **options))
    with fl.Loader(data) as loader:
        for row, words in zip(loader, lists, strict=True):
            assert_same_places(row, theirs.encode(words, is_pretokenized=True))


@pytest.mark.parametrize("name", [PUBLISHED[0], PUBLISHED[4]])
@pytest.mark.parametrize("truncation", ["only_first", "only_second"])
def test_one_text_is_cut_or_moved_along(name, truncation):
    """`tokenizers` 0.23 stops encoding at max_length, and so loses the later windows. Its windows
    are therefore made from the whole text here."""
    theirs = tokenizers.Tokenizer.from_file(download(name))
    theirs.post_processor, processor = None, theirs.post_processor
    order = 1 if truncation == "only_second" else -1
    pairs = [(text[:3], text * 3)[::order] for text in plain_texts(100)]
    windows = []
    for number, pair in enumerate(pairs):
        kept, cut = (theirs.encode(text, add_special_tokens=False) for text in pair[::order])
        cut.truncate(24 - processor.num_special_tokens_to_add(True) - len(kept), stride=4)
        parts = [cut, *cut.overflowing]
        windows += [(number, processor.process(*(kept, part)[::order])) for part in parts]
    columns = {"text": [x for x, _ in pairs], "other": [x for _, x in pairs], "n": np.arange(100)}
    options = {"pair": "other", "max_length": 24, "truncation": truncation}
    options |= dict.fromkeys(["offsets", "word_ids", "sequence_ids"], True)

    rows = run(fl.ops.tokenize(download(name), stride=4, **options), **columns)
    assert len(rows) > 3 * len(pairs)
    for row, (number, wanted) in zip(rows, windows, strict=True):
        assert row["n"] == number
        assert_same_places(row, wanted)
        assert row["sequence_ids"].tolist() == [-1 if x is None else x for x in wanted.sequence_ids]
    firsts = dict(reversed(windows))
    for row in run(fl.ops.tokenize(download(name), **options), **columns):
        assert_same_places(row, firsts[int(row["n"])])


@pytest.mark.parametrize("name", [PUBLISHED[0], PUBLISHED[5]])
def test_split_special_tokens(name):
    texts = random_texts(500)
    theirs = tokenizers.Tokenizer.from_file(download(name))
    theirs.encode_special_tokens = True
    ours = run(fl.ops.tokenize(download(name), split_special_tokens=True), text=texts)
    assert [row["input_ids"].tolist() for row in ours] == [
        each.ids for each in theirs.encode_batch_fast(texts)
    ]


def test_a_saved_truncation_and_padding_do_nothing(tmp_path):
    tokenizer = tokenizers.Tokenizer.from_file(download(PUBLISHED[0]))
    texts = ["word " * 50, "word"]
    wanted = [encoding.ids for encoding in tokenizer.encode_batch(texts)]
    tokenizer.enable_truncation(8)
    tokenizer.enable_padding(length=8)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    assert [
        row["input_ids"].tolist() for row in run(fl.ops.tokenize(tmp_path), text=texts)
    ] == wanted


def test_a_special_token_that_is_split_is_not_spelt_by_unigram():
    """`tokenizers` finds it again in the vocabulary. SentencePiece never does."""
    path = download("google-t5/t5-small")
    (row,) = run(
        fl.ops.tokenize(path, special_tokens=False, split_special_tokens=True),
        text=["a</s> ＜/s＞"],
    )
    tokens = map(tokenizers.Tokenizer.from_file(path).id_to_token, row["input_ids"])
    assert list(tokens) == ["▁", "a", "<unk>", "/", "s", ">", "▁", "<unk>", "/", "s", ">"]


def byte_level(*before, **options):
    return pre.Sequence([*before, pre.ByteLevel(**{"add_prefix_space": False} | options)])


def split(pattern, behavior="isolated", **options):
    return byte_level(pre.Split(tokenizers.Regex(pattern), behavior, **options), use_regex=False)


@functools.cache
def trained(kind):
    """A small model, as JSON. The BPE merges across spaces and digits, so each cut shows."""
    texts = [text.replace("\0", "") for text in random_texts(1500, OLD, seed=2)]
    if kind == "llama2":
        pytest.importorskip("sentencepiece")
        root = pathlib.Path(__file__).parents[4]
        texts += (root / "docs/architecture.md").read_text(encoding="utf-8").split("\n")
        train = runpy.run_path(str(root / "tools/bench/peers/llama_layout.py"))["train"]
        return train(texts, 5000).to_str()
    if kind == "unigram":
        # The BPE's tokens, with scores that often tie.
        pieces = json.loads(trained("llama2"))["model"]["vocab"]
        scores = [(piece, -(1 + number % 7) / 3) for piece, number in pieces.items()]
        return tokenizers.Tokenizer(models.Unigram(scores, 0, byte_fallback=True)).to_str()
    if kind == "characters":
        tokenizer = tokenizers.Tokenizer(models.BPE(unk_token="<unk>"))
        tokenizer.pre_tokenizer = pre.Metaspace(split=False)
        trainer = tokenizers.trainers.BpeTrainer(
            vocab_size=1500, limit_alphabet=90, special_tokens=["<unk>"]
        )
    elif kind == "wordpiece":
        tokenizer = tokenizers.Tokenizer(models.WordPiece(unk_token="[UNK]"))
        tokenizer.pre_tokenizer = pre.WhitespaceSplit()
        trainer = tokenizers.trainers.WordPieceTrainer(vocab_size=6000, special_tokens=["[UNK]"])
    else:
        tokenizer = tokenizers.Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = byte_level(use_regex=False)
        alphabet = pre.ByteLevel.alphabet()
        trainer = tokenizers.trainers.BpeTrainer(vocab_size=3000, initial_alphabet=alphabet)
    trainer.show_progress = False
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer.to_str()


def token(content, **options):
    return tokenizers.AddedToken(content, **{"normalized": False} | options)


ADDED = [
    token("<a>", rstrip=True),
    token("<a>>", lstrip=True),
    token("the", single_word=True),
    token("AB", normalized=True),
    token("  ", normalized=True),
    token("_"),
]
BERT = pre.BertPreTokenizer()
REWRITES = norm.Sequence(
    [
        norm.Replace("''", '"'),
        norm.NFKD(),
        norm.StripAccents(),
        norm.Replace(tokenizers.Regex(" {2,}"), "<space>"),
        norm.Replace("\n", ""),
        norm.Strip(right=False),
        norm.Lowercase(),
    ]
)
PARTS = {
    "llama3": ("bpe", None, split(LLAMA3), []),
    "qwen": ("bpe", norm.NFC(), split(QWEN), []),
    "o200k": ("bpe", None, split(O200K), []),
    "escapes": ("bpe", None, split(r"\S+$|^\d|[\u4e00-\u9fa5\p{Greek}]+|\p{P}\s"), []),
    "groups": ("bpe", None, split(r"'(?i:[sdmt]|(ll))é?|ss|\x41{1,2}?|\x{e9}"), []),
    "removed": ("bpe", None, split(r"[\s,]+", "removed"), []),
    "inverted": ("bpe", None, split(r"\p{L}+", "removed", invert=True), []),
    "literal": ("bpe", None, byte_level(pre.Split(". ", "isolated")), []),
    "prefix": ("bpe", norm.NFKC(), byte_level(add_prefix_space=True), ADDED),
    "digits": ("bpe", norm.NFD(), byte_level(pre.Digits(), add_prefix_space=True), []),
    "punctuation": ("bpe", norm.NFKD(), byte_level(pre.Punctuation()), []),
    "unsplit": ("bpe", norm.Lowercase(), byte_level(use_regex=False), ADDED),
    "cleaned": ("bpe", norm.BertNormalizer(), byte_level(), []),
    "words": ("bpe", None, byte_level(pre.Whitespace(), add_prefix_space=True), []),
    "accents": ("wordpiece", norm.Sequence([norm.NFD(), norm.StripAccents()]), BERT, []),
    "kept": ("wordpiece", norm.BertNormalizer(False, False, False, True), BERT, ADDED),
    "spaces": ("wordpiece", norm.BertNormalizer(), pre.WhitespaceSplit(), []),
    "whole": ("wordpiece", None, None, ADDED),
    "mistral": ("llama2", None, pre.Metaspace(prepend_scheme="first", split=False), ADDED),
    "gemma": ("llama2", norm.Replace(" ", "▁"), pre.Split(" ", "merged_with_previous"), []),
    "prepended": (
        "llama2",
        norm.Sequence([norm.Prepend("▁"), norm.Replace(" ", "▁")]),
        None,
        ADDED,
    ),
    "across": ("characters", None, pre.Metaspace(prepend_scheme="never", split=False), []),
    "marked": ("characters", norm.NFKC(), pre.Sequence([pre.Digits(), pre.Metaspace("_")]), []),
    "lattice": ("unigram", norm.Strip(), pre.Metaspace(split=False), ADDED[:4]),
    "albert": ("unigram", REWRITES, pre.Metaspace(), []),
    "first": ("unigram", REWRITES, pre.Metaspace(prepend_scheme="first"), ADDED[:3]),
    "falcon": ("bpe", None, byte_level(pre.Punctuation("contiguous")), []),
    "next": ("bpe", None, byte_level(pre.Punctuation("merged_with_next")), []),
    **{
        f"{behavior}-{invert}": ("bpe", None, split(r"[ ,e]", behavior, invert=invert), [])
        for behavior in ("merged_with_previous", "merged_with_next", "contiguous")
        for invert in (False, True)
    },
}


@pytest.mark.parametrize("name", PARTS)
def test_each_part(name, tmp_path, exhaustive):
    kind, normalizer, pre_tokenizer, added = PARTS[name]
    tokenizer = tokenizers.Tokenizer.from_str(trained(kind))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, pre_tokenizer
    tokenizer.add_tokens(added)
    tokenizer.save(str(tmp_path / "t.json"))
    texts = random_texts(15_000 if exhaustive else 1000, OLD)
    if exhaustive and name in ("qwen", "punctuation", "words"):
        texts += every_character()
    assert_same_ids(tmp_path / "t.json", texts)


@pytest.mark.parametrize(
    "changes",
    [{"ignore_merges": True}, {}, {"unk_token": "a"}, {"unk_token": "a", "fuse_unk": True}],
    ids=str,
)
def test_bpe_with_missing_bytes_and_merges(changes, tmp_path):
    file = json.loads(trained("bpe"))
    file["pre_tokenizer"]["pretokenizers"][0]["use_regex"] = True
    model = file["model"]
    model["vocab"] = {text: id for text, id in model["vocab"].items() if not {"Ì", "e"} & set(text)}
    merges = [pair for pair in model["merges"] if "".join(pair) in model["vocab"]]
    model |= {"merges": [" ".join(pair) for at, pair in enumerate(merges) if at % 3], **changes}
    (tmp_path / "t.json").write_text(json.dumps(file))
    assert_same_ids(tmp_path / "t.json", random_texts(1000))


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"fuse_unk": False},
        {"unk_token": None},
        {"byte_fallback": False},
        {"ignore_merges": True},
    ],
    ids=str,
)
@pytest.mark.parametrize("merged_bytes", [[], [["<0x01>", "▁"]]], ids=["plain", "merged"])
def test_byte_fallback_that_lacks_bytes(changes, merged_bytes, tmp_path):
    file = json.loads(trained("llama2"))
    model = file["model"] | changes
    model["vocab"]["<0x01>▁"] = model["vocab"].pop("<0xE1>")
    model["merges"] += merged_bytes
    (tmp_path / "t.json").write_text(json.dumps(file | {"model": model}))
    assert_same_ids(tmp_path / "t.json", [*random_texts(400), "a\x01 b"])


TEMPLATE = post.TemplateProcessing("s:1 $A:2", "$B:1 s s:3 $A:0", [("s", 5)])
PROCESSORS = {
    "none": None,
    "bert": post.BertProcessing(("sep", 1), ("cls", 2)),
    "roberta": post.RobertaProcessing(("sep", 1), ("cls", 2)),
    "template": TEMPLATE,
    "sequence": post.Sequence([post.ByteLevel(), TEMPLATE]),
}


@pytest.mark.parametrize("name", PROCESSORS)
@pytest.mark.parametrize("pair", [False, True])
def test_templates_pairs_and_max_length(name, pair, tmp_path):
    tokenizer = tokenizers.Tokenizer.from_str(trained("bpe"))
    tokenizer.pre_tokenizer, tokenizer.post_processor = byte_level(), PROCESSORS[name]
    tokenizer.add_tokens(ADDED)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    firsts, seconds = random_texts(400), random_texts(400, seed=3)
    inputs = list(zip(firsts, seconds, strict=True)) if pair else firsts
    for special_tokens, max_length in [(True, 999), (False, 999), (True, 21), (False, 30)]:
        tokenizer.enable_truncation(max_length)
        tokenize = fl.ops.tokenize(
            tmp_path,
            pair="second" if pair else None,
            special_tokens=special_tokens,
            max_length=max_length,
            token_type_ids=True,
            attention_mask=True,
        )
        theirs = tokenizer.encode_batch(inputs, add_special_tokens=special_tokens)
        for row, wanted in zip(run(tokenize, text=firsts, second=seconds), theirs, strict=True):
            assert row["input_ids"].tolist() == wanted.ids
            assert row["token_type_ids"].tolist() == wanted.type_ids
            assert row["attention_mask"].tolist() == wanted.attention_mask


def test_the_memo_overflows_and_stays_right():
    draw = np.random.default_rng(1)
    letters = np.array(list("абвгдежзийкмнопр  "))
    texts = ["".join(draw.choice(letters, 4000)) for _ in range(200)]
    path = download(PUBLISHED[3])
    theirs = tokenizers.Tokenizer.from_file(path).encode_batch_fast(texts)
    with fl.Loader(fl.arrays({"text": texts}).map(fl.ops.tokenize(path), workers=1)) as loader:
        for _ in range(2):
            assert [row["input_ids"].tolist() for row in loader] == [each.ids for each in theirs]


@pytest.mark.parametrize("form", ["NFC", "NFD", "NFKC", "NFKD"])
def test_normalize_text(form):
    texts = random_texts(2000) + ["".join(CHARACTERS[at::997]) for at in range(997)]
    # Python may know a Unicode version less than utf8proc.
    texts = ["".join(c for c in text if unicodedata.category(c) != "Cn") for text in texts]
    ours = run(fl.ops.normalize_text(form.lower()), text=texts)
    for text, row in zip(texts, ours, strict=True):
        assert row["text"] == unicodedata.normalize(form, text), ascii(text)
