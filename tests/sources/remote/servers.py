"""Real servers on loopback, a proxy that makes them slow or faulty, and a stand-in for the hub."""

import contextlib
import hashlib
import http.client
import http.server
import json
import os
import pathlib
import random
import shutil
import socket
import subprocess
import threading
import time
import urllib.parse

KEY, SECRET = "feedline-test-key", "feedline/test+secret"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def find(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")


class Program:
    """A server that is a process of its own."""

    def __init__(self, words, port, probe, env=None):
        self.words, self.port, self.probe, self.env = words, port, probe, env or {}
        self.url = f"http://127.0.0.1:{port}"
        self.start()

    def start(self):
        self.process = subprocess.Popen(
            self.words,
            env=os.environ | self.env,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        deadline = time.monotonic() + 60
        while self.process.poll() is None and time.monotonic() < deadline:
            client = http.client.HTTPConnection("127.0.0.1", self.port)
            with contextlib.suppress(OSError), contextlib.closing(client):
                client.request("GET", self.probe)
                if client.getresponse().status < 500:
                    return
            time.sleep(0.05)
        self.close()
        raise RuntimeError(f"{self.words[0]} did not start")

    def close(self):
        self.process.kill()
        self.process.wait()


def nginx(folder, root, more=""):
    """It serves `root`; also under /whole/ with no ranges, and under /chunked/ with no length."""
    port = free_port()
    temporary = "".join(
        f"{kind}_temp_path {folder};"
        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid {folder}/pid; events {{ worker_connections 4096; }}
        http {{
            access_log off; sendfile on; keepalive_requests 100000; {temporary}
            server {{
                listen 127.0.0.1:{port}; root {root};
                location /whole/ {{ alias {root}/; max_ranges 0; }}
                location /chunked/ {{ alias {root}/; ssi on; ssi_types *; }}
                location /unframed/ {{
                    alias {root}/; ssi on; ssi_types *; chunked_transfer_encoding off;
                }}
                {more}
            }}
        }}""")
    return Program([find("nginx"), "-e", "stderr", "-c", folder / "nginx.conf"], port, "/")


def minio(folder, region="us-east-1"):
    port = free_port()
    env = {
        "MINIO_ROOT_USER": KEY,
        "MINIO_ROOT_PASSWORD": SECRET,
        "MINIO_SITE_REGION": region,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "MINIO_CALLHOME_ENABLE": "off",
        "MINIO_CI_CD": "on",
        "HOME": str(folder),
    }
    words = [find("minio"), "server", "--address", f"127.0.0.1:{port}", folder / "data"]
    return Program(words, port, "/minio/health/cluster", env)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def answer(self, code, headers=(), body=b""):
        self.send_response_only(code)
        for name, value in ({"Content-Length": len(body)} | dict(headers)).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def serve(self):
        self.server.requests.append((self.command, self.path, self.headers))
        self.server.serve(self)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve


class Server(http.server.ThreadingHTTPServer):
    """Notes each request, and has `serve` answer it."""

    request_queue_size = 256

    def __init__(self, serve=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.closed = [], threading.Event()
        if serve:
            self.serve = serve
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def handle_error(self, *_):
        pass  # a client may hang up at any time

    def close(self):
        self.closed.set()
        self.shutdown()
        self.server_close()


class Proxy(Server):
    """Passes requests on as they are. A `share` of the answers is cut, stalled or refused."""

    FAULTS = ("cut", "stall", "reset", "busy", "throttled")

    def __init__(self, port, share=0.0):
        self.port, self.share, self.random = port, share, random.Random(1)
        self.faults, self.sent = [], 0
        super().__init__()

    def serve(self, client):
        body = client.rfile.read(int(client.headers.get("Content-Length", 0)))
        fault = self.random.choice(self.FAULTS) if self.random.random() < self.share else None
        self.faults += filter(None, [fault])
        if fault in ("busy", "throttled"):
            return client.answer(503 if fault == "busy" else 429)
        client.close_connection = True
        if fault == "reset":
            return None
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as server:
            server.request(client.command, client.path, body or None, dict(client.headers))
            answer = server.getresponse()
            data = answer.read()
        headers = {it: answer.headers[it] for it in answer.headers if it != "Transfer-Encoding"}
        headers.setdefault("Content-Length", len(data))
        self.sent += len(data)
        client.answer(answer.status, headers, data[: len(data) // 2] if fault else data)
        if fault == "stall":
            self.closed.wait(5)
        client.close_connection = bool(fault) or answer.will_close
        return None


class Hub(Server):
    """The hub's API for one private data set, whose files are redirected to `storage`."""

    NAME, TOKEN, PAGE = "owner/data", "hf_testtoken", 3

    def __init__(self, folders, storage):
        self.folders, self.storage = folders, storage  # the folder and its URL path, by revision
        super().__init__()

    @staticmethod
    def commit_of(folder):
        return hashlib.sha1(str(folder).encode()).hexdigest()

    def find(self, revision):
        for name, folder in self.folders.items():
            if urllib.parse.unquote(revision) in (name, self.commit_of(folder)):
                return folder
        return None

    def serve(self, client):
        url = urllib.parse.urlsplit(client.path)
        repository, action, revision, *rest = (
            url.path.partition(self.NAME)[2].split("/", 3) + [""] * 3
        )
        path = urllib.parse.unquote(rest[0])
        if client.headers.get("Authorization") != f"Bearer {self.TOKEN}" or repository:
            return client.answer(401, {"X-Error-Code": "RepoNotFound"})
        if not (root := self.find(revision or "main")):
            return client.answer(404, {"X-Error-Code": "RevisionNotFound"})
        if action in ("", "revision"):
            return client.answer(
                200, (), json.dumps({"id": self.NAME, "sha": self.commit_of(root)}).encode()
            )
        if action == "tree" and (root / path).is_dir():
            return self.list(client, url, root, root / path)
        if action != "resolve" or not (root / path).is_file():
            return client.answer(404, {"X-Error-Code": "EntryNotFound"})
        data = (root / path).read_bytes()
        headers = {
            "Location": self.storage + urllib.parse.quote(str(root / path)) + "?Signature=hush",
            "X-Repo-Commit": self.commit_of(root),
            "X-Linked-Size": len(data),
            "X-Linked-Etag": f'"{hashlib.sha256(data).hexdigest()}"',
        }
        return client.answer(302, headers)

    def list(self, client, url, root, folder):
        start = int(urllib.parse.parse_qs(url.query).get("cursor", [0])[0])
        paths = sorted(folder.iterdir())
        entries = [
            {
                "type": "directory" if path.is_dir() else "file",
                "oid": self.commit_of(path),
                "size": 0 if path.is_dir() else path.stat().st_size,
                "path": str(path.relative_to(root)),
            }
            for path in paths[start : start + self.PAGE]
        ]
        link = {"Link": f'<{self.url}{url.path}?cursor={start + self.PAGE}>; rel="next"'}
        client.answer(
            200, link if start + self.PAGE < len(paths) else {}, json.dumps(entries).encode()
        )


def serve_files(client):
    """Any file by its whole path, with ranges."""
    data = pathlib.Path(urllib.parse.unquote(urllib.parse.urlsplit(client.path).path)).read_bytes()
    if not (wanted := client.headers.get("Range")):
        return client.answer(200, (), data)
    first, last = (int(it or len(data)) for it in wanted.removeprefix("bytes=").split("-"))
    last = min(last, len(data) - 1)
    return client.answer(
        206, {"Content-Range": f"bytes {first}-{last}/{len(data)}"}, data[first : last + 1]
    )
