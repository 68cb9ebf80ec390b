# For DETR: padded images, labels from 0, and centres and sizes as shares of the unpadded image.
# python/shapes.py makes the data, and python/detr.py trains on it. For photos, DETR's own sizes are
# 480 to 800, and at most 1333.
seed: 7
pipeline:
  - coco:
      annotations: annotations.json
      images: images
      crowds: false
      contiguous: true
      shuffle: true
  - map:
      name: prepare
      boxes: boxes
      ops:
        - decode_image
        - random_horizontal_flip
        - random_shortest_size: {min_size: [160, 192, 224], max_size: 320}
        - sanitize_boxes
        - convert_boxes: {to_format: cxcywh, normalized: true}
        - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
  - select: [image, boxes, labels, image_id]
  - batch: {size: 2, pad: 0, pad_multiple: 32, pad_axes: [-2, -1], ragged: [boxes, labels]}
