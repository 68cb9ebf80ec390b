""".ci/skips.py, on what pytest and cmocka really write."""

import json
import subprocess
import sys

C_PROGRAM = r"""
#include "tests/support/support.h"

static void passes(void **state) {}
static void expected(void **state) { SKIP("needs AVX%d", 2); }
static void silent(void **state) { skip(); }

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(passes), cmocka_unit_test(expected), cmocka_unit_test(silent)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
"""


def weigh(root, report, *expected):
    words = [sys.executable, root / ".ci" / "skips.py", report]
    done = subprocess.run(words + [f"--expect={it}" for it in expected], capture_output=True)
    return done.returncode, done.stdout.decode()


def test_skips_of_pytest(root, tmp_path):
    (tmp_path / "test_module.py").write_text("import pytest\npytest.importorskip('absent')")
    (tmp_path / "test_one.py").write_text(
        "import pytest\ndef test_gpu(): pytest.skip('needs a CUDA device')"
    )
    words = [sys.executable, "-m", "pytest", "--junitxml=report.xml"]
    subprocess.run(words, cwd=tmp_path, check=True, capture_output=True)
    status, text = weigh(root, tmp_path / "report.xml")
    assert status == 1 and "test_module" in text and "test_gpu" not in text
    assert "1 could not import 'absent'" in text and "1 needs a CUDA device" in text
    assert weigh(root, tmp_path / "report.xml", "absent")[0] == 0


def test_skips_of_cmocka(root, tmp_path):
    program, report = tmp_path / "program", tmp_path / "testlog.json"
    words = ["cc", "-D_GNU_SOURCE", "-I.", "-Iinclude", "-xc", "-", "-lcmocka", "-o", program]
    subprocess.run(words, input=C_PROGRAM, text=True, cwd=root, check=True)
    output = subprocess.check_output(program, text=True)
    report.write_text(json.dumps({"name": "program", "result": "OK", "stdout": output}))
    status, text = weigh(root, report)
    assert status == 1 and "program silent" in text and "1 needs AVX2" in text
    assert "passes" not in text and "program expected" not in text
    assert weigh(root, report, "no SKIP")[0] == 0
