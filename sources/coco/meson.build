library_sources += files('annotations.c', 'document.c', 'shapes.c', 'source.c')
