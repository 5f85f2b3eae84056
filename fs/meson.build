fs_sources = files(
  'json.c',
  'log.c',
  'spool_record.c',
  'system.c',
)

fs_needs = [
  merge_dep,
  dependency('fuse3', version: '>= 3.14'),
  dependency('jansson'),
  dependency('sqlite3', version: '>= 3.35'),
  dependency('threads'),
  dependency('zlib'),
]

fs_dep = declare_dependency(
  link_with: static_library('fs', fs_sources, dependencies: fs_needs),
  dependencies: fs_needs,
)
