cmocka = dependency('cmocka', not_found_message: 'On Debian or Ubuntu: apt-get install libcmocka-dev')

support_dep = declare_dependency(
  link_with: static_library('test_support', 'support/rows.c', 'support/support.c',
    dependencies: [internal_dep, cmocka]),
  dependencies: [internal_dep, cmocka])

# Each folder adds its programs, as {'name': files(...)}.
unit_tests = {}
subdir('pipeline')
subdir('sources')
subdir('ops')
subdir('spec')
subdir('tools')
if get_option('trainer')
  subdir('trainer')
endif

test_environment = {'FEED_TEST_ROOT': meson.project_source_root()}
foreach name, sources : unit_tests
  test(name, executable('test_' + name, sources, dependencies: support_dep),
    env: test_environment, timeout: 300)
endforeach

subdir('faults')
subdir('fuzz')
subdir('soak')
