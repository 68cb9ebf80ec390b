library_sources += files(
  'image.c',
)

subdir('augment')
