# DINO's views of each photo, all from one decode. `first` and `second` are its two global views,
# float32[64, 1, 3, 224, 224], and `image` becomes its eight local ones, float32[64, 8, 3, 96, 96].
pipeline:
  - image_folder: {path: photos, shuffle: true}
  - map:
      on_error: replace
      ops:
        - decode_image
        - views: {count: 1, output: first, ops: [
            &large {random_resized_crop: {size: 224, scale: [0.4, 1], interpolation: bicubic}}, random_horizontal_flip,
            &jitter {random_apply: {p: 0.8, ops: [color_jitter: {brightness: 0.4, contrast: 0.4, saturation: 0.2, hue: 0.1}]}},
            random_grayscale: 0.2, gaussian_blur: 23, &floats {normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}}]}
        - views: {count: 1, output: second, ops: [*large, random_horizontal_flip, *jitter, random_grayscale: 0.2,
            random_apply: {p: 0.1, ops: [gaussian_blur: 23]}, random_solarize: {threshold: 128, p: 0.2}, *floats]}
        - views: {count: 8, ops: [random_resized_crop: {size: 96, scale: [0.05, 0.4], interpolation: bicubic},
            random_horizontal_flip, *jitter, random_grayscale: 0.2, random_apply: {p: 0.5, ops: [gaussian_blur: 23]}, *floats]}
  - batch: {size: 64, drop_last: true}
