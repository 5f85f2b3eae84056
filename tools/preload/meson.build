# It is loaded into other people's programs, so it is never instrumented, and is laid out to load
# with few mappings and page faults.
preload = shared_library(
  'gcdafs-preload',
  files(
    'dumps.c',
    'files.c',
    'gaps.c',
    'place.c',
    'runtime.c',
    'setting.c',
    'slot.c',
    'write_out.c',
  ),
  include_directories: root,
  c_args: ['-fno-sanitize=all', '-fno-profile-arcs', '-fno-delete-null-pointer-checks'],
  link_args: ['-fno-sanitize=all'] + cc.get_supported_link_arguments('-Wl,-z,noseparate-code'),
  dependencies: [dependency('dl'), dependency('threads')],
  gnu_symbol_visibility: 'hidden',
  override_options: ['optimization=2'],
  install: true,
  install_dir: preload_directory,
)
