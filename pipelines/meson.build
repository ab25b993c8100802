pipelines_include = include_directories('.')

subdir('examples')

executable('motion-mask', ['app/app.c', 'command/mask.c'], dependencies: gst_video_dep)
executable(
  'watch',
  [
    'app/app.c',
    'command/watch/address.c',
    'command/watch/camera.c',
    'command/watch/watch.c',
    'command/watch/report.c',
    'command/watch/settings.c',
  ],
  dependencies: gst_video_dep,
)
subdir('python')
