"""The examples, the guide and the command, used as the guide says."""

import gzip
import json
import re
import shutil

import pytest

END_OF_TEXT = 50256


@pytest.fixture
def folder(tmp_path, root, shared_data):
    for name in ("language_model.yaml", "news_topics.yaml"):
        shutil.copy(root / "examples" / name, tmp_path)
    for name in ("gpt2", "bert-base-uncased"):
        (tmp_path / name).symlink_to(shared_data / "tokenizers" / name)
    (tmp_path / "news.csv").symlink_to(shared_data / "text" / "ag_news" / "test.csv")
    return tmp_path


def write_documents(folder, texts):
    folder.mkdir()
    for part in range(2):
        lines = "".join(json.dumps({"text": text}) + "\n" for text in texts[part::2])
        (folder / f"{part}.jsonl.gz").write_bytes(gzip.compress(lines.encode()))


def test_the_language_model_feed_mixes_by_weight_and_resumes(folder):
    fl = pytest.importorskip("feedline")
    np = pytest.importorskip("numpy")
    # "the" is token 1169 and " the" 262; "a" is 64 and " a" 257.
    write_documents(folder / "web", ["the" + " the" * n for n in range(300)])
    write_documents(folder / "books", ["a" + " a" * n for n in range(300)])
    with fl.load(folder / "language_model.yaml") as loader:
        batches, state = [], None
        for batch in loader:
            batches.append(batch)
            state = loader.state_dict() if len(batches) == 40 else state
    ids = np.concatenate([batch["input_ids"] for batch in batches])
    assert ids.shape == (800, 1024)
    assert 2.7 < (ids == 1169).sum() / (ids == 64).sum() < 3.3
    flat = ids.ravel()
    assert set(flat[1:][flat[:-1] == END_OF_TEXT]) == {1169, 64}

    with fl.load(folder / "language_model.yaml") as loader:
        loader.load_state_dict(state)
        assert np.array_equal(np.concatenate([batch["input_ids"] for batch in loader]), ids[320:])


def test_the_news_classifier_learns(folder, command):
    if not re.search(r"^ +(feedline )?train ", command("--help").stdout, re.M):
        pytest.skip("needs a build with the trainer")
    assert command.json("train", folder / "news_topics.yaml")["test_accuracy"] >= 0.85


def test_the_batches_of_the_guide_have_what_a_model_takes(folder, root, monkeypatch):
    fl = pytest.importorskip("feedline")
    monkeypatch.chdir(folder)
    (folder / "t5-small").symlink_to("bert-base-uncased")
    write_documents(folder / "corpus", ["the" + " the" * n for n in range(200)])
    rows = {
        "articles": [{"article": "a", "summary": "a a"}, {"article": "a a", "summary": "a"}],
        "sentences": [{"words": ["an", "unaffable", "cat"]}],
        "questions": [{"question": "who", "context": "a " * 500}],
    }
    for name, own in rows.items():
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in own))
    names = {}
    for code in re.findall(r"```python\n(.*?)```", (root / "docs/text.md").read_text(), re.S):
        exec(re.sub(r"hf://[^/]+/", "", code), names)

    with fl.Loader(names["packed"]) as loader:
        batch = next(iter(loader))
    assert list(batch) == ["input_ids", "position_ids", "labels"]
    assert ((batch["labels"] == -100) == (batch["position_ids"] == 0)).all()
    with fl.Loader(names["padded"]) as loader:
        batch = next(iter(loader))
    assert list(batch) == ["input_ids", "attention_mask", "labels"]
    padding = batch["attention_mask"] == 0
    assert padding.any()
    assert ((batch["labels"] == -100) == padding).all()
    assert ((batch["input_ids"] == END_OF_TEXT) == padding).all()

    (batch,) = fl.Loader(names["summaries"])
    assert (batch["labels"] == -100).tolist() == [[False] * 4, [False] * 3 + [True]]
    (row,) = fl.Loader(names["tagged"])
    assert row["word_ids"].tolist() == [-1, 0, 1, 1, 1, 2, -1]
    spans = [row["offset_mapping"][row["sequence_ids"] == 1] for row in fl.Loader(names["windows"])]
    assert [(each[0, 0], each[-1, 1]) for each in spans] == [(0, 759), (504, 999)]


def test_a_counted_vocabulary_is_looked_up(tmp_path, command):
    (tmp_path / "lines.txt").write_text("The cat, the hat.\nthe  Cat!\n")
    clean = "normalize_text: {lowercase: true, strip_punctuation: true}"
    spec = f"pipeline: [text: lines.txt, map: {{ops: [{clean}]}}]"
    (tmp_path / "count.yaml").write_text(spec)
    flags = ["--words", "--min-count", 2, "--reserved", "<pad>", "--reserved", "a,|b"]
    done = command("vocabulary", "count.yaml", "words.txt", *flags, cwd=tmp_path)
    assert done.stdout == "Wrote 4 entries to words.txt\n"
    assert (tmp_path / "words.txt").read_text() == "<pad>\na,|b\nthe\ncat\n"
    assert (
        ".txt" in command("vocabulary", "count.yaml", "count.yaml", cwd=tmp_path, status=2).stderr
    )

    fl = pytest.importorskip("feedline")
    data = fl.text(tmp_path / "lines.txt")
    data = data.map(fl.ops.normalize_text(lowercase=True, strip_punctuation=True))
    path = tmp_path / "again.txt"
    assert data.save_vocabulary(path, words=True, max_size=3, reserved=["?"]) == 3
    with fl.Loader(data.map(fl.ops.lookup(path=path, words=True, unknown="?"))) as loader:
        assert [row["text"].tolist() for row in loader] == [[1, 2, 1, 0], [1, 2]]


def test_a_line_that_is_not_utf8_is_named(tmp_path, root, command):
    (tmp_path / "lines.txt").write_bytes(b"ab\nab\ncaf\xe9\n")
    shutil.copy(root / "tests/fuzz/seeds/tokenizer/bpe.json", tmp_path)
    spec = tmp_path / "spec.yaml"
    spec.write_text("pipeline: [text: lines.txt, map: {ops: [tokenize: bpe.json]}]")
    assert re.search(r"lines\.txt\D+3\b.*UTF-8", command("run", spec, status=1).stderr)
