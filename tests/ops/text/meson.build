unit_tests += {
  'lookup': files('test_lookup.c'),
  'pack_sequences': files('test_pack_sequences.c'),
  'tokenize': files('tokenizer/test_tokenize.c'),
}
