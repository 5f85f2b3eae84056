tools_sources = files(
  'binary_report.c',
  'child.c',
  'command.c',
  'commands/all.c',
  'commands/carry.c',
  'commands/check.c',
  'commands/diff.c',
  'commands/doctor.c',
  'commands/export.c',
  'commands/import.c',
  'commands/log.c',
  'commands/merge.c',
  'commands/mount.c',
  'commands/prune.c',
  'commands/pull.c',
  'commands/push.c',
  'commands/reset.c',
  'commands/restore.c',
  'commands/run.c',
  'commands/set.c',
  'commands/show.c',
  'commands/snapshot.c',
  'commands/snapshots.c',
  'commands/status.c',
  'commands/unmount.c',
  'commands/verify.c',
  'commands/which.c',
  'comparison.c',
  'exporter.c',
  'findings.c',
  'help.c',
  'instrumentation.c',
  'importer.c',
  'label_search.c',
  'map_option.c',
  'merger.c',
  'output.c',
  'parallel.c',
  'preloading.c',
  'profile.c',
  'profile_archive.c',
  'profile_pairs.c',
  'profile_store.c',
  'profile_writer.c',
  'ranking.c',
  'reading.c',
  'records.c',
  'remote.c',
  'report.c',
  'service.c',
  'settings_options.c',
  'snapshot_summaries.c',
  'status_text.c',
  'store_checks.c',
  'symbols.c',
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

tools_needs = [
  fs_dep,
  cc.find_library('iberty', has_headers: 'libiberty/demangle.h'),
  dependency('libelf'),
]

tools_dep = declare_dependency(
  link_with: static_library(
    'tools',
    tools_sources,
    c_args: '-DPRELOAD_FROM_BIN="@0@"'.format(preload_from_bin),
    dependencies: tools_needs,
  ),
  dependencies: tools_needs,
)

gcdafs = executable(
  'gcdafs',
  'main.c',
  dependencies: tools_dep,
  link_depends: preload,
  install: true,
)

subdir('packaging')
