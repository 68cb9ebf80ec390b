library_sources += files(
  'batching/batch.c',
  'batching/bucket.c',
  'batching/collate.c',
  'batching/gather.c',
  'columns/parse_json.c',
  'columns/read_file.c',
  'columns/rename.c',
  'columns/select.c',
  'combine/common_classes.c',
  'combine/concat.c',
  'combine/mix.c',
  'combine/zip.c',
  'order/cache.c',
  'order/repeat.c',
  'order/shuffle.c',
  'order/skip.c',
  'order/take.c',
  'stages/filter.c',
  'stages/flat_map.c',
  'stages/map.c',
)

subdir('image')
subdir('tensor')
subdir('text')
