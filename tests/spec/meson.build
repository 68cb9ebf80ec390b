unit_tests += {'spec': files('test_spec.c')}
