cmocka_dep = dependency('cmocka', required: false, disabler: true)

# Each is tests/unit/test_NAME.c. The end-to-end tests need compilers: see `tools/dev test`.
unit_tests = [
  'arithmetic',
  'code',
  'coverage',
  'formats',
  'intake',
  'joining',
  'mirror',
  'mount',
  'patch',
  'paths',
  'policy',
  'retention',
  'settings',
  'storage',
]
mount_parts = files('unit/model_files.c', 'unit/mounted.c', 'unit/seam.c')
unit_test_parts = {
  'coverage': files('unit/made_up.c'),
  'joining': files('unit/made_up.c'),
  'mirror': mount_parts,
  'mount': mount_parts,
  'retention': mount_parts,
  'storage': files(
    'unit/model.c',
    'unit/model_files.c',
    'unit/model_steps.c',
    'unit/model_subject.c',
    'unit/model_trial.c',
    'unit/seam.c',
  ),
}

foreach name : unit_tests
  test(
    name,
    executable(
      'test_' + name,
      'unit/test_' + name + '.c',
      'unit/support.c',
      unit_test_parts.get(name, []),
      c_args: '-DSAMPLES="@0@"'.format(meson.current_source_dir() / 'samples'),
      dependencies: [cmocka_dep, merge_dep, tools_dep],
    ),
    env: {
      'CMOCKA_MESSAGE_OUTPUT': 'TAP',
      'G_DEBUG': 'fatal-criticals',
      'G_SLICE': 'always-malloc',
      'UBSAN_OPTIONS': 'halt_on_error=1:print_stacktrace=1',
    },
    protocol: 'tap',
    timeout: 600,
  )
endforeach

subdir('bench')
subdir('fuzz')
