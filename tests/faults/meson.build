# The linker sends to faults.c every function that it defines with WRAP(type, name, ...).
wrapped = []
foreach line : import('fs').read('faults.c').split('\n')
  if line.startswith('WRAP(')
    wrapped += '-Wl,--wrap=' + line.split(',')[1].strip()
  endif
endforeach

faults_dep = declare_dependency(
  link_whole: static_library('faults', 'faults.c', 'sweep.c', dependencies: support_dep),
  link_args: wrapped,
  dependencies: support_dep)

fault_tests = [
  'augment_faults',
  'engine_faults',
  'files_faults',
  'image_faults',
  'records_faults',
  'steady_state',
  'text_faults',
]
if get_option('trainer')
  fault_tests += 'trainer_faults'
endif

# They start first, since much of their time goes on waiting before a failed read is tried again.
foreach name : fault_tests
  test(name, executable('test_' + name, 'test_' + name + '.c', dependencies: faults_dep),
    suite: 'faults', env: test_environment, timeout: 1800, priority: 1)
endforeach
