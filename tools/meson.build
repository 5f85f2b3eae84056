tools_sources = files(
  'command.c',
  'help.c',
  'main.c',
  'map_option.c',
  'output.c',
  'parallel.c',
  'profile.c',
)

gcdafs = executable('gcdafs', tools_sources, dependencies: fs_dep, install: true)
