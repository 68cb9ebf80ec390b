"""hf://, against a stand-in that the hub's own client keeps honest."""

import feedline as fl
import pytest
from pipelines import digest_of

ROOT = "hf://datasets/owner/data"


def test_the_hubs_own_client_sees_the_same_files(hub):
    client = pytest.importorskip("huggingface_hub")
    theirs = client.HfFileSystem(endpoint=hub.url, token=hub.TOKEN, skip_instance_cache=True)
    for folder in "/photos/a b", "@refs/convert/parquet/c+d":
        names = sorted(theirs.ls(ROOT + folder, detail=False))
        rows = list(fl.Loader(fl.files(f"{ROOT}{folder}/*")))
        assert [row["path"] for row in rows] == [f"hf://{name}" for name in names]
        assert len(rows) > hub.PAGE
        assert rows[0]["data"] == theirs.cat_file(names[0])


def test_the_token_stays_with_the_hub(hub, tmp_path, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    with pytest.raises(fl.Error, match="HF_TOKEN"):
        fl.text(f"{ROOT}/0.txt")
    (tmp_path / "HF_HOME").mkdir()
    (tmp_path / "HF_HOME" / "token").write_text(hub.TOKEN + "\n")
    assert len(list(fl.Loader(fl.text(f"{ROOT}/0.txt")))) == 1500
    assert len(hub.storage_server.requests) > 2
    assert not any("Authorization" in headers for _, _, headers in hub.storage_server.requests)
    assert sum("/resolve/" in path for _, path, _ in hub.requests) == 1


def test_a_dataset_keeps_to_the_commit_that_it_was_built_from(hub, data):
    dataset = fl.text(f"{ROOT}/{{0..3}}.txt")
    hub.folders = {"main": data / "photos", "before": data}
    assert digest_of(dataset) == digest_of(fl.text(data / "[0-3].txt"))
    with pytest.raises(fl.Error, match="No such file"):
        fl.text(f"{ROOT}/0.txt")
    with pytest.raises(fl.Error, match="no such repository or revision"):
        fl.text(f"{ROOT}@typo/0.txt")
