library_sources += files(
  'by_name.c',
  'call.c',
  'catalog.c',
  'checker.c',
  'document.c',
  'levels.c',
  'pipeline.c',
  'spec.c',
  'write.c',
)
if get_option('trainer')
  library_sources += files('training.c', 'whole_model.c')
endif
