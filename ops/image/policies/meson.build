library_sources += files(
  'aug_mix.c',
  'auto_augment.c',
  'edits.c',
  'rand_augment.c',
  'timm.c',
  'views.c',
)
