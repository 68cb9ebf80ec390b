unit_tests += {'operators': files('test_operators.c')}
subdir('image')
subdir('tensor')
subdir('text')
