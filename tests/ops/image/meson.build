subdir('augment')
unit_tests += {'image_kernels': files('test_kernels.c'), 'images': files('test_images.c')}
unit_tests += {'jpeg': files('test_jpeg.c')}
