# The ImageNet validation recipe. Point `path` at a folder that holds a folder for each class.
remainder: keep # on several ranks, each photo is still counted exactly once
pipeline:
  - image_folder: photos
  - map:
      name: prepare
      ops:
        - decode_image
        - resize: 256
        - center_crop: 224
        - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
  - batch: 64
