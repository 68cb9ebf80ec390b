library_sources += files(
  'by_name.c',
  'call.c',
  'catalog.c',
  'checker.c',
  'document.c',
  'pipeline.c',
  'spec.c',
  'write.c',
)
