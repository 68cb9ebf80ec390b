"""What a benchmark suite works with: feedline, the peers, the data, and a way to compare."""

import compileall
import functools
import json
import os
import pathlib
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

HERE = pathlib.Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BUILD = ROOT / "build"
FASHION = pathlib.Path("/usr/share/datasets/fashion-mnist")
PHOTO_COUNT = 4000
CORES = len(os.sched_getaffinity(0))
FETCH_TOKENIZER = """import sys, huggingface_hub as hub
hub.snapshot_download(sys.argv[1], local_dir=sys.argv[2], allow_patterns="tokenizer*")"""

Measure = Callable[[], float]


class Missing(Exception):
    """A suite cannot run here; the message says what it needs."""


@dataclass
class Result:
    title: str
    unit: str
    ours: float
    peers: dict[str, float | None] = field(default_factory=dict)  # None: not installed
    lower_is_better: bool = False
    suite: str = ""

    def ratio(self, peer: float) -> float:
        """How many times better feedline is."""
        return peer / self.ours if self.lower_is_better else self.ours / peer


@dataclass
class Run:
    """What --save writes."""

    processor: str
    cores: int
    repeats: int
    results: list[Result]


def run_json(words: Sequence[object], env: Mapping[str, str] | None = None) -> Any:
    """Runs a program, and reads the last line that it prints as JSON."""
    done = subprocess.run(
        [str(word) for word in words],
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
        check=False,
    )
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, words))} failed:\n{done.stderr[-2000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def package_environment() -> dict[str, str]:
    """Builds the Python package, with bytecode as pip leaves it. Gives what lets Python find it."""
    if subprocess.run(["ninja", "-C", BUILD, "package"], capture_output=True).returncode:
        raise Missing("it needs the package: meson configure build -Dpython=true && ninja -C build")
    compileall.compile_dir(BUILD / "python" / "feedline", quiet=1)
    return {"PYTHONPATH": str(BUILD / "python")}


def copy_apart(photo: pathlib.Path, folder: pathlib.Path, count: int) -> None:
    """Makes copies that differ after their end marker. Equal files would share their seek marks,
    and links the processor's cache too, as the files of no dataset do."""
    folder.mkdir(parents=True, exist_ok=True)
    data = photo.read_bytes()
    for copy in range(count):
        (folder / f"{copy}-{photo.name}").write_bytes(data + str(copy).encode())


def figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


@dataclass
class Bench:
    scratch: pathlib.Path  # removed at the end
    pythons: Sequence[str]  # the interpreters to look for peers in
    data_folder: pathlib.Path
    user_folder: pathlib.Path | None
    repeats: int
    results: list[Result] = field(default_factory=list)
    cores: int = CORES
    command: pathlib.Path = BUILD / "tools" / "cli" / "feedline"

    def data(self, name: str) -> pathlib.Path:
        """A path in the sample data. Without it, the suite is left out."""
        if not (self.data_folder / name).exists():
            raise Missing(f"it needs {self.data_folder / name}; see --data")
        return self.data_folder / name

    @functools.cached_property
    def photos(self) -> pathlib.Path:
        """The user's class folders, or a few thousand copies of the sample photos."""
        if self.user_folder:
            return self.user_folder
        files = sorted(self.data("photos").glob("*/*"))
        for file in files:
            copy_apart(
                file, self.scratch / "photos" / file.parent.name, -(-PHOTO_COUNT // len(files))
            )
        return self.scratch / "photos"

    def hub_tokenizer(self, model: str) -> pathlib.Path:
        """A folder with the tokenizer's files of a model on the Hugging Face hub."""
        python, folder = self.python_with("huggingface_hub"), self.scratch / model
        fetch = [python or sys.executable, "-c", FETCH_TOKENIZER, model, str(folder)]
        if subprocess.run(fetch, capture_output=True, check=False).returncode:
            raise Missing(f"it needs huggingface_hub, and {model} from the hub")
        return folder

    def spec(self, text: str) -> pathlib.Path:
        """Writes a spec into the scratch folder."""
        path = self.scratch / f"spec-{len(list(self.scratch.glob('spec-*')))}.yaml"
        path.write_text(text, encoding="utf-8")
        return path

    def feedline(self, *words: object) -> Any:
        """Runs the command with --json, as in feedline("run", spec)["rows_per_s"]."""
        return run_json([self.command, *words, "--json"])

    def cost(self, *words: object) -> tuple[float, float]:
        """The seconds and the peak MiB of the command. The peak is polled: the one that the system
        reports at the end also covers this process, from before the exec."""
        start, peak = time.perf_counter(), 0
        with subprocess.Popen([self.command, *map(str, words)], stdout=subprocess.DEVNULL) as child:
            while child.poll() is None:
                lines = pathlib.Path(f"/proc/{child.pid}/status").read_text().splitlines()
                peak = max(
                    [peak, *(int(line.split()[1]) for line in lines if line.startswith("VmHWM"))]
                )
                time.sleep(0.005)
        if child.returncode:
            raise RuntimeError(f"feedline {' '.join(map(str, words))} failed")
        return time.perf_counter() - start, peak / 1024

    def python_with(self, module: str) -> str | None:
        """The first interpreter that has a module."""
        test = f"import importlib.util as u, sys; sys.exit(not u.find_spec({module!r}))"
        for python in self.pythons:
            if not subprocess.run(
                [python, "-c", test], capture_output=True, check=False
            ).returncode:
                return python
        return None

    def peer(self, module: str, key: str, script: str, *words: object) -> Measure | None:
        """A measure that runs peers/SCRIPT and takes `key` from its JSON; None without `module`."""
        python = self.python_with(module)
        if python is None:
            return None
        return lambda: float(run_json([python, HERE / "peers" / script, *words])[key])

    def compare(
        self,
        title: str,
        unit: str,
        ours: Measure,
        peers: Mapping[str, Measure | None] | None = None,
        lower_is_better: bool = False,
    ) -> Result:
        """Takes the measures in turn, several times over, and records the median of each."""
        present = {name: measure for name, measure in (peers or {}).items() if measure}
        rounds = [[measure() for measure in (ours, *present.values())] for _ in range(self.repeats)]
        own, *others = (statistics.median(column) for column in zip(*rounds, strict=True))
        medians = dict(zip(present, others, strict=True))
        return self.record(
            Result(
                title, unit, own, {name: medians.get(name) for name in peers or {}}, lower_is_better
            )
        )

    def record(self, result: Result) -> Result:
        """Prints and keeps a result; compare() calls this."""
        self.results.append(result)
        print(f"\n{result.title} ({result.unit})\n  {'feedline':<40}{figure(result.ours):>12}")
        for name, value in result.peers.items():
            outcome = (
                f"{figure(value):>12}  {result.ratio(value):6.2f}x" if value else "not installed"
            )
            print(f"  {name:<40}{outcome}")
        sys.stdout.flush()
        return result
