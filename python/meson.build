python = import('python').find_installation()
python_headers = python.dependency(required: false)
if not python_headers.found() or not cc.has_header('Python.h', dependencies: python_headers)
  error('feedline needs the headers of Python, which are missing. ' + remedy)
endif

extension_sources = files(
  'extension/allocator.c',
  'extension/callbacks.c',
  'extension/chat.c',
  'extension/dataset.c',
  'extension/loader.c',
  'extension/module.c',
  'extension/processes.c',
  'extension/storage.c',
  'extension/threads.c',
  'extension/values.c',
)
if get_option('trainer')
  extension_sources += files('extension/trainer.c')
endif
generate_entries = files('generate.py')

subdir('feedline')
