seed: 7
pipeline:
  - concat:
      - range: {count: 20, shuffle: true}
      - range: {count: 5000, shuffle: true, split: [0.5, 0.502]}
      - range: {count: 4, weights: [1, 0, 2, 5]}
  - repeat: 2
  - batch: 4
