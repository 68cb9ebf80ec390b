"""fsspec's file systems as storages."""

import functools
import hashlib
import os
from collections.abc import Callable, Mapping
from typing import Any

from . import _core

_Entry = tuple[bytes, bool, int, int]

# What tells one version of a file from another, on Google's, Azure's, S3's and plain file systems.
_VERSION_KEYS = ("generation", "etag", "ETag", "mtime", "last_modified", "LastModified", "created")


def _entry(info: Mapping[str, Any]) -> _Entry:
    mark = next((info[key] for key in _VERSION_KEYS if info.get(key) is not None), None)
    digest = hashlib.blake2b(str(mark).strip('"').encode(), digest_size=8).digest()
    is_folder = info["type"] == "directory"
    return (
        os.fsencode(info["name"].rstrip("/").rpartition("/")[2]),
        is_folder,
        0 if is_folder else int(info["size"]),
        0 if mark is None else int.from_bytes(digest, "little"),
    )


def _answering(function: Callable[..., object]) -> Callable[..., object]:
    """Turns the failures that the library has rules for into a status and a message."""

    @functools.wraps(function)
    def answer(*arguments: object) -> object:
        try:
            return function(*arguments)
        except FileNotFoundError:
            return _core.FEED_ERR_NOT_FOUND, "there is no such file"
        except PermissionError:
            raise
        except OSError as error:
            return _core.FEED_ERR_IO, ascii(error)

    return answer


def register_storage(scheme: str, filesystem: Any) -> None:
    """Has paths that begin with `scheme://` read from an fsspec file system.

    Its `info`, `ls` and `cat_file` are called from many threads. An OSError is tried again, but for
    FileNotFoundError and PermissionError.
    """
    if isinstance(filesystem, type) or not hasattr(filesystem, "cat_file"):
        raise TypeError(
            f"{filesystem!r} is no file system; give what fsspec.filesystem({scheme!r}) returns"
        )
    protocols = getattr(filesystem, "protocol", ())
    is_own = scheme in ((protocols,) if isinstance(protocols, str) else protocols)

    def its(path: str) -> str:
        return path if is_own else path.partition("://")[2]

    def stat(path: str) -> list[_Entry]:
        return [_entry(filesystem.info(its(path)))]

    def read(path: str, offset: int, size: int) -> bytes:
        return bytes(filesystem.cat_file(its(path), start=offset, end=offset + size))

    def entries(folder: str) -> list[_Entry]:
        itself = filesystem.info(its(folder))["name"].strip("/")
        listed = filesystem.ls(its(folder), detail=True)
        return [_entry(info) for info in listed if info["name"].strip("/") != itself]

    _core.storage_register(scheme, (_answering(stat), _answering(read), _answering(entries)))
