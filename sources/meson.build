library_sources += files(
  'arrays.c',
  'generator.c',
  'range.c',
  'sequence.c',
)
