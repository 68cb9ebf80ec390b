library_sources += files(
  'border.c',
  'center_crop.c',
  'codecs/codec.c',
  'codecs/jpeg.c',
  'codecs/png.c',
  'decode_image.c',
  'flip.c',
  'image.c',
  'kernels.c',
  'kernels_avx2.c',
  'normalize.c',
  'orientation.c',
  'pixels.c',
  'random_crop.c',
  'random_resized_crop.c',
  'render.c',
  'resize.c',
  'taps.c',
  'view.c',
)
required_libraries += {'libjpeg': 'libjpeg-dev', 'libpng': 'libpng-dev'}

subdir('augment')
