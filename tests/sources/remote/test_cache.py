"""The disk cache."""

import os
import subprocess
import sys
import time

import feedline as fl
import pytest
from pipelines import ALL, digest, digest_of


def epoch(dataset):
    """Its digest, and the bytes that it fetched."""
    with fl.Loader(dataset, prefetch_next_epoch="never") as loader:
        return digest(loader), loader.stats()["fetched_bytes"]


def entries(folder):
    return sorted(folder.glob("feedline-1/??/*"))


@pytest.mark.parametrize("source", ALL)
def test_a_cached_epoch_fetches_no_data(data, s3, tmp_path, monkeypatch, source):
    monkeypatch.setenv("FEEDLINE_CACHE_DIR", str(tmp_path / "cache"))
    wanted = digest_of(ALL[source](data, cache_dir=""))
    assert epoch(ALL[source](s3))[0] == wanted
    assert entries(tmp_path / "cache")
    assert epoch(ALL[source](s3)) == (wanted, 0)


def test_damaged_entries_are_fetched_again(data, nginx, tmp_path):
    wanted, _ = epoch(ALL["tar"](nginx.url, cache_dir=tmp_path))
    flipped, cut, swapped, other, *_ = entries(tmp_path)
    flipped.write_bytes(bytes([flipped.read_bytes()[0] ^ 1]) + flipped.read_bytes()[1:])
    cut.write_bytes(cut.read_bytes()[:100])
    swapped.write_bytes(other.read_bytes())
    again, fetched = epoch(ALL["tar"](nginx.url, cache_dir=tmp_path))
    assert again == wanted and fetched > 0
    assert epoch(ALL["tar"](nginx.url, cache_dir=tmp_path)) == (wanted, 0)


def test_a_new_version_is_not_served_from_the_cache(minio, s3, tmp_path):
    for text in "old", "new":
        minio.client.put_object(Bucket="bucket", Key="versions", Body=text.encode())
        assert list(fl.Loader(fl.text("s3://bucket/versions", cache_dir=tmp_path))) == [
            {"text": text}
        ]


def test_ranks_share_a_limit_and_old_data_gives_way(data, nginx, tmp_path):
    code = """if True:
        import sys, feedline as fl
        shards = fl.tar(sys.argv[1] + "/{0..3}.tar", cache_dir=sys.argv[2], cache_size="1MiB")
        for _ in fl.Loader(shards.repeat()):
            pass
    """
    ranks = [subprocess.Popen([sys.executable, "-c", code, nginx.url, tmp_path]) for _ in range(3)]
    while len(entries(tmp_path)) < 3 and ranks[0].poll() is None:
        time.sleep(0.001)
    for rank in ranks:
        rank.kill()
        rank.wait()
    assert epoch(ALL["tar"](nginx.url, cache_dir=tmp_path, cache_size="1MiB"))[0] == digest_of(
        ALL["tar"](data)
    )
    assert 0 < sum(path.stat().st_size for path in entries(tmp_path)) <= 1 << 20

    for path in entries(tmp_path):
        os.utime(path, (0, 0))
    small = fl.text(f"{nginx.url}/0.txt", cache_dir=tmp_path, cache_size="1MiB")
    assert epoch(small)[1] > 0 == epoch(small)[1]


def test_a_full_disk_only_turns_caching_off(program, nginx, tmp_path):
    code = """
        import resource, signal, sys
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        print(len(list(fl.Loader(fl.tar(sys.argv[1] + "/{0..3}.tar", cache_dir=sys.argv[2])))))
    """
    assert program(code, nginx.url, tmp_path) == "58"
    assert entries(tmp_path) == []
    (tmp_path / "file").touch()
    with pytest.raises(fl.Error, match="cache_dir: cannot write"):
        fl.tar(f"{nginx.url}/0.tar", cache_dir=tmp_path / "file")


def test_an_index_is_kept_until_its_file_changes(tmp_path):
    def lines():
        return [
            it["text"] for it in fl.Loader(fl.text(tmp_path / "a", index=True, cache_dir=tmp_path))
        ]

    (tmp_path / "a").write_text("a\nb\n")
    assert lines() == ["a", "b"]
    (entry,) = entries(tmp_path)
    kept = entry.stat().st_ino
    assert (lines(), entry.stat().st_ino) == (["a", "b"], kept)
    (tmp_path / "a").write_text("a\nbb\nc")
    assert lines() == ["a", "bb", "c"]
