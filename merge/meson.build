merge_sources = files(
  'balance.c',
  'dialect.c',
  'digest.c',
  'dump.c',
  'fault.c',
  'flow.c',
  'image.c',
  'labels.c',
  'layout.c',
  'lines.c',
  'names.c',
  'notes.c',
  'notes_reader.c',
  'object.c',
  'object_codec.c',
  'path_map.c',
  'policy.c',
  'settings.c',
  'tally.c',
  'tally_pack.c',
  'value_list.c',
  'wire.c',
)
merge_needs = [dependency('glib-2.0', version: '>= 2.68'), dependency('nettle')]

merge_dep = declare_dependency(
  link_with: static_library(
    'merge',
    merge_sources,
    include_directories: root,
    dependencies: merge_needs,
  ),
  include_directories: root,
  dependencies: merge_needs,
)
