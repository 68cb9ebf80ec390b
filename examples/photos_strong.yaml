# A strong ImageNet recipe: RandAugment and erasing for each photo, then mixup or cutmix for each
# batch. `label` comes out as float32[64, 1000], which cross-entropy takes as it is.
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
        - rand_augment: {num_ops: 2, magnitude: 9, interpolation: bilinear}
        - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
        - random_erasing: 0.25
  - batch: {size: 64, drop_last: true}
  - map:
      name: mix
      ops:
        - random_choice:
            ops:
              - mixup: {alpha: 0.8, num_classes: 1000}
              - cutmix: {alpha: 1.0, num_classes: 1000}
