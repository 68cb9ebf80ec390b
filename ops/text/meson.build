library_sources += files(
  'column.c',
  'join.c',
  'lookup.c',
  'table.c',
  'vocabulary.c',
)
