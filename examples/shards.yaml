# The ImageNet training recipe from WebDataset shards, whose rows are KEY.jpg and KEY.cls.
seed: 7
pipeline:
  - tar: {path: "shards/train-{000..003}.tar", shuffle: true} # the order of the files
  - shuffle: 1000 # and of the rows, while they are still small
  - map:
      name: prepare
      on_error: replace
      ops:
        - decode_image: {column: [jpg, png]}
        - random_resized_crop: 224
        - random_horizontal_flip
        - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
  - rename: {cls: label}
  - select: [image, label]
  - batch: 64
