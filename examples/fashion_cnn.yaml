# A small convolutional network on Fashion-MNIST, from Debian's package dataset-fashion-mnist.
#
#     feedline train examples/fashion_cnn.yaml --save cnn.safetensors
#     feedline predict examples/fashion_cnn.yaml cnn.safetensors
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
  - conv2d: {filters: 16, kernel_size: 3, padding: 1, activation: relu}
  - max_pool2d: 2
  - conv2d: {filters: 32, kernel_size: 3, padding: 1, activation: relu}
  - max_pool2d: 2
  - flatten
  - fully_connected: {units: 128, activation: relu}
  - fully_connected: 10
loss: cross_entropy
optimizer: {adam: {learning_rate: 0.002}}
schedule: cosine
epochs: 3
