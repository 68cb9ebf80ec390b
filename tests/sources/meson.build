unit_tests += {'program_sources': files('test_program_sources.c')}
unit_tests += {'paths': files('test_paths.c')}
unit_tests += {'records': files('test_records.c')}
unit_tests += {'jsonl': files('reading.c', 'test_jsonl.c')}
unit_tests += {'text_files': files('reading.c', 'test_text.c')}
unit_tests += {'csv': files('reading.c', 'test_csv.c')}
unit_tests += {'binary_files': files('reading.c', 'test_binary.c')}
unit_tests += {'image_folder': files('test_image_folder.c')}
