"""The manual: its generated pages are current, its links lead somewhere, and its examples run."""

import json
import pathlib
import re
import shutil
import subprocess
import sys
import tarfile
import textwrap

import numpy as np
import pyarrow.parquet
import pytest

ROOT = pathlib.Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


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
    objects = {"boxes": [[4, 2, 30, 20]], "labels": [7], "keypoints": [[[9, 9, 2]] * 17]}
    shutil.copytree(ROOT / "tests/ops/text/chat/model", folder / "model")
    photo = {"id": 1, "file_name": "cat/1.jpg", "height": 30, "width": 40}
    outline = [[4, 2, 30, 2, 30, 20]]
    instance = {"image_id": 1, "category_id": 7, "bbox": [4, 2, 26, 18], "segmentation": outline}
    for name, text in {
        "chats.jsonl": json.dumps({"prompt": "the cat", "completion": "sat"}),
        "sales-1.csv": "price,count\n1.5,2\n,3\n",
        "samples.bin": "\0" * (28 * 28 + 4),
        "pairs.csv": "image,mask,label,text\nphotos/cat/1.jpg,mask.png,neutral,A cat!\n",
        "squad.json": json.dumps({"version": 1, "data": [{"title": "a"}]}),
        "train.csv": "age,income,town\n30,,Oslo\nNA,5,\n",
        "objects.jsonl": json.dumps({"image": "photos/cat/1.jpg", **objects}),
        "instances.json": json.dumps({"images": [photo], "annotations": [instance]}),
        "words.txt": "<unk>\ncat\n",
        "offers.jsonl": json.dumps({"image": [1] * 9, "input_ids": [5], "label": 1, "price": 2.5}),
        "photos.yaml": "pipeline: [image_folder: photos]",
    }.items():
        (folder / name).write_text(text)
    np.savez(folder / "mnist.npz", x_train=np.ones((2, 3)), y_train=np.ones(2), y_test=np.ones(1))
    with tarfile.open(folder / "train-000.tar", "w") as shard:
        shard.add(folder / "photos" / "cat" / "1.jpg", "1.jpg")
    for number in range(1, 512):
        (folder / f"train-{number:03}.tar").symlink_to("train-000.tar")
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
    [pytest.param(block, id=page.name) for page in PAGES for block in blocks(page, "yaml")],
)
def test_each_spec_runs(command, folder, block):
    spec = whole_spec(block).replace("s3://my-bucket/", "")
    assert "://" not in spec, "a test contacts no other host"
    (folder / "spec.yaml").write_text(spec)
    if block.startswith("model:"):
        assert command.json("train", "spec.yaml", cwd=folder)["epochs"]
    else:
        assert command.json("run", "spec.yaml", cwd=folder)["rows"] > 0


def output_of(*words, cwd):
    return subprocess.check_output(words, cwd=cwd, text=True)


def test_the_programs_of_the_readme_run(build, folder):
    for language, name in [("python", "main.py"), ("yaml", "photos.yaml"), ("c", "main.c")]:
        (folder / name).write_text(*blocks(ROOT / "README.md", language))
    library = [f"-L{build}", f"-Wl,-rpath,{build}", "-lfeedline"]
    output_of("cc", "-Wall", "-Werror", f"-I{ROOT / 'include'}", "main.c", *library, cwd=folder)
    assert output_of("./a.out", cwd=folder) == f"{224 * 224 * 3} bytes of pixels\n"
    assert output_of(sys.executable, "main.py", cwd=folder) == "(1, 3, 224, 224) [0]\n"


def test_the_classes_of_the_image_guide(folder):
    (code,) = blocks(ROOT / "docs" / "images.md", "python")
    for name in "train/ant", "train/bee", "valid/bee":
        shutil.copytree(folder / "photos" / "cat", folder / name)
    program = f"import feedline as fl\n{code}print(*[row['label'] for row in fl.Loader(valid)])"
    assert output_of(sys.executable, "-c", program, cwd=folder) == "1\n"


def test_the_commands_of_the_record_guide(command, folder):
    (folder / "shrink.yaml").write_text(blocks(ROOT / "docs" / "records.md", "yaml")[0])
    (script,) = blocks(ROOT / "docs" / "records.md", "sh")
    output_of("bash", "-ec", f"PATH={command.path.parent}\n{script}", cwd=folder)
    assert (folder / "photos-00000.feed").exists()


def test_the_transform_of_the_architecture_page_compiles():
    (code,) = blocks(ROOT / "docs" / "architecture.md", "c")
    flags = ["-std=c11", "-D_GNU_SOURCE", "-Wall", "-Werror", "-fsyntax-only", "-I.", "-Iinclude"]
    subprocess.run(["cc", *flags, "-xc", "-"], input=code, text=True, cwd=ROOT, check=True)
