# The programs that the suites run. tools/bench/run builds them.
bench_programs = [
  feedline_command,
  executable('jpeg_floor', 'peers/jpeg_floor.c', dependencies: library_deps, build_by_default: false),
  executable('sleepers', 'peers/sleepers.c', dependencies: library_deps, build_by_default: false),
  executable('relay', 'relay.c', dependencies: library_deps, build_by_default: false),
  executable('serial_share', 'serial_share.c', dependencies: [feedline_dep, library_deps],
             build_by_default: false),
  executable('synthetic', 'synthetic.c', dependencies: feedline_dep, build_by_default: false),
]

alias_target('benchmarks', bench_programs)
