check_verdicts = executable(
  'check-verdicts',
  verdict_sources + files('verdicts.c'),
  include_directories: pipelines_include,
  dependencies: dependency('glib-2.0', include_type: 'system'),
)
test('verdicts', check_verdicts, protocol: 'tap')

shared_library('nvidia-ml', 'mock_nvml.c', soversion: 1, c_args: '-Wno-missing-prototypes', include_directories: '..')

shared_library('mock-v4l2', 'mock_v4l2.c', c_args: '-U_FORTIFY_SOURCE')

if have_cuda
  # The stand-in driver, and the functions that say which GPU is which.
  shared_library(
    'cuda',
    [
      'mock_cuda.c',
      '../support/standin/example.c',
      '../support/standin/resources.c',
      '../support/standin/streams.c',
      '../support/standin/unsupported.c',
    ],
    soversion: 1,
    c_args: '-Wno-missing-prototypes',
    # Where the stand-in has a function only to refuse it, the mock's comes first.
    link_args: '-Wl,--allow-multiple-definition',
    include_directories: '..',
    dependencies: kernels_dep,
  )
endif

shared_module('mock-disk', 'mock_disk.c', dependencies: cc.find_library('dl', required: false))
shared_module(
  'mock-pause',
  'mock_pause.c',
  dependencies: [gst_video_dep, cc.find_library('dl', required: false)],
)
shared_module('mock-mute', 'mock_mute.c', dependencies: gst_video_dep)
