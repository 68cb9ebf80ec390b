subdir('coco')
subdir('records')
subdir('tables')
subdir('parquet')
subdir('unpacking')
subdir('writers')
library_sources += files(
  'folders/files.c',
  'folders/image_folder.c',
  'folders/listing.c',
  'folders/visit.c',
  'formats/cifar.c',
  'formats/crc32c.c',
  'formats/csv.c',
  'formats/csv_layout.c',
  'formats/csv_syntax.c',
  'formats/idx.c',
  'formats/json.c',
  'formats/jsonl.c',
  'formats/npy.c',
  'formats/npy_header.c',
  'formats/npy_values.c',
  'formats/raw.c',
  'formats/tar.c',
  'formats/tar_keys.c',
  'formats/tar_member.c',
  'formats/text.c',
  'formats/tf_example.c',
  'formats/tfrecord.c',
  'formats/token_file.c',
  'formats/tokens.c',
  'framing/fixed.c',
  'framing/framed.c',
  'framing/index.c',
  'framing/lines.c',
  'framing/read_ahead.c',
  'framing/scanner.c',
  'framing/stream.c',
  'memory/arrays.c',
  'memory/generator.c',
  'memory/range.c',
  'memory/sequence.c',
  'remote/objects.c',
  'remote/ranges.c',
  'remote/remote.c',
  'remote/schemes.c',
  'remote/segments.c',
  'remote/upload.c',
  'storage/file_set.c',
  'storage/input.c',
  'storage/paths.c',
  'storage/zip.c',
  'storage/zip_archive.c',
  'storage/zip_member.c',
)
required_libraries += {'libisal': 'libisal-dev', 'libzip': 'libzip-dev', 'libzstd': 'libzstd-dev', 'zlib': 'zlib1g-dev'}

network = []
foreach name : ['libcurl', 'libcrypto', 'expat']
  network += dependency(name, required: get_option('network'))
endforeach
if network[0].found() and network[1].found() and network[2].found()
  subdir('web')
  library_args += '-DFEED_WITH_NETWORK'
  library_deps += network
endif
