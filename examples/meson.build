foreach name : ['callback', 'ranks']
  executable(name, name + '.c', dependencies: feedline_dep)
endforeach
