seed: 7
pipeline:
  - range: {count: 100, shuffle: true, split: [0, 0.9]}
  - map:
      name: "prepare"
      on_error: replace
      ops:
        - cast: {column: index, dtype: float32}
        - random_apply: {p: 0.5, ops: [scale: {column: index, factor: 2}]}
  - batch: 64
