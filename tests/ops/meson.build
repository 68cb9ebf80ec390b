subdir('image')
subdir('tensor')
subdir('text')
