# The whole package is also put together in this folder of the build, so that it can be imported
# without being installed: PYTHONPATH=build/python.
package_folder = python.get_install_dir(subdir: 'feedline', pure: false)

# Named by hand, since meson knows the stable ABI only from 1.3. Free-threaded Python has none.
free_threaded = python.get_variable('Py_GIL_DISABLED', 0) == 1
extension = shared_module('_core', extension_sources,
  name_prefix: '',
  name_suffix: free_threaded ? python.get_variable('EXT_SUFFIX').substring(1) : 'abi3.so',
  c_args: library_args,
  dependencies: [feedline_dep, python_headers.partial_dependency(compile_args: true, includes: true)],
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: package_folder)

generated = custom_target('python_entries',
  output: ['_sources.py', '_methods.py', 'ops.py', 'layers.py', 'optimizers.py', 'schedules.py'],
  command: [python, '-B', generate_entries, extension, '@OUTPUT@'],
  depend_files: '_catalog.py',
  install: true,
  install_dir: package_folder)

package_files = [
  '__init__.py',
  '_arrow.py',
  '_blocks.py',
  '_catalog.py',
  '_chat.py',
  '_columns.py',
  '_core.pyi',
  '_dataset.py',
  '_describe.py',
  '_errors.py',
  '_executor.py',
  '_exit.py',
  '_figures.py',
  '_functions.py',
  '_handles.py',
  '_launcher.py',
  '_loader.py',
  '_model.py',
  '_nested.py',
  '_nursery.py',
  '_options.py',
  '_pickling.py',
  '_processes.py',
  '_seeding.py',
  '_storage.py',
  '_torch.py',
  '_waiting.py',
  '_writers.py',
  'py.typed',
]
python.install_sources(package_files, subdir: 'feedline', pure: false)
copies = []
foreach name : package_files
  copies += custom_target('python_' + name, input: name, output: name,
    command: ['cp', '@INPUT@', '@OUTPUT@'], build_by_default: true)
endforeach
subdir('chat')
subdir('torch')

alias_target('package', extension, generated, copies)
