foreach name : ['callback', 'ranks']
  executable(name, name + '.c', dependencies: feedline_dep)
endforeach
if get_option('trainer')
  foreach name : ['train', 'classify', 'new_head']
    executable(name, name + '.c', dependencies: feedline_dep)
  endforeach
endif
