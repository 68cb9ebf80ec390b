"""Rows that sleep in a Python function, in batches of 16. Prints one line of JSON.

    sleeping_rows.py WORKERS SLEEP_MS PERMITS CONSUMER_MS FROM

With PERMITS other than 0, a row sleeps inside a semaphore. The rate is that of the 4 s after FROM.
"""

import contextlib
import json
import sys
import threading
import time
from typing import Any

import feedline as fl


def main() -> None:
    workers: Any = sys.argv[1] if sys.argv[1] == "auto" else int(sys.argv[1])
    sleep_ms, permits, consumer_ms, start = map(float, sys.argv[2:])
    gate = threading.Semaphore(int(permits)) if permits else contextlib.nullcontext()

    def wait(row: dict[str, Any]) -> dict[str, Any]:
        with gate:
            time.sleep(sleep_ms / 1000)
        return row

    rows = most_workers = 0
    with fl.Loader(fl.range(10**12).map(wait, workers=workers).batch(16)) as loader:
        began = time.monotonic() + start
        for _ in loader:
            if (now := time.monotonic()) > began + 4:
                break
            if now > began:
                rows += 16
                most_workers = max(most_workers, loader.workers("map"))
            time.sleep(consumer_ms / 1000)
        recent = loader.stats(recent=True)
    print(json.dumps({"rows_per_s": rows / 4, "most_workers": most_workers, "recent": recent}))


if __name__ == "__main__":
    main()
