library_sources += files(
  'cast.c',
  'convert.c',
  'nested.c',
  'one_hot.c',
  'reshape.c',
  'scale.c',
  'stack.c',
  'standardize.c',
  'truncate.c',
)
