# A table of image paths and class names, as batches for a classifier. labels.csv begins:
#
#     file,species
#     2024/0001.jpg,cat
#
# and classes.txt has one class name on each line: the first is label 0.
seed: 7
pipeline:
  - csv: {path: labels.csv, index: true, shuffle: true}
  - map:
      name: prepare
      on_error: replace
      ops:
        - read_file: {root: photos, column: file, output: image}
        - lookup: {path: classes.txt, column: species, output: label}
        - decode_image
        - random_resized_crop: 224
        - random_horizontal_flip
        - normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
  - select: [image, label]
  - batch: 64
