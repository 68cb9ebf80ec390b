"""S3's keys, listings and uploads, against MinIO."""

import concurrent.futures
import datetime
import json
import os

import feedline as fl
import numpy as np
import pytest
import servers
from pipelines import ALL, digest_of


@pytest.fixture
def no_keys(s3, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")


def keys_of(minio, prefix):
    found = minio.client.list_objects_v2(Bucket="bucket", Prefix=prefix).get("Contents", [])
    return [it["Key"] for it in found]


def test_without_keys_requests_are_unsigned(minio, s3, no_keys):
    with pytest.raises(fl.Error, match="no keys were found"):
        fl.text(f"{s3}/0.txt")
    minio.client.create_bucket(Bucket="public")
    minio.client.put_object(Bucket="public", Key="1.txt", Body=b"open")
    rule = {
        "Effect": "Allow",
        "Principal": "*",
        "Action": "s3:GetObject",
        "Resource": "arn:aws:s3:::public/*",
    }
    policy = json.dumps({"Version": "2012-10-17", "Statement": [rule]})
    minio.client.put_bucket_policy(Bucket="public", Policy=policy)
    assert list(fl.Loader(fl.text("s3://public/{1..1}.txt"))) == [{"text": "open"}]


def test_a_refusal_shows_no_key(s3, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
    with pytest.raises(fl.Error, match="SignatureDoesNotMatch") as refusal:
        fl.image_folder(f"{s3}/photos")
    assert servers.KEY not in str(refusal.value) and "wrong-secret" not in str(refusal.value)


def test_a_profile_is_read_from_both_files(data, minio, s3, no_keys, tmp_path, monkeypatch):
    (tmp_path / "AWS_SHARED_CREDENTIALS_FILE").write_bytes(
        "[default]\r\naws_access_key_id=no\r\n[work]\r\n# a note\r\n"
        f"aws_access_key_id = {servers.KEY}\r\n"
        f"aws_secret_access_key = {servers.SECRET}\r\n".encode()
    )
    (tmp_path / "AWS_CONFIG_FILE").write_text(
        f"[profile work]\nregion = eu-west-3\nendpoint_url = {minio.url}\n"
        "[profile sso]\nsso_session = x"
    )
    for name, reason in ("other", "no such profile"), ("sso", "export-credentials"):
        monkeypatch.setenv("AWS_PROFILE", name)
        with pytest.raises(fl.Error, match=reason):
            fl.text(f"{s3}/0.txt")
    monkeypatch.setenv("AWS_PROFILE", "work")
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    assert digest_of(ALL["tar"](s3)) == digest_of(ALL["tar"](data))


def test_temporary_keys_are_renewed(data, minio, s3, no_keys, tmp_path):
    role = {"RoleArn": "arn:aws:iam::000000000000:role/any", "RoleSessionName": "test"}
    good = minio.sts.assume_role(**role)["Credentials"]
    past = datetime.datetime.now(datetime.timezone(datetime.timedelta(hours=5))).isoformat()
    # The first has run out by its date, and the server refuses the second.
    answers = [good | {"Expiration": past}, good | {"SessionToken": "revoked"}, good]
    for number, answer in enumerate(answers):
        text = json.dumps({"Version": 1} | answer, default=lambda time: time.isoformat())
        (tmp_path / f"keys-{number}").write_text(text)
    script = f"cd {tmp_path}; set -- keys-*; cat $1; rm $1"
    (tmp_path / "AWS_CONFIG_FILE").write_text(
        f"[default]\nregion = eu-west-3\ncredential_process = {script}"
    )
    assert digest_of(ALL["tar"](s3)) == digest_of(ALL["tar"](data))
    assert not list(tmp_path.glob("keys-*"))


def test_a_listing_of_several_pages(minio, s3, data):
    count = int(os.getenv("FEED_TEST_KEYS", "2100"))
    names = sorted(f"{number:06} +é.txt" for number in range(count))
    minio.client.put_object(Bucket="bucket", Key="many/", Body=b"")
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda it: minio.client.put_object(Bucket="bucket", Key=f"many/{it}"), names))
    rows = fl.Loader(fl.files("s3://bucket/many/*").batch(1000))
    assert [path for batch in rows for path in batch["path"]] == [
        f"s3://bucket/many/{it}" for it in names
    ]


def test_a_key_that_climbs_never_becomes_a_path(closing, monkeypatch, tmp_path):
    """MinIO refuses such keys, and S3 does not."""

    def serve(client):
        if "list-type" not in client.path:
            found = client.path == "/bucket/a/../../x"
            return (
                client.answer(206, {"Content-Range": "bytes 0-0/1", "ETag": "1"}, b"x")
                if found
                else client.answer(404)
            )
        entry = "<CommonPrefixes><Prefix>a/../</Prefix></CommonPrefixes>"
        return client.answer(200, (), f"<ListBucketResult>{entry}</ListBucketResult>".encode())

    monkeypatch.setenv("AWS_ENDPOINT_URL", closing(servers.Server(serve)).url)
    cache = tmp_path / "deep" / "cache"
    assert [it["data"] for it in fl.Loader(fl.files("s3://bucket/a/../../x", cache_dir=cache))] == [
        b"x"
    ]
    assert all(cache in path.parents for path in tmp_path.rglob("*") if path.is_file())
    assert not list(tmp_path.rglob("x"))


def test_a_pack_is_written_in_parts_through_faults(minio, s3, closing, monkeypatch, tmp_path):
    rows = fl.arrays({"x": np.random.default_rng(0).integers(0, 256, (200, 100_000), np.uint8)})
    rows.save(tmp_path / "pack.feed")
    proxy = closing(servers.Proxy(minio.port, 0.3))
    proxy.FAULTS = ("cut", "reset", "busy")
    monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
    assert rows.save("s3://bucket/out/pack.feed") == ["s3://bucket/out/pack.feed"]
    written = minio.client.get_object(Bucket="bucket", Key="out/pack.feed")
    assert written["Body"].read() == (tmp_path / "pack.feed").read_bytes()
    assert written["ETag"].endswith('-3"') and proxy.faults


def test_a_new_pack_takes_the_place_of_the_old_and_of_nothing_else(minio, s3):
    fl.range(30).save("s3://bucket/again/a.feed", shard_rows=10)
    fl.range(20).save("s3://bucket/again/a.feed", shard_rows=10)
    assert keys_of(minio, "again/") == ["again/a-00000.feed", "again/a-00001.feed"]
    with pytest.raises(fl.Error, match="is an input of this run"):
        fl.records("s3://bucket/again/a-*.feed").save("s3://bucket/again/a.feed", shard_rows=10)
    minio.client.put_object(Bucket="bucket", Key="again/b.feed", Body=b"notes")
    with pytest.raises(fl.Error, match="would be lost"):
        fl.range(3).save("s3://bucket/again/b.feed")


def test_a_pack_that_fails_leaves_no_object_and_no_parts(minio, s3):
    with pytest.raises(fl.Error):
        data = fl.range(100_000).map(lambda row: {"x": 1 // (90_000 - row["index"])})
        data.save("s3://bucket/failed/a.feed", shard_rows=10_000)
    assert keys_of(minio, "failed/") == []
    uploads = minio.client.list_multipart_uploads(Bucket="bucket").get("Uploads", [])
    assert [it for it in uploads if it["Key"].startswith("failed/")] == []


def test_exports_are_as_on_a_disk(minio, s3, tmp_path):
    """The header of .npy is in the first part, and is known only after the last."""
    rows = fl.arrays({"x": np.random.default_rng(0).integers(0, 256, (90, 100_000), np.uint8)})
    for name, count in ("large.npy", 90), ("small.npy", 2), ("a.parquet", 2):
        rows.take(count).export(tmp_path / name)
        rows.take(count).export(f"s3://bucket/exported/{name}")
        written = minio.client.get_object(Bucket="bucket", Key=f"exported/{name}")
        assert written["Body"].read() == (tmp_path / name).read_bytes()
    for count in 30, 20:
        fl.range(count).export("s3://bucket/lines/a.csv.gz", shard_rows=10)
    assert keys_of(minio, "lines/") == ["lines/a-00000.csv.gz", "lines/a-00001.csv.gz"]

    photos = fl.image_folder(f"{s3}/photos").take(8)
    photos.export("s3://bucket/images/")
    assert len(fl.image_folder("s3://bucket/images")) == 8
    with pytest.raises(fl.Error, match="already"):
        photos.export("s3://bucket/images/")
