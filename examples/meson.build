foreach name : ['callback', 'ranks']
  executable(name, name + '.c', dependencies: feedline_dep)
endforeach
if get_option('trainer')
  executable('train', 'train.c', dependencies: feedline_dep)
endif
