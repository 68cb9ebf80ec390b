library_sources += files(
  'arrow.c',
  'arrow_layout.c',
  'cell.c',
  'cell_json.c',
  'columns.c',
  'durations.c',
  'features.c',
  'scalars.c',
  'schema.c',
)
