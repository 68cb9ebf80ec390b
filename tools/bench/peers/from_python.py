"""Drains a spec through the Python package, and prints its rate as the command does.

python from_python.py SPEC EPOCHS numpy|torch
"""

import json
import sys
import time

import feedline as fl

spec, epochs, tensors = sys.argv[1:]
with fl.load(spec, tensors=tensors) as loader:
    start = time.perf_counter()
    rows = sum(len(batch["label"]) for _ in range(int(epochs)) for batch in loader)
    print(json.dumps({"rows_per_s": rows / (time.perf_counter() - start)}))
