"""An epoch's good and bad rows, the limits on those, and the consumer's waiting."""

from __future__ import annotations

import contextlib
import re
import time
from typing import Any

from .. import _torch
from .._errors import Error
from ._fetching import Fetched

STAGE = "python"

_UNSIZED_ROWS = 10_000  # where the length is unknown, a share is of each so many that are started


def parse_limit(limit: int | str | None) -> tuple[float, bool]:
    """`max_errors` as an amount, and whether that is a share."""
    if limit is None:
        return float("inf"), False
    if re.fullmatch(r"\d+", str(limit)):
        return int(limit), False
    if re.fullmatch(r"\d*\.?\d+%", str(limit)) and float(str(limit)[:-1]) <= 100:
        return float(str(limit)[:-1]) / 100, True
    raise Error(f"max_errors is a count, or a share such as '1%', not {limit!r}")


class Tally:
    def __init__(self, loader: Any) -> None:
        self._limit = loader.max_errors
        self._amount, self._is_share = parse_limit(loader.max_errors)
        self._replaces = loader.on_error == "replace"
        self._kept = loader._bad_rows
        self._length = None
        if self._is_share:
            with contextlib.suppress(TypeError, AttributeError):
                if loader.batch_size is None and loader.batch_sampler is not None:
                    self._length = len(loader) * loader.batch_sampler.batch_size
                else:
                    self._length = len(loader.sampler)
        self.good = self.bad = 0
        self._rows = self._batches = 0
        self._began: float | None = None
        self._latest = self._waited = 0.0

    def count(self, fetched: Fetched, epoch: int) -> None:
        """Raises, and counts nothing, if the batch is one too many."""
        good = self.good + fetched.rows - self._replaces * len(fetched.bad)
        if fetched.bad:
            bad, (origin, message) = self.bad + len(fetched.bad), fetched.bad[-1]
            rows = self._length or -(-(good + bad) // _UNSIZED_ROWS) * _UNSIZED_ROWS
            self._hold_limit(bad, rows, f"; the latest is {origin}: {message}")
            if not fetched.rows and _torch.ranks() > 1:
                raise Error(
                    f"a whole batch is bad, so this rank would have fewer than the others; set "
                    f"on_error='replace'. Its last row is {origin}: {message}",
                    "FEED_ERR_BAD_ROW",
                )
            self._kept += [
                {"stage": STAGE, "origin": origin, "message": message, "epoch": epoch}
                for origin, message in fetched.bad
            ]
            self.bad = bad
        self.good = good
        self._rows += fetched.rows

    def _hold_limit(self, bad: int, rows: int, detail: str) -> None:
        if bad > self._amount * (rows if self._is_share else 1):
            message = f"{bad} rows are bad, and max_errors is {self._limit}{detail}"
            raise Error(message, "FEED_ERR_BAD_ROW")

    def end(self) -> None:
        if self.bad and not self.good:
            last = (
                "; the last is {origin}: {message}".format(**self._kept[-1]) if self._kept else ""
            )
            raise Error(f"all {self.bad} rows of the epoch are bad{last}", "FEED_ERR_BAD_ROW")
        self._hold_limit(self.bad, self._length or self.good + self.bad, "")

    def waited(self, since: float) -> None:
        self._latest = time.perf_counter()
        self._began = self._began or since
        self._waited += self._latest - since
        self._batches += 1

    def figures(self) -> dict[str, Any]:
        seconds = self._latest - (self._began or 0)
        return {
            "batches": self._batches,
            "rows": self._rows,
            "errors": self.bad,
            "seconds": seconds,
            "rows_per_s": self._rows / seconds if seconds else 0.0,
            "waiting": self._waited / seconds if seconds else 0.0,
        }
