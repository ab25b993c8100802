subdir('examples')

executable('motion-mask', ['common.c', 'motion_mask.c'], dependencies: gst_video_dep)
executable(
  'watch',
  [
    'common.c',
    'watching/address.c',
    'watching/camera.c',
    'watching/main.c',
    'watching/report.c',
    'watching/settings.c',
  ],
  dependencies: gst_video_dep,
)
subdir('python')
