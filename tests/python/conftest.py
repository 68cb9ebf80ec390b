import subprocess
import sys
import textwrap

import pytest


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
