subdir('augment')
unit_tests += {'image_kernels': files('test_kernels.c'), 'images': files('test_images.c')}
unit_tests += {'annotations': files('test_annotations.c'), 'jpeg': files('test_jpeg.c')}
