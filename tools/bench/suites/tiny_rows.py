"""Fashion-MNIST with a flip and normalize: rows so small that the engine's own cost shows."""

from harness import FASHION, Bench, Missing

SPEC = f"""
pipeline:
  - idx:
      images: {FASHION}/train-images-idx3-ubyte.gz
      labels: {FASHION}/train-labels-idx1-ubyte.gz
      shuffle: true
  - map:
      ops:
        - random_horizontal_flip
        - normalize: {{mean: 0.286, std: 0.353}}
  - batch: 256
"""

PEERS = {
    "DataLoader": ("torch", "torch_loader"),
    "tf.data": ("tensorflow", "tf_data"),
    "NumPy, vectorized by hand": ("numpy", "numpy_batches"),
}


def measure(bench: Bench) -> None:
    if not FASHION.exists():
        raise Missing(f"it needs {FASHION}, from Debian's dataset-fashion-mnist")
    spec = bench.spec(SPEC)
    bench.compare(
        "Tiny rows",
        "rows/s",
        lambda: bench.feedline("run", spec, "--epochs", 30)["rows_per_s"],
        {
            name: bench.peer(module, "rows_per_s", "rows.py", peer, FASHION)
            for name, (module, peer) in PEERS.items()
        },
    )
