# A network with a residual block, batch norm and augmentation, on Fashion-MNIST from Debian's
# package dataset-fashion-mnist. It trains for a few minutes; Ctrl-C and --resume take it up again.
#
#     feedline train examples/fashion_residual.yaml --save residual.safetensors
train:
  - idx:
      images: /usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz
      labels: /usr/share/datasets/fashion-mnist/train-labels-idx1-ubyte.gz
      shuffle: true
  - map:
      name: augment
      ops:
        - random_horizontal_flip
        - &normalize {normalize: {mean: 0.286, std: 0.353}}
  - batch: 128

test:
  - idx:
      images: /usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz
      labels: /usr/share/datasets/fashion-mnist/t10k-labels-idx1-ubyte.gz
  - map: [*normalize]
  - batch: 500

model:
  - conv2d: {filters: 32, padding: 1, bias: false}
  - max_pool2d: 2
  - batch_norm: {name: stem, activation: relu}

  # The block learns a correction, which is added to what it was given.
  - conv2d: {filters: 32, padding: 1, bias: false}
  - batch_norm: {activation: relu}
  - conv2d: {filters: 32, padding: 1, bias: false}
  - batch_norm: {name: correction}
  - add: {inputs: [stem, correction], activation: relu}

  - max_pool2d: 2
  - conv2d: {filters: 64, padding: 1, bias: false}
  - batch_norm: {activation: relu}
  - flatten
  - dropout: 0.2
  - fully_connected: 10
loss: cross_entropy
label_smoothing: 0.1
optimizer: {adamw: {learning_rate: 0.005, weight_decay: 0.05}}
schedule: {cosine: {warmup_steps: 200}}
epochs: 6
