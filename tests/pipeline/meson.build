unit_tests += {
  'bad_rows': files('test_bad_rows.c'),
  'hooks': files('test_hooks.c'),
  'options': files('test_options.c'),
  'ranks': files('test_ranks.c'),
  'resume': files('test_resume.c'),
  'tuning': files('test_tuning.c'),
  'loader': files('test_loader.c'),
  'trees': files('test_trees.c', 'model.c'),
}
