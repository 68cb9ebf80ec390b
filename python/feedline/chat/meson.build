chat_files = [
  '__init__.py',
  '__main__.py',
  '_learning.py',
  '_pieces.py',
  '_template.py',
]
python.install_sources(chat_files, subdir: 'feedline/chat', pure: false)
foreach name : chat_files
  copies += custom_target('python_chat_' + name, input: name, output: name,
    command: ['cp', '@INPUT@', '@OUTPUT@'], build_by_default: true)
endforeach
