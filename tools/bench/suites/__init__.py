"""The benchmark suites: each module has measure(bench)."""
