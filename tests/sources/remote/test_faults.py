"""A network that fails loses no row, and says so when it cannot go on."""

import concurrent.futures
import itertools
import os
import subprocess
import tarfile
import time

import feedline as fl
import pytest
import servers
from feedline import ops
from pipelines import ALL, digest, digest_of


def test_a_fifth_of_the_answers_fail_and_the_server_restarts(data, minio, s3, closing, monkeypatch):
    proxy = closing(servers.Proxy(minio.port, 0.2))
    monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)

    def read(name):
        return digest_of(ALL[name](s3, timeout=0.5, retries=30), on_error="skip")

    with concurrent.futures.ThreadPoolExecutor(len(ALL)) as pool:
        digests = pool.map(read, ALL)
        while len(proxy.requests) < 80:
            time.sleep(0.01)
        minio.close()
        minio.start()
        assert list(digests) == [digest_of(make(data)) for make in ALL.values()]
    assert set(proxy.faults) == set(proxy.FAULTS)


@pytest.mark.parametrize("mode", ["skip", "replace"])
@pytest.mark.parametrize("source", ["tar", "records", "image_folder", "indexed tar", "read_file"])
def test_a_lasting_failure_is_no_bad_row_and_no_end(minio, s3, closing, monkeypatch, source, mode):
    proxy = closing(servers.Proxy(minio.port))
    monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
    dataset = ALL[source](s3, retries=1)
    proxy.share, proxy.FAULTS = 1, ("reset", "busy")
    with fl.Loader(dataset, on_error=mode) as loader:
        with pytest.raises(fl.Error, match="gave up after 2 attempts"):
            list(loader)
        assert loader.errors() == []
        assert loader.stats()["retries"] > 0


def test_a_cut_answer_goes_on_at_the_byte_reached(data, nginx, closing):
    proxy = closing(servers.Proxy(nginx.port))
    dataset = fl.files(f"{proxy.url}/0.raw", retries=1)
    proxy.share, proxy.FAULTS = 1, ("cut",)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        rows = pool.submit(list, fl.Loader(dataset))
        while len(proxy.faults) < 4:
            time.sleep(0.01)
        proxy.share = 0
        assert rows.result()[0]["data"] == (data / "0.raw").read_bytes()
    ranges = [headers["Range"] for _, _, headers in proxy.requests]
    assert ranges[1:4] == [f"bytes={start}-299999" for start in (0, 150000, 225000)]


def test_retry_after_is_heeded(closing):
    times = []

    def serve(client):
        times.append(time.monotonic())
        client.answer(429, {"Retry-After": 1}) if len(times) == 1 else client.answer(200, (), b"a")

    assert list(fl.Loader(fl.text(closing(servers.Server(serve)).url + "/a"))) == [{"text": "a"}]
    assert times[1] - times[0] >= 1


def test_an_end_that_nothing_marks_must_come_twice(closing):
    bodies = iter([b"", b"a\n", b"a\nb\n", b"a\n", b"a\nb\nc\n", b"a\nb\nc\n"])

    def serve(client):
        client.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + next(bodies))
        client.close_connection = True

    rows = fl.Loader(fl.text(closing(servers.Server(serve)).url + "/a"))
    assert [row["text"] for row in rows] == ["a", "b", "c"]


def test_an_object_that_changes_is_an_error_and_never_a_splice(minio, s3, nginx, data):
    def put(letter):
        body = (letter * 99 + "\n").encode() * 400_000
        minio.client.put_object(Bucket="bucket", Key="changing", Body=body)
        (data / "changing").write_bytes(body)
        os.utime(data / "changing", (ord(letter), ord(letter)))

    for path in "s3://bucket/changing", f"{nginx.url}/changing":
        put("a")
        with fl.Loader(fl.text(path).batch(1000), on_error="skip", memory="8MiB") as loader:
            batches = iter(loader)
            next(batches)
            put("b")
            with pytest.raises(fl.Error, match="has changed since"):
                assert all(set(batch["text"]) == {"a" * 99} for batch in batches)
    (data / "changing").unlink()


def test_a_missing_file_is_a_bad_row_and_a_forbidden_one_ends_the_run(closing):
    server = closing(servers.Server(lambda client: client.answer(int(client.path[1:]), (), b"x")))

    def read(*codes):
        paths = fl.arrays({"path": [f"{server.url}/{code}" for code in codes]})
        return [row["data"] for row in fl.Loader(paths.map(ops.read_file()), on_error="skip")]

    assert read(200, 404, 200) == [b"x", b"x"]
    with pytest.raises(fl.Error, match="refuses access"):
        read(200, 403)


@pytest.mark.parametrize(
    "call",
    [
        "fl.tar(url + '/silent')",
        "fl.tar(url + '/later')",
        "fl.ops.tokenize(url + '/silent')",
        "list(fl.Loader(fl.text(url + '/stalls')))",
        "fl.range(9).save('s3://bucket/silent.feed')",
    ],
)
def test_ctrl_c_ends_any_wait(program, closing, monkeypatch, call):
    def serve(client):
        if client.path == "/later":
            client.answer(503, {"Retry-After": 500})
        elif client.path == "/stalls" and client.headers["Range"] == "bytes=0-0":
            client.answer(206, {"Content-Range": "bytes 0-0/999999"}, b"a")
        else:
            server.closed.wait()

    server = closing(servers.Server(serve))
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    code = f"""
        import signal, sys, time
        url, began = sys.argv[1], time.monotonic()
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.5)
        try:
            {call}
        except KeyboardInterrupt:
            print("before the timeout" if time.monotonic() - began < 20 else "late")
    """
    assert program(code, server.url) == "before the timeout"


def test_resuming_deep_in_a_large_tar_fetches_little_of_it(data, nginx):
    with open(data / "large.tar", "wb") as file:
        for key in range(1000):
            member = tarfile.TarInfo(f"{key}.bin")
            member.size = 1 << 20
            file.write(member.tobuf())
            file.seek(member.size, os.SEEK_CUR)  # a hole, which takes no room
        file.write(bytes(1024))
    with fl.Loader(fl.tar(data / "large.tar").select("key")) as local:
        rows = iter(local)
        list(itertools.islice(rows, 900))
        with fl.Loader(
            fl.tar(f"{nginx.url}/large.tar").select("key"), prefetch=1, memory="64MiB"
        ) as remote:
            remote.load_state_dict(local.state_dict())
            assert digest(itertools.islice(remote, 3)) == digest(itertools.islice(rows, 3))
    (data / "large.tar").unlink()
    assert 3 << 20 < remote.stats()["fetched_bytes"] < 50e6


def test_neighbouring_reads_are_merged_on_kept_connections(nginx, closing):
    proxy, clients = closing(servers.Proxy(nginx.port)), set()
    forward = proxy.serve
    proxy.serve = lambda client: clients.add(client.client_address) or forward(client)
    loader = fl.Loader(fl.text(f"{proxy.url}/{{0..3}}.txt", index=True, connections=2))
    assert len(list(loader)) == 6000
    assert len(proxy.requests) < 100
    assert len(clients) <= 2


def test_the_verdict_names_the_network(nginx, closing):
    proxy = closing(servers.Proxy(nginx.port))
    dataset = fl.files([f"{proxy.url}/0.bin"] * 12, workers=1)
    forward = proxy.serve
    proxy.serve = lambda client: time.sleep(0.05) or forward(client)
    with fl.Loader(dataset, prefetch_next_epoch="never") as loader:
        list(loader)
    assert "it waits for the network" in loader.stats()["verdict"]
    assert "0.7 MB fetched in 12 requests" in loader.report()


def test_a_dataset_is_read_in_the_child_of_a_fork(program, nginx):
    code = """
        import os, sys, warnings
        warnings.simplefilter("ignore")
        data = fl.tar(sys.argv[1] + "/{0..3}.tar")
        running = iter(fl.Loader(data))
        next(running)
        if not os.fork():
            print(len(list(fl.Loader(data))), flush=True)
            os._exit(0)
        os.wait()
        print(1 + len(list(running)))
    """
    assert program(code, nginx.url).split() == ["58", "58"]


def test_tls_is_verified(data, nginx, tmp_path, closing, monkeypatch):
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", tmp_path / "key", "-out", tmp_path / "certificate"]
    subprocess.run(
        ["openssl", "req", "-x509", "-nodes", *subject, *files], check=True, capture_output=True
    )
    port = servers.free_port()
    more = f"""listen 127.0.0.1:{port} ssl; location = /down {{ return 302 {nginx.url}/0.tar; }}
        ssl_certificate {tmp_path}/certificate; ssl_certificate_key {tmp_path}/key;"""
    closing(servers.nginx(tmp_path, data, more))
    with pytest.raises(fl.Error, match="certificate is not trusted"):
        ALL["tar"](f"https://127.0.0.1:{port}")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "certificate"))
    assert digest_of(ALL["tar"](f"https://127.0.0.1:{port}")) == digest_of(ALL["tar"](data))
    with pytest.raises(fl.Error, match="certificate is not trusted"):
        fl.tar(f"https://localhost:{port}/0.tar")
    with pytest.raises(fl.Error, match="must stay with https"):
        fl.tar(f"https://127.0.0.1:{port}/down")


def test_what_cannot_be_read_says_why(nginx):
    for path, reason in [
        (f"{nginx.url}/*.tar", "cannot be listed; name its files"),
        (f"{nginx.url}/{{0..4}}.tar", "4.tar: No such file"),
        ("gs://bucket/a", "nothing reads gs://"),
        ("s3:///a", "names no bucket"),
        ("hf://datasets/a", "no path on the hub"),
        ("http://127.0.0.1:1/a", "gave up after 5 attempts"),
    ]:
        with pytest.raises(fl.Error, match=reason):
            fl.tar(path)


def test_a_password_or_a_signature_in_a_url_is_never_shown(nginx, closing):
    proxy = closing(servers.Proxy(nginx.port))
    url = proxy.url.replace("//", "//me:hush@") + "/{0,1}.tar?X-Amz-Signature=hush"
    dataset = fl.files(url).map(ops.decode_image(column="data"))
    with fl.Loader(dataset, on_error="skip") as loader, pytest.raises(fl.Error) as failure:
        list(loader)
    with pytest.raises(fl.Error, match="may be secret") as refusal:
        dataset.to_spec()
    with pytest.raises(fl.Error, match="No such file") as missing:
        fl.files(url.replace("1}", "9}"))
    rows = [row["path"] for row in fl.Loader(fl.files(url))]
    shown = [
        dataset,
        loader.stats(),
        loader.state_dict(),
        failure.value,
        refusal.value,
        missing.value,
        rows,
    ]
    assert "hush" not in "".join(map(str, shown))
    assert all(path.endswith("hush") and it["Authorization"] for _, path, it in proxy.requests)
