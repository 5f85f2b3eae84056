executable('null-server', 'null_server.c', dependencies: dependency('fuse3'))
executable('repeat', 'repeat.c')
