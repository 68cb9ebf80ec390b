# Every fuzz_NAME.c here is a target, with its seeds in seeds/NAME. In an ordinary build it is a test
# that replays them; with -Dfuzz=true it is a libFuzzer program, for tools/fuzz.
fuzzing = get_option('fuzz')
fuzz_support = static_library('fuzz_support', 'fuzz.c', fuzzing ? [] : 'replay.c',
  dependencies: internal_dep)

fuzz_programs = []
foreach file : run_command('sh', '-c', 'cd "$0" && ls fuzz_*.c', meson.current_source_dir(),
                           check: true).stdout().split()
  name = file.substring(5, -2)
  if get_option('trainer') or not import('fs').read(file).contains('feed_model')
    fuzz_programs += executable('fuzz_' + name, file,
      link_with: fuzz_support,
      link_args: fuzzing ? '-fsanitize=fuzzer' : [],
      dependencies: internal_dep)
    if not fuzzing
      test('seeds_' + name, fuzz_programs[-1], args: meson.current_source_dir() / 'seeds' / name,
        env: test_environment)
    endif
  endif
endforeach
