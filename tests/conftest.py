"""What the Python tests share: the built command and package, and the data beside the checkout."""

import json
import os
import pathlib
import signal
import subprocess
import sys
import textwrap

import pytest

ROOT = pathlib.Path(__file__).resolve().parents[1]
BUILD = pathlib.Path(os.environ.get("FEED_TEST_BUILD", ROOT / "build"))

# `meson configure build -Dpython=true` puts the package there. Child processes get it too.
PACKAGE_PATH = str(BUILD.resolve() / "python")
sys.path.insert(0, PACKAGE_PATH)
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [PACKAGE_PATH, os.getenv("PYTHONPATH")]))
os.environ["HF_DATASETS_OFFLINE"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

# A shell's background job ignores Ctrl-C, and so would every process that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)


class Command:
    """Runs the feedline command of the build folder."""

    path = BUILD / "tools" / "cli" / "feedline"

    def __call__(self, *words, status=0, env=None, **more):
        done = subprocess.run(
            [self.path, *map(str, words)],
            capture_output=True,
            text=True,
            timeout=300,
            env={**os.environ, **(env or {})},
            **more,
        )
        assert done.returncode == status, done.stderr
        return done

    def json(self, *words, **more):
        return json.loads(self(*words, "--json", **more).stdout)


def existing(path, remedy):
    if not path.exists():
        pytest.skip(f"needs {path}; {remedy}")
    return path


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def build():
    return BUILD


@pytest.fixture(scope="session")
def command():
    return Command()


@pytest.fixture(scope="session")
def shared_data():
    folder = os.environ.get("FEED_TEST_DATA", ROOT.parent / "shared" / "data")
    return existing(pathlib.Path(folder), "see FEED_TEST_DATA")


@pytest.fixture(scope="session")
def fashion_mnist():
    return existing(pathlib.Path("/usr/share/datasets/fashion-mnist"), "run tools/setup demo")


@pytest.fixture
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def program():
    """Runs Python code in a new process, which must end well and print no complaint."""

    def run(code, *arguments, **more):
        words = [sys.executable, "-c", "import feedline as fl\n" + textwrap.dedent(code)]
        done = subprocess.run(
            [*words, *map(str, arguments)], capture_output=True, text=True, timeout=60, **more
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.strip()

    return run


@pytest.fixture(scope="session")
def torch():
    return pytest.importorskip("torch")
