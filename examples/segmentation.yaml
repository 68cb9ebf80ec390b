# Semantic segmentation. pairs.csv has the columns `photo` and `labels`: the paths of a photo, and of
# a gray or palette PNG with a class for each pixel. What no label covers becomes 255, for "ignore".
seed: 7
pipeline:
  - csv: {path: segmentation/pairs.csv, index: true, shuffle: true}
  - map:
      name: prepare
      ops:
        - read_file: {root: segmentation, column: labels}
        - decode_image: {column: data, mode: unchanged, output: mask}
        - read_file: {root: segmentation, column: photo}
        - decode_image: {column: data, exif: false} # masks are drawn on the pixels as stored
        - random_resized_crop: {size: 384, scale: [0.25, 1], mask: mask}
        - random_horizontal_flip: {mask: mask}
        - random_rotation: {degrees: 10, interpolation: bilinear, mask: mask, mask_fill: 255}
        - color_jitter: {brightness: 0.3, contrast: 0.3, saturation: 0.3}
        - reshape: {shape: [384, 384], column: mask}
        - cast: {dtype: int64, column: mask}
        - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
  - select: [image, mask]
  - batch: 16
