library_sources += files(
  'batch.c',
  'bucket.c',
  'cache.c',
  'collate.c',
  'common_classes.c',
  'concat.c',
  'filter.c',
  'flat_map.c',
  'map.c',
  'mix.c',
  'parse_json.c',
  'read_file.c',
  'rename.c',
  'repeat.c',
  'select.c',
  'shuffle.c',
  'skip.c',
  'take.c',
  'zip.c',
)

subdir('image')
subdir('tensor')
subdir('text')
