unit_tests += {'paths': files('test_paths.c')}
unit_tests += {'records': files('test_records.c')}
