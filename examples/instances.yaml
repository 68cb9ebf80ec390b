# A mask and three keypoints for each object: its top, left and right corners, of which a mirror
# swaps the last two. python/shapes.py makes the data.
seed: 7
pipeline:
  - coco: {annotations: annotations.json, images: images, masks: true, keypoints: true, shuffle: true}
  - map:
      name: prepare
      boxes: boxes
      masks: masks
      keypoints: keypoints
      flip_pairs: [[1, 2]]
      ops:
        - decode_image
        - random_horizontal_flip
        - random_rotation: {degrees: 10, interpolation: bilinear}
        - random_resized_crop: {size: [192, 256], scale: [0.6, 1], ratio: [1.2, 1.5]}
        - sanitize_boxes
        - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
  - batch: {size: 4, ragged: [boxes, labels, iscrowd, keypoints, masks]}
