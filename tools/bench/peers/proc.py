"""What /proc says about a program's processes."""

import pathlib


def family(pid: str = "self") -> list[pathlib.Path]:
    """The folders of a process and of all below it."""
    folder = pathlib.Path("/proc", pid)
    children = [it for task in folder.glob("task/*/children") for it in task.read_text().split()]
    return [folder, *(member for child in children for member in family(child))]


def kibibytes(file: pathlib.Path, name: str) -> int:
    lines = file.read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(f"{name}:"))
