unit_tests += {'program_sources': files('memory/test_program_sources.c')}
unit_tests += {'paths': files('storage/test_paths.c')}
unit_tests += {'records': files('records/test_records.c')}
unit_tests += {'jsonl': files('formats/reading.c', 'formats/test_jsonl.c')}
unit_tests += {'text_files': files('formats/reading.c', 'formats/test_text.c')}
unit_tests += {'csv': files('formats/reading.c', 'formats/test_csv.c')}
unit_tests += {'binary_files': files('formats/reading.c', 'formats/test_binary.c')}
unit_tests += {'image_folder': files('folders/test_image_folder.c')}
