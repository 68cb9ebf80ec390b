unit_tests += {'tensor': files('test_tensor.c')}
