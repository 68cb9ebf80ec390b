cli_sources = files(
  'arguments.c',
  'common.c',
  'help.c',
  'jobs.c',
  'live.c',
  'live_page.c',
  'main.c',
  'progress.c',
  'run.c',
  'terminal.c',
  'top.c',
  'trace.c',
  'workers.c',
)

# Looking at data, and storing it.
cli_sources += files('check.c', 'check_summary.c', 'pack.c')
cli_sources += files('check_duplicates.c', 'describe.c', 'formats.c', 'input.c')
cli_sources += files('show.c', 'show_json.c', 'show_objects.c', 'show_sheet.c', 'show_text.c', 'show_tile.c')
cli_sources += files('vocabulary.c', 'writer_options.c')

if get_option('trainer')
  cli_sources += files('predict.c', 'train.c', 'training.c')
endif

feedline_command = executable('feedline', cli_sources,
  c_args: library_args,
  dependencies: feedline_dep,
  install: true)

if system_install
  install_man('feedline.1')
  install_data('feedline.bash',
    rename: 'feedline',
    install_dir: get_option('datadir') / 'bash-completion' / 'completions')
endif
