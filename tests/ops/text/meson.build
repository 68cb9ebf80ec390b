unit_tests += {'lookup': files('test_lookup.c')}
