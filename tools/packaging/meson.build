data_directory = get_option('datadir')
bin_directory = get_option('prefix') / get_option('bindir')

executable('gcdafs-meson-label', 'meson_label.c', dependencies: fs_dep, install: true)
install_data(
  'gcdafs-config.cmake',
  'label-tests.cmake',
  install_dir: data_directory / 'cmake/gcdafs',
)

configure_file(
  input: 'mount.gcdafs.in',
  output: 'mount.gcdafs',
  configuration: {'BINDIR': bin_directory},
  install_dir: get_option('sbindir'),
  install_mode: 'rwxr-xr-x',
)
# The type as the mount table spells it.
install_symlink('mount.fuse.gcdafs', pointing_to: 'mount.gcdafs', install_dir: get_option('sbindir'))
install_data('mount.gcdafs.8', install_dir: get_option('mandir') / 'man8')

# Only the system's service serves other users than its own.
units = {
  'system': ['lib/systemd/system', '--allow-other ', 'multi-user.target'],
  'user': [data_directory / 'systemd/user', '', 'default.target'],
}
foreach manager, unit : units
  install_data(
    configure_file(
      input: 'gcdafs.service.in',
      output: manager + '.service',
      configuration: {'BINDIR': bin_directory, 'OPTIONS': unit[1], 'TARGET': unit[2]},
    ),
    rename: 'gcdafs@.service',
    install_dir: unit[0],
  )
endforeach

install_subdir(
  meson.project_source_root() / 'docs',
  strip_directory: true,
  install_dir: data_directory / 'doc/gcdafs',
)

custom_target(
  'copyright',
  input: [meson.project_source_root() / 'LICENSE', 'libiberty-licence'],
  command: ['cat', '@INPUT@'],
  capture: true,
  output: 'copyright',
  install: true,
  install_dir: data_directory / 'doc/gcdafs',
)

if meson.can_run_host_binaries()
  write_manual = executable(
    'write-manual',
    files('manual/completion.c', 'manual/main.c', 'manual/man.c', 'manual/markdown.c'),
    dependencies: tools_dep,
  )
  manual = custom_target(
    'manual',
    command: [write_manual, '@OUTPUT@'],
    output: ['man1', 'commands.md', 'table.bash'],
    install: true,
    install_dir: [get_option('mandir'), false, false],
  )
  custom_target(
    'completion',
    input: ['completion.bash', manual[2]],
    command: ['sed', '1d', '@INPUT@'],
    capture: true,
    output: 'gcdafs',
    install: true,
    install_dir: data_directory / 'bash-completion/completions',
  )
endif
