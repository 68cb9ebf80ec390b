seed: 7
pipeline:
  - mix:
      stop: all
      inputs:
        - [range: {count: 30, shuffle: true}, filter: {column: index, min: 4}]
        - [range: 11, skip: 2, shuffle: 4, cache, repeat: 2, take: 15]
  - shuffle: 6
  - select: index
  - batch: 4
