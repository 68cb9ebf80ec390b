unit_tests += {
  'loader': files('test_loader.c'),
  'trees': files('test_trees.c', 'model.c'),
}
