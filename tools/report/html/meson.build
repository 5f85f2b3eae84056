# Each becomes the initialiser of a C array. The scripts are joined in this order.
html_assets = []
foreach name, parts : {
  'page': ['page.html'],
  'style': ['style.css'],
  'script': [
    'widgets.js',
    'data.js',
    'syntax.js',
    'summary.js',
    'tree.js',
    'panel.js',
    'source.js',
    'main.js',
  ],
}
  html_assets += custom_target(
    input: parts,
    output: name + '.inc',
    command: ['sh', '-c', 'od -An -v -tu1 "$@" | sed "s/[0-9][0-9]*/&,/g"', 'sh', '@INPUT@'],
    capture: true,
  )
endforeach
