tools_sources = files(
  'command.c',
  'help.c',
  'main.c',
  'map_option.c',
  'output.c',
  'parallel.c',
  'profile.c',
)

preload_directory = get_option('libdir') / 'gcdafs'
subdir('preload')

# Relative where it can be, so that an installed tree may be moved.
preload_from_bin = get_option('prefix') / preload_directory
if not get_option('bindir').startswith('/')
  preload_from_bin = preload_directory
  foreach component : get_option('bindir').split('/')
    preload_from_bin = '..' / preload_from_bin
  endforeach
endif

gcdafs = executable(
  'gcdafs',
  tools_sources,
  c_args: '-DPRELOAD_FROM_BIN="@0@"'.format(preload_from_bin),
  dependencies: fs_dep,
  link_depends: preload,
  install: true,
)
