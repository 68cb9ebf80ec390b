unit_tests += {
  'augment': files('test_augment.c'),
  'augment_kernels': files('test_kernels.c'),
}
