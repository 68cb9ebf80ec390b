library_sources += files(
  'assembly.c',
  'codecs.c',
  'directory.c',
  'encodings.c',
  'fetcher.c',
  'footer.c',
  'loading.c',
  'order.c',
  'page.c',
  'page_cache.c',
  'partition.c',
  'piece.c',
  'schema.c',
  'source.c',
  'stream.c',
  'table_log.c',
  'thrift.c',
  'values.c',
)
required_libraries += {'libdeflate': 'libdeflate-dev', 'liblz4': 'liblz4-dev'}

foreach name, library : {'snappy': 'snappy', 'brotli': 'libbrotlidec'}
  library_deps += dependency(library, required: get_option(name))
  library_args += library_deps[-1].found() ? ['-DFEED_WITH_' + name.to_upper()] : []
endforeach
