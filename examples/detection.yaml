# For torchvision's detectors, which take lists, with levels from 0 to 1, and resize by themselves.
# python/shapes.py makes the data, and python/faster_rcnn.py trains on it.
seed: 7
pipeline:
  - coco: {annotations: annotations.json, images: images, crowds: false, shuffle: true}
  - map:
      name: prepare
      boxes: boxes
      ops:
        - decode_image
        - random_zoom_out: {fill: [123, 117, 104], side_range: [1, 1.5]}
        - random_iou_crop: {min_scale: 0.6}
        - random_horizontal_flip
        - sanitize_boxes
        - normalize: {mean: 0, std: 1}
  - select: [image, boxes, labels, image_id]
  - batch: {size: 2, ragged: [image, boxes, labels]}
