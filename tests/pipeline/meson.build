unit_tests += {
  'ahead': files('loader/test_ahead.c'),
  'bad_rows': files('exec/test_bad_rows.c'),
  'hooks': files('exec/test_hooks.c'),
  'launcher': files('processes/test_launcher.c'),
  'options': files('options/test_options.c'),
  'policy': files('tuning/test_policy.c', 'tuning/machine.c'),
  'ranks': files('loader/test_ranks.c'),
  'resume': files('loader/test_resume.c'),
  'tuning': files('tuning/test_tuning.c'),
  'loader': files('loader/test_loader.c'),
  'trees': files('test_trees.c', 'model.c'),
}
