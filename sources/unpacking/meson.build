library_sources += files(
  'choose.c',
  'gzip.c',
  'lz4.c',
  'zlib.c',
  'zstd.c',
)
required_libraries += {'liblz4': 'liblz4-dev'}

# Debian's libbz2 has no pkg-config file.
foreach name, library : {
  'xz': dependency('liblzma', required: get_option('xz')),
  'bzip2': cc.find_library('bz2', has_headers: 'bzlib.h', required: get_option('bzip2')),
}
  if library.found()
    library_sources += files(name + '.c')
    library_args += '-DFEED_WITH_' + name.to_upper()
    library_deps += library
  endif
endforeach
