# DeiT's recipe, as it is made with timm: three copies of each photo, timm's RandAugment, erasing with
# noise, and mixup or cutmix for each batch. `label` comes out as smoothed float32[64, 1000].
pipeline:
  - image_folder: {path: photos, shuffle: true}
  - repeat_each: 3
  - map:
      name: prepare
      on_error: replace
      ops:
        - decode_image
        - random_resized_crop: {size: 224, interpolation: bicubic}
        - random_horizontal_flip
        - rand_augment: {config: rand-m9-mstd0.5-inc1, interpolation: bicubic, fill: [124, 116, 104]}
        - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
        - random_erasing: {p: 0.25, value: random}
  - batch: {size: 64, drop_last: true}
  - map:
      name: mix
      ops:
        - random_choice:
            ops:
              - mixup: {alpha: 0.8, num_classes: 1000, label_smoothing: 0.1, partner: opposite}
              - cutmix: {alpha: 1.0, num_classes: 1000, label_smoothing: 0.1, partner: opposite}
