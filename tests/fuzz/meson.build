# Each is NAME.c, with the functions that support.h declares. `tools/dev fuzz` runs them.
fuzz_targets = [
  'archive',
  'chunks',
  'control',
  'gcda',
  'gcno',
  'gmon',
  'handover',
  'journal',
  'mapping',
  'modules',
  'object_file',
  'patch',
  'program',
  'record',
  'released_spool',
  'source',
  'stream',
  'zero_runs',
]

foreach name : fuzz_targets
  executable(
    'fuzz_' + name,
    name + '.c',
    'support.c',
    c_args: '-DSAMPLES="@0@"'.format(meson.project_source_root() / 'tests/samples'),
    link_args: '-fsanitize=fuzzer',
    dependencies: tools_dep,
    build_by_default: false,
  )
endforeach
