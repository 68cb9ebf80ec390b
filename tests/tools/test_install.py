"""meson install, and programs outside the checkout that build against it.

The build is clang's and has no trainer, so that both of those are held to as well.
"""

import os
import re
import shutil
import subprocess

import pytest

pytestmark = pytest.mark.skipif(
    not (shutil.which("clang") and shutil.which("c++")), reason="needs clang and a C++ compiler"
)


def output_of(*words, cwd=None, **env):
    done = subprocess.run(
        list(map(str, words)), capture_output=True, text=True, cwd=cwd, env={**os.environ, **env}
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


@pytest.fixture(scope="module")
def prefix(root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    options = ["-Dtrainer=false", "-Dwerror=true", "-Doptimization=0", "-Ddebug=false"]
    places = [f"--prefix={folder / 'usr'}", "--libdir=lib"]
    output_of("meson", "setup", folder / "build", root, *options, *places, CC="clang")
    output_of("meson", "install", "-C", folder / "build")
    return folder / "usr"


def flags(prefix, *words):
    path = str(prefix / "lib" / "pkgconfig")
    return output_of("pkg-config", *words, "feedline", PKG_CONFIG_PATH=path).split()


def test_the_files_are_there_and_need_no_blas(prefix):
    assert (prefix / "share/man/man1/feedline.1").exists()
    needs = output_of("readelf", "--dynamic", prefix / "lib/libfeedline.so")
    assert "[libfeedline.so.0]" in needs
    assert "blas" not in needs


def test_the_header_the_command_and_pkg_config_have_one_version(prefix, tmp_path):
    macros = "FEED_VERSION_MAJOR FEED_VERSION_MINOR FEED_VERSION_PATCH"
    (tmp_path / "version.c").write_text(f"#include <feedline.h>\n{macros}\n")
    text = output_of("cc", "-E", "-P", *flags(prefix, "--cflags"), tmp_path / "version.c")
    version = ".".join(text.split()[-3:])
    assert flags(prefix, "--modversion") == [version]
    assert output_of(prefix / "bin/feedline", "--version") == f"feedline {version}\n"


@pytest.mark.parametrize(
    ("lacking", "said"),
    [({"CC": "/absent"}, "a C compiler"), ({"PKG_CONFIG_LIBDIR": "/absent"}, "libjansson-dev, ")],
)
def test_a_build_that_lacks_something_names_one_command(root, tmp_path, lacking, said):
    words = ["meson", "setup", tmp_path, root, "-Dpython=true"]
    environment = {**os.environ, "PKG_CONFIG_PATH": "", "CMAKE": "/absent", **lacking}
    done = subprocess.run(words, capture_output=True, text=True, env=environment)
    assert done.returncode == 1 and said in done.stdout
    (packages,) = re.findall(r"sudo apt-get install (.*)", done.stdout)
    assert {"gcc", "pkg-config", "libcurl4-openssl-dev", "python3-dev"} < set(packages.split())


@pytest.mark.parametrize("static", [False, True])
def test_a_program_builds_against_it(prefix, root, tmp_path, static):
    shutil.copy(root / "examples" / "callback.c", tmp_path)
    words = flags(prefix, "--cflags", "--libs", *["--static"] * static)
    if static:
        words[words.index("-lfeedline")] = "-l:libfeedline.a"
    output_of("cc", "callback.c", "-Wl,--as-needed", *words, cwd=tmp_path)
    found = {} if static else {"LD_LIBRARY_PATH": str(prefix / "lib")}
    assert output_of(tmp_path / "a.out", **found).startswith("0 1 4 16\n")


@pytest.mark.parametrize("compiler", [["cc", "-xc", "-std=c11"], ["c++", "-xc++", "-std=c++11"]])
def test_each_header_compiles_alone(prefix, compiler):
    headers = sorted((prefix / "include").rglob("*.h"))
    assert len(headers) > 5
    strict = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", "-fsyntax-only"]
    output_of(*compiler, *strict, *flags(prefix, "--cflags"), *headers)


@pytest.mark.parametrize(
    ("line", "completion"), [("ru", "run"), ("run --dig", "--digest"), ("help flat_m", "flat_map")]
)
def test_completion(prefix, line, completion):
    script = f"""
        source {prefix}/share/bash-completion/completions/feedline
        COMP_WORDS=(feedline {line}) COMP_CWORD={len(line.split())}
        _feedline {prefix}/bin/feedline; echo "${{COMPREPLY[@]}}"
    """
    assert output_of("bash", "-c", script).split() == [completion]


def test_folders_include_only_what_the_architecture_allows(root):
    allowed = {name: {name, "pipeline"} for name in ("pipeline", "sources", "ops", "trainer")}
    allowed |= {"tools": set(), "python": set(), "include": set(), "examples": set()}
    for folder, names in allowed.items():
        for path in (root / folder).rglob("*.[ch]"):
            used = re.findall(r'#include "(pipeline|sources|ops|trainer|spec)/', path.read_text())
            assert set(used) <= names, path
