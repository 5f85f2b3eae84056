tools_sources = files(
  'affected/affected_labels.c',
  'affected/compiled_sources.c',
  'affected/definitions.c',
  'affected/patched_file.c',
  'affected/source_tree.c',
  'affected/statements.c',
  'affected/tokens.c',
  'affected/watched_code.c',
  'capture/standstill.c',
  'capture/taker.c',
  'cli/command.c',
  'cli/help.c',
  'cli/label_lines.c',
  'cli/map_option.c',
  'cli/output.c',
  'cli/parallel.c',
  'cli/report.c',
  'cli/settings_options.c',
  'cli/status_text.c',
  'commands/all.c',
  'commands/carry.c',
  'commands/check.c',
  'commands/diff.c',
  'commands/doctor.c',
  'commands/export.c',
  'commands/flush.c',
  'commands/import.c',
  'commands/log.c',
  'commands/merge.c',
  'commands/mount.c',
  'commands/prune.c',
  'commands/pull.c',
  'commands/push.c',
  'commands/report.c',
  'commands/reset.c',
  'commands/restore.c',
  'commands/run.c',
  'commands/set.c',
  'commands/show.c',
  'commands/snapshot.c',
  'commands/snapshots.c',
  'commands/stale.c',
  'commands/status.c',
  'commands/unmount.c',
  'commands/verify.c',
  'commands/which.c',
  'doctor/binary_report.c',
  'doctor/instrumentation.c',
  'inspect/code_search.c',
  'inspect/comparison.c',
  'inspect/edited_sources.c',
  'inspect/findings.c',
  'inspect/label_search.c',
  'inspect/label_tallies.c',
  'inspect/losses.c',
  'inspect/lost_labels.c',
  'inspect/mapped_search.c',
  'inspect/mapped_sources.c',
  'inspect/ranking.c',
  'inspect/records.c',
  'inspect/snapshot_summaries.c',
  'inspect/stale_labels.c',
  'inspect/store_checks.c',
  'launch/child.c',
  'launch/outcome.c',
  'launch/preloading.c',
  'launch/service.c',
  'patch/patch.c',
  'patch/patch_names.c',
  'patch/patch_parser.c',
  'profile/binaries.c',
  'profile/by_products.c',
  'profile/merger.c',
  'profile/plain_code.c',
  'profile/profile.c',
  'profile/profile_archive.c',
  'profile/profile_modules.c',
  'profile/profile_pairs.c',
  'profile/profile_store.c',
  'profile/profile_stream.c',
  'profile/profile_writer.c',
  'profile/reading.c',
  'profile/symbols.c',
  'report/baseline.c',
  'report/cobertura.c',
  'report/coverage.c',
  'report/doubts.c',
  'report/earlier_text.c',
  'report/gathering.c',
  'report/html.c',
  'report/html_data.c',
  'report/html_directory.c',
  'report/json_report.c',
  'report/patch_lines.c',
  'report/root.c',
  'report/sink.c',
  'report/summary.c',
  'report/tracefile.c',
  'shards/exporter.c',
  'shards/importer.c',
  'shards/remote.c',
)

preload_directory = get_option('libdir') / 'gcdafs'
subdir('preload')
subdir('report/html')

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
  dependency('dl'),
]

tools_dep = declare_dependency(
  link_with: static_library(
    'tools',
    tools_sources,
    html_assets,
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

subdir('include')
subdir('packaging')
