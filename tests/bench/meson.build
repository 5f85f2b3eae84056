executable('null-server', 'null_server.c', dependencies: dependency('fuse3'))
executable('repeat', 'repeat.c')
shared_module('no-dumps', 'no_dumps.c', name_prefix: '')
executable('codecs', 'codecs.c', dependencies: fs_dep)
