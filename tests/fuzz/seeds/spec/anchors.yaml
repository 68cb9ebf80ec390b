train: &rows [range: 9, filter: {column: index, min: 2}, shuffle: 4]
test:
  - mix: {weights: [1, 2], inputs: [*rows, *rows]}
