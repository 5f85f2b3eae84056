tools_sources = files(
  'command.c',
  'help.c',
  'main.c',
  'output.c',
)

gcdafs = executable('gcdafs', tools_sources, dependencies: fs_dep, install: true)
