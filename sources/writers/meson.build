library_sources += files(
  'drafts.c',
  'records.c',
  'shards.c',
  'writer.c',
)
