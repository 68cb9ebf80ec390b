# The ImageNet training recipe. Point `path` at a folder that holds a folder for each class.
seed: 7
pipeline:
  - image_folder: {path: photos, shuffle: true}
  - map:
      name: prepare
      on_error: replace
      ops:
        - decode_image
        - random_resized_crop: 224
        - random_horizontal_flip
        - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
  - batch: 64
