unit_tests += {
  'learnt_chat': files('chat/test_learnt.c'),
  'lookup': files('test_lookup.c'),
  'packing': files('test_packing.c'),
  'tokenize': files('tokenizer/test_tokenize.c'),
}
