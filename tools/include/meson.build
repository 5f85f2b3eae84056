install_headers('gcdafs.h')
install_subdir('gcdafs', install_dir: get_option('includedir'))

# Relative where it can be, so that an installed tree may be moved.
include_from_pc = get_option('prefix') / get_option('includedir')
if not get_option('datadir').startswith('/') and not get_option('includedir').startswith('/')
  include_from_pc = '${pcfiledir}/..'
  foreach component : get_option('datadir').split('/')
    include_from_pc = include_from_pc / '..'
  endforeach
  include_from_pc = include_from_pc / get_option('includedir')
endif

configure_file(
  input: 'gcdafs.pc.in',
  output: 'gcdafs.pc',
  configuration: {'INCLUDEDIR': include_from_pc, 'VERSION': meson.project_version()},
  install_dir: get_option('datadir') / 'pkgconfig',
)
