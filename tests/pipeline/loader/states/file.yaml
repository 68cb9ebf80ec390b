seed: 7
pipeline:
  - csv: {path: [table.csv, table.csv], types: int64, on_error: skip}
  - shuffle: 3
  - batch: 4
