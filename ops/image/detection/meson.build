library_sources += files(
  'box_steps.c',
  'convert_boxes.c',
  'letterbox.c',
  'random_iou_crop.c',
  'random_perspective.c',
  'random_sizes.c',
  'random_zoom_out.c',
  'sanitize_boxes.c',
)
