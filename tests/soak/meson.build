test('soak', executable('soak', 'soak.c', dependencies: support_dep), args: ['2', '1'], timeout: 300)
