"""The feedline command, as a user calls it."""


def test_run_counts_rows_and_batches(command, tmp_path):
    spec = tmp_path / "spec.yaml"
    spec.write_text("pipeline:\n  - range: 10\n  - batch: 4\n")
    figures = command.json("run", spec, "--epochs", 2)
    assert (figures["rows"], figures["batches"]) == (20, 6)
