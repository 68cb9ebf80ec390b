# The usual CIFAR-10 training recipe, on the unpacked "binary version" of the data set.
seed: 7
pipeline:
  - cifar: {path: "cifar-10-batches-bin/data_batch_{1..5}.bin", shuffle: true}
  - map:
      name: prepare
      ops:
        - random_crop: {size: 32, padding: 4}
        - random_horizontal_flip
        - normalize: {mean: [0.4914, 0.4822, 0.4465], std: [0.2470, 0.2435, 0.2616]}
  - batch: 128
