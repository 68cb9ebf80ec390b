unit_tests += {
  'lookup': files('test_lookup.c'),
  'packing': files('test_packing.c'),
  'tokenize': files('tokenizer/test_tokenize.c'),
}
