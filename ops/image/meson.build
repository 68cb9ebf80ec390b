library_sources += files(
  'annotations.c',
  'border.c',
  'center_crop.c',
  'codecs/bmp.c',
  'codecs/codec.c',
  'codecs/jpeg.c',
  'codecs/jpeg_baseline.c',
  'codecs/jpeg_ending.c',
  'codecs/jpeg_kernels.c',
  'codecs/jpeg_kernels_avx2.c',
  'codecs/jpeg_library.c',
  'codecs/loading.c',
  'codecs/mark_store.c',
  'codecs/png.c',
  'codecs/png_lines.c',
  'codecs/png_tags.c',
  'codecs/pnm.c',
  'decode_image.c',
  'encode_image.c',
  'flip.c',
  'normalize.c',
  'pixels/image.c',
  'pixels/kernels.c',
  'pixels/kernels_avx2.c',
  'pixels/orientation.c',
  'pixels/pixels.c',
  'pixels/taps.c',
  'random_crop.c',
  'random_resized_crop.c',
  'render.c',
  'resize.c',
  'view.c',
)
required_libraries += {'libdeflate': 'libdeflate-dev', 'libjpeg': 'libjpeg-dev', 'libpng': 'libpng-dev'}

# Before 4.5, libtiff has only one error handler for the whole process. giflib has no pkg-config file.
optional_codecs = {
  'webp': [dependency('libwebp', required: get_option('webp')),
           dependency('libwebpdemux', required: get_option('webp'))],
  'gif': [cc.find_library('gif', has_headers: 'gif_lib.h', required: get_option('gif'))],
  'tiff': [dependency('libtiff-4', version: '>= 4.5', required: get_option('tiff'))],
}
foreach name, libraries : optional_codecs
  found = libraries[0].found() and libraries[-1].found()
  if found
    library_sources += files('codecs' / name + '.c')
    library_args += '-DFEED_WITH_' + name.to_upper()
    library_deps += libraries
  endif
  summary(name, found, section: 'Optional image formats', bool_yn: true)
endforeach

# These are not linked, but loaded by the name that a link would have recorded: see codecs/loading.h.
loaded_codecs = {'avif': ['libavif', '0.11'], 'heic': ['libheif', '1.13'], 'jxl': ['libjxl', '0.7']}
foreach name, wanted : loaded_codecs
  it = dependency(wanted[0], version: '>= ' + wanted[1], required: get_option(name))
  if it.found()
    headers = run_command('readelf', '-d', it.get_variable('libdir') / wanted[0] + '.so',
      check: true, env: {'LC_ALL': 'C'}).stdout()
    library_sources += files('codecs' / name + '.c')
    library_args += ['-DFEED_WITH_' + name.to_upper(), '-I' + it.get_variable('includedir'),
      '-DFEED_@0@_LIBRARY="@1@"'.format(name.to_upper(), headers.split('soname: [')[1].split(']')[0])]
  endif
  summary(name, it.found(), section: 'Optional image formats', bool_yn: true)
endforeach

subdir('augment')
subdir('detection')
subdir('policies')
