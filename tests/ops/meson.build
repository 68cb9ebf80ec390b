subdir('image')
subdir('text')
