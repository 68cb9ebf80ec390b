required_libraries += {'libzstd': 'libzstd-dev'}
if cc.has_function('XXH3_64bits_dispatch', prefix: '#include <xxh_x86dispatch.h>',
                   dependencies: dependency('libxxhash', required: false))
  library_args += '-DFEED_WITH_XXH_DISPATCH'
endif
library_sources += files(
  'block.c',
  'index.c',
  'notes.c',
  'pack.c',
  'row_codec.c',
  'source.c',
)
