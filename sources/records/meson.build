required_libraries += {'libzstd': 'libzstd-dev'}
library_sources += files(
  'block.c',
  'index.c',
  'row_codec.c',
  'shards.c',
  'source.c',
  'write.c',
)
