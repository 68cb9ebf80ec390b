project('feedline',
  version: '.'.join(run_command('sed', '-nE', 's/^#define FEED_VERSION_(MAJOR|MINOR|PATCH) //p',
    files('include/feedline/version.h'), check: true).stdout().split()),
  meson_version: '>= 0.61',
  default_options: ['c_std=c11', 'buildtype=release', 'debug=true', 'warning_level=2'])

# Whatever is missing, one command mends it, so that nobody finds the packages one build at a time.
packages = run_command('tools/setup', '--list', 'build', check: false).stdout().split()
remedy = ('On Debian or Ubuntu, this installs all that it can use:\n\n    sudo apt-get install '
          + ' '.join(packages) + '\n')

if not add_languages('c', native: false, required: false)
  error('feedline needs a C compiler, and none works. ' + remedy)
endif
cc = meson.get_compiler('c')

# Contraction is off so that a processor with FMA computes the same bytes as one without.
add_project_arguments(
  '-D_GNU_SOURCE', '-ffp-contract=off', '-fno-math-errno',
  '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla',
  '-Wno-unused-parameter', '-Wno-missing-field-initializers',
  language: 'c')

# GCC's default tuning clears a value or a row with `rep stos`, which takes longer to start than
# plain stores take to finish. This changes which instructions are preferred, not which are needed.
if cc.get_id() == 'gcc' and host_machine.cpu_family() == 'x86_64'
  add_project_arguments('-mtune=skylake', language: 'c')
endif

public_includes = include_directories('include')
private_includes = include_directories('.', 'include')

# The libraries, by pkg-config name, with the Debian package that holds each. A folder adds its own.
required_libraries = {
  'jansson': 'libjansson-dev',
  'libpcre2-8': 'libpcre2-dev',
  'libutf8proc': 'libutf8proc-dev',
  'libxxhash': 'libxxhash-dev',
  'yaml-0.1': 'libyaml-dev',
}
library_sources = []
library_args = []
library_deps = [dependency('threads'), cc.find_library('m'), cc.find_library('dl', required: false)]

subdir('pipeline')
subdir('sources')
subdir('ops')
if get_option('trainer')
  library_args += '-DFEED_WITH_TRAINER'
  subdir('trainer')
endif
subdir('spec')

missing = []
foreach name, package : required_libraries
  library_deps += dependency(name, required: false)
  missing += library_deps[-1].found() ? [] : [package]
endforeach
if missing.length() > 0
  error('feedline needs libraries that are missing: ' + ', '.join(missing) + '. ' + remedy)
endif

# pip hides a build's summary, and most Parquet files are compressed by snappy, and lie on a server.
foreach name : get_option('python') ? ['network', 'snappy'] : []
  if get_option(name).auto() and '-DFEED_WITH_' + name.to_upper() not in library_args
    error(f'The libraries for the feature "@name@" are missing. To do without it, give pip '
          + f'--config-settings=setup-args=-D@name@=disabled. ' + remedy)
  endif
endforeach

# In the Python package the library is linked in, and nothing is installed system-wide.
system_install = not get_option('python')

libfeedline = both_libraries('feedline', library_sources,
  c_args: library_args,
  include_directories: private_includes,
  dependencies: library_deps,
  gnu_symbol_visibility: 'hidden',
  version: meson.project_version(),
  install: system_install)

# What a user's program gets; and the same with the insides, for tests.
feedline_dep = declare_dependency(
  link_with: libfeedline.get_static_lib(),
  include_directories: public_includes,
  dependencies: library_deps)
internal_dep = declare_dependency(
  dependencies: feedline_dep,
  compile_args: library_args,
  include_directories: private_includes)

if system_install
  install_subdir('include', install_dir: get_option('includedir'), strip_directory: true)
  # By their flags: by name, `pkg-config --static` would ask for all that curl could be linked to.
  private_libraries = []
  foreach it : library_deps
    private_libraries += (it.type_name() == 'pkgconfig'
      ? run_command('pkg-config', '--libs', it.name(), check: true).stdout().split() : it)
  endforeach
  import('pkgconfig').generate(name: 'feedline',
    libraries: ['-L${libdir}', '-lfeedline'],
    libraries_private: private_libraries,
    description: 'A parallel data pipeline that turns files into training batches')
endif

subdir('tools')
if get_option('python')
  subdir('python')
endif
if get_option('tests')
  subdir('examples')
  subdir('tests')
endif
