unit_tests += {
  'executor': files('test_executor.c'),
  'gradients': files('test_gradients.c', 'models.c'),
  'handles': files('test_handles.c', 'models.c'),
  'runs': files('test_runs.c', 'models.c'),
  'turns': files('test_turns.c', 'models.c'),
}
