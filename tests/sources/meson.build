unit_tests += {'program_sources': files('test_program_sources.c')}
unit_tests += {'paths': files('test_paths.c')}
unit_tests += {'records': files('test_records.c')}
