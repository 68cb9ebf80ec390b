torch_files = [
  '__init__.py',
  '_collating.py',
  '_epoch.py',
  '_fetching.py',
  '_generators.py',
  '_loader.py',
  '_native.py',
  '_order.py',
  '_plan.py',
  '_stacking.py',
  '_state.py',
  '_tally.py',
  '_transforms.py',
  '_workers.py',
  'accelerate.py',
  'lightning.py',
  'transformers.py',
]
python.install_sources(torch_files, subdir: 'feedline/torch', pure: false)
foreach name : torch_files
  copies += custom_target('python_torch_' + name, input: name, output: name,
    command: ['cp', '@INPUT@', '@OUTPUT@'], build_by_default: true)
endforeach
