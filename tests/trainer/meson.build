unit_tests += {
  'executor': files('compute/test_executor.c'),
  'products': files('compute/test_products.c'),
  'gradients': files('layers/test_gradients.c', 'models.c'),
  'handles': files('model/test_handles.c', 'models.c'),
  'runs': files('model/test_runs.c', 'models.c'),
  'access': files('model/test_access.c', 'models.c'),
}

blas_test = executable('test_blas', 'compute/test_blas.c', 'models.c', dependencies: support_dep)
foreach build : ['pthread', 'openmp', 'serial']
  folder = '/usr/lib/@0@-linux-gnu/openblas-@1@'.format(host_machine.cpu_family(), build)
  test('blas_' + build, blas_test, args: build, env: {'LD_LIBRARY_PATH': folder}, timeout: 300)
endforeach
