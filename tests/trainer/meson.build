unit_tests += {
  'executor': files('test_executor.c'),
  'gradients': files('test_gradients.c', 'models.c'),
  'handles': files('test_handles.c', 'models.c'),
  'runs': files('test_runs.c', 'models.c'),
  'turns': files('test_turns.c', 'models.c'),
}

blas_test = executable('test_blas', 'test_blas.c', 'models.c', dependencies: support_dep)
foreach build : ['pthread', 'openmp', 'serial']
  folder = '/usr/lib/@0@-linux-gnu/openblas-@1@'.format(host_machine.cpu_family(), build)
  test('blas_' + build, blas_test, args: build, env: {'LD_LIBRARY_PATH': folder}, timeout: 300)
endforeach
