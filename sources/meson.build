subdir('records')
library_sources += files(
  'arrays.c',
  'generator.c',
  'image_folder.c',
  'image_folder_listing.c',
  'paths.c',
  'idx.c',
  'range.c',
  'sequence.c',
)
required_libraries += {'zlib': 'zlib1g-dev'}
