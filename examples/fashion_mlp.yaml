# A two-layer perceptron on Fashion-MNIST, from Debian's package dataset-fashion-mnist.
#
#     feedline train examples/fashion_mlp.yaml --save mlp.safetensors
#     feedline predict examples/fashion_mlp.yaml mlp.safetensors
train:
  - idx:
      images: /usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz
      labels: /usr/share/datasets/fashion-mnist/train-labels-idx1-ubyte.gz
      shuffle: true
  - map: &prepare
      name: prepare
      ops:
        - normalize: {mean: 0.286, std: 0.353}
  - batch: 128

test:
  - idx:
      images: /usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz
      labels: /usr/share/datasets/fashion-mnist/t10k-labels-idx1-ubyte.gz
  - map: *prepare
  - batch: 500

model:
  - flatten
  - fully_connected: {units: 256, activation: relu}
  - fully_connected: 10
loss: cross_entropy
optimizer: {adam: {learning_rate: 0.002}}
schedule: cosine
epochs: 3
