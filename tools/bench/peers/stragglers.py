"""Rows per second of DataLoader on rows that wait 2 ms, or 100 ms for one in a hundred."""

import json
import time

import torch

WORKERS, BATCH, WARM_BATCHES, BATCHES = 8, 16, 100, 600


class Rows:
    def __len__(self) -> int:
        return 10**6

    def __getitem__(self, index: int) -> int:
        time.sleep(0.1 if index % 100 == 99 else 0.002)
        return index


def main() -> None:
    rows: torch.utils.data.Dataset[int] = Rows()  # type: ignore[assignment, unused-ignore]
    batches = iter(torch.utils.data.DataLoader(rows, BATCH, num_workers=WORKERS))
    for _ in range(WARM_BATCHES):
        next(batches)
    start = time.perf_counter()
    for _ in range(BATCHES):
        next(batches)
    print(json.dumps({"rows_per_s": BATCHES * BATCH / (time.perf_counter() - start)}))


if __name__ == "__main__":
    main()
