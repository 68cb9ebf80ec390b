subdir('augment')
