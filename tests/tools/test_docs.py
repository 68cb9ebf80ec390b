"""The manual: its generated pages are current, its links lead somewhere, and its examples run."""

import contextlib
import io
import json
import os
import pathlib
import re
import shutil
import subprocess
import sys
import textwrap

import numpy as np
import pyarrow.parquet
import pytest
import servers

ROOT = pathlib.Path(__file__).resolve().parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]

# The pages that are followed from top to bottom. Those that need a model are run by its tests.
GUIDES = [ROOT / "README.md"] + [
    ROOT / "docs" / f"{name}.md"
    for name in (
        "tutorial images detection preprocessing remote tuning c command export records"
    ).split()
]
STEP = re.compile(r"^```(\w+)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.M | re.S)
FILE_NAME = re.compile(r"(?:#|/\*) (\w+\.(?:yaml|c))( \*/)?\n")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def test_generated_files_and_the_public_surface_are_as_checked_in(build):
    words = [sys.executable, ROOT / "tools" / "generate.py", "--check", "--build", build]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", text)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_limits_are_listed_in_one_place():
    assert [it.name for it in PAGES if "| What | Limit |" in it.read_text()] == ["limits.md"]


@pytest.fixture(scope="module")
def folder(command, tmp_path_factory):
    """The files that the examples name."""
    image = pytest.importorskip("PIL.Image")
    folder = tmp_path_factory.mktemp("manual")
    (folder / "photos" / "cat").mkdir(parents=True)
    image.new("RGB", (40, 30)).save(folder / "photos" / "cat" / "1.jpg")
    image.new("P", (40, 30)).save(folder / "mask.png")
    shutil.copy(
        ROOT / "tests" / "sources" / "formats" / "boxes.tfrecord", folder / "train-1.tfrecord"
    )
    objects = {"boxes": [[4, 2, 30, 20]], "labels": [7]}
    shutil.copytree(ROOT / "tests/ops/text/chat/model", folder / "model")
    bert = json.loads((ROOT / "tests/fuzz/seeds/tokenizer/wordpiece.json").read_text())
    bert["added_tokens"] += [{"content": it, "special": True} for it in ("[MASK]", "[PAD]")]
    photo = {"id": 1, "file_name": "cat/1.jpg", "height": 30, "width": 40}
    outline = [[4, 2, 30, 2, 30, 20]]
    instance = {"image_id": 1, "category_id": 7, "bbox": [4, 2, 26, 18], "segmentation": outline}
    instance["keypoints"] = [9, 9, 2] * 17
    for name, text in {
        "chats.jsonl": json.dumps({"prompt": "the cat", "completion": "sat"}),
        "sales-1.csv": "price,count\n1.5,2\n,3\n",
        "samples.bin": "\0" * (28 * 28 + 4),
        "pairs.csv": "image,mask,label,text\nphotos/cat/1.jpg,mask.png,neutral,A cat!\n",
        "squad.json": json.dumps({"version": 1, "data": [{"title": "a"}]}),
        "train.csv": "age,income,town\n30,,Oslo\nNA,5,\n",
        "objects.jsonl": json.dumps({"image": "photos/cat/1.jpg", **objects}),
        "people.json": json.dumps({"images": [photo], "annotations": [instance]}),
        "words.txt": "<unk>\ncat\n",
        "passages.txt": "the cat sat\n",
        "bert.json": json.dumps(bert),
        "offers.jsonl": json.dumps({"image": [1] * 9, "input_ids": [5], "label": 1, "price": 2.5}),
        "photos.yaml": "pipeline: [image_folder: photos]",
    }.items():
        (folder / name).write_text(text)
    np.savez(folder / "mnist.npz", x_train=np.ones((2, 3)), y_train=np.ones(2), y_test=np.ones(1))
    for name in "web-00000.bin", "books-00000.bin":
        np.arange(5000, dtype=np.uint16).tofile(folder / name)
    photo = {"image": [(folder / "photos" / "cat" / "1.jpg").read_bytes()]}
    pyarrow.parquet.write_table(pyarrow.table(photo), folder / "train-1.parquet")
    command("pack", "photos.yaml", "photos-00000.feed", cwd=folder)
    (folder / "figures.json").write_text(
        command("describe", "train.csv", "--json", cwd=folder).stdout
    )
    command("vocabulary", "train.csv", "towns.txt", "--column", "town", cwd=folder)
    return folder


def whole_spec(block):
    """Puts around a fragment what its page leaves out."""
    if block.startswith("  - "):
        return "pipeline:\n  - image_folder: photos\n" + block
    if block.startswith("model:"):
        source = "jsonl: {path: offers.jsonl, types: {image: float32, price: float32}}"
        return f"train: [{source}, map: [reshape: [1, 3, 3]], batch: 1]\noptimizer: sgd\n{block}"
    if not block.startswith("- "):
        return block
    first = ["read_file: {column: image, output: image}", "read_file: {column: mask, output: mask}"]
    if "decode_image" not in block:
        first += ["decode_image", "decode_image: {column: mask, output: mask, mode: unchanged}"]
    steps = "".join(f"- {step}\n" for step in first) + block
    return "pipeline:\n- csv: pairs.csv\n- map:\n    ops:\n" + textwrap.indent(steps, "    ")


@pytest.mark.parametrize(
    "block",
    [
        pytest.param(block, id=page.name)
        for page in PAGES
        for block in blocks(page, "yaml")
        if not (page in GUIDES and FILE_NAME.match(block))
    ],
)
def test_each_spec_runs(command, folder, block):
    spec = whole_spec(block).replace("s3://my-bucket/", "")
    assert "://" not in spec, "a test contacts no other host"
    (folder / "spec.yaml").write_text(spec)
    if block.startswith("model:"):
        assert command.json("train", "spec.yaml", cwd=folder)["epochs"]
    else:
        assert command.json("run", "spec.yaml", cwd=folder)["rows"] > 0


def is_output(expected, printed):
    """Three dots stand for anything, and so does any run of spaces for another."""
    parts = [r"\s+".join(map(re.escape, part.split())) for part in expected.split("...")]
    return re.fullmatch(".*".join(parts), printed.strip(), re.S) is not None


@pytest.fixture
def desk(folder, build, command, tmp_path, monkeypatch):
    """A reader's folder and shell: photos, an installed library, and a bucket on loopback."""
    for name in "photos.yaml", "train.csv", "sales-1.csv":
        shutil.copy(folder / name, tmp_path)
    for number in range(64):
        path = tmp_path / "photos" / ("cat", "dog")[number % 2] / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(folder / "photos" / "cat" / "1.jpg", path)
    shutil.copytree(tmp_path / "photos", tmp_path / "train")
    shutil.copytree(tmp_path / "photos" / "dog", tmp_path / "valid" / "dog")
    shutil.make_archive(tmp_path / "photos", "zip", tmp_path / "photos")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    command("export", "photos", "shard.tar", cwd=tmp_path)
    (tmp_path / "feedline.pc").write_text(
        f"Name: feedline\nDescription:\nVersion: 0\nCflags: -Wall -Werror -I{ROOT / 'include'}\n"
        f"Libs: -L{build} -Wl,-rpath,{build} -lfeedline\n"
    )

    def serve(client):
        if "list-type" in client.path:
            return client.answer(200, (), b"<ListBucketResult/>")
        if not re.fullmatch(r"/my-bucket/train-\d{3}\.tar", client.path):
            return client.answer(404)
        client.path = str(tmp_path / "shard.tar")
        return servers.serve_files(client)

    for name in os.environ:
        if name.startswith(("AWS_", "FEEDLINE_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    with contextlib.closing(servers.Server(serve)) as bucket:
        monkeypatch.setenv("AWS_ENDPOINT_URL", bucket.url)
        for name in "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE":
            monkeypatch.setenv(name, os.devnull)
        monkeypatch.setenv("PKG_CONFIG_PATH", str(tmp_path))
        monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
        monkeypatch.setenv("PATH", str(command.path.resolve().parent), prepend=os.pathsep)
        monkeypatch.chdir(tmp_path)
        yield


def run_shell(script):
    script = script.replace("4711", str(os.getpid()))  # the job that a guide steers
    done = subprocess.run(
        ["bash", "-ec", script], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert done.returncode == ("# ends with status 1" in script), script + done.stdout
    return done.stdout


def run_python(code, names):
    if "torchvision" in code:
        pytest.importorskip("torchvision")
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, names)
    return printed.getvalue()


@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.name)
def test_a_reader_who_follows_the_page_sees_what_it_shows(desk, request, page):
    if "fashion-mnist" in page.read_text():
        request.getfixturevalue("fashion_mnist")
    names, ran = {"__name__": "__main__"}, 0
    for language, code, output in STEP.findall(page.read_text()):
        if name := FILE_NAME.match(code):
            pathlib.Path(name[1]).write_text(code)
        elif language in ("python", "sh"):
            printed = run_shell(code) if language == "sh" else run_python(code, names)
            assert not output or is_output(output, printed), f"{code}\nprinted\n{printed}"
            ran += 1
    assert ran


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    pytest.importorskip("mkdocs")
    site = tmp_path_factory.mktemp("site")
    words = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", site]
    done = subprocess.run(words, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return site


def test_the_site_can_be_searched(site):
    entries = json.loads((site / "search" / "search_index.json").read_text())["docs"]
    assert "storage.html#keys" in [it["location"] for it in entries if "HF_TOKEN" in it["text"]]


def test_the_site_shows_examples_and_angle_brackets(site):
    assert "adds &lt;column&gt;_length" in (site / "reference.html").read_text()
    assert "feed_loader_restore" in (site / "source/examples/callback.c.html").read_text()


def test_the_site_loads_nothing_from_another_host(site):
    loads = re.compile(r"""(?:<link[^>]* href=|\bsrc=|url\(|@import )["']?(?:https?:)?//\S+""")
    files = [*site.rglob("*.html"), *site.rglob("*.css")]
    assert files and [it for file in files for it in loads.findall(file.read_text())] == []


def test_every_switch_of_the_tests_is_explained():
    files = [it for it in (ROOT / "tests").rglob("*") if it.suffix in (".c", ".py")]
    switch = re.compile(r"FEED_(?:TEST_[A-Z_]+|FAULTS)\b")
    used = {name for file in files for name in switch.findall(file.read_text())}
    assert used == set(switch.findall((ROOT / "CONTRIBUTING.md").read_text()))


def test_the_transform_of_the_architecture_page_compiles():
    (code,) = blocks(ROOT / "docs" / "architecture.md", "c")
    flags = ["-std=c11", "-D_GNU_SOURCE", "-Wall", "-Werror", "-fsyntax-only", "-I.", "-Iinclude"]
    subprocess.run(["cc", *flags, "-xc", "-"], input=code, text=True, cwd=ROOT, check=True)
