library_sources += files(
  'arrays.c',
  'generator.c',
  'paths.c',
  'range.c',
  'sequence.c',
)
