shared_library(
  'cuda',
  ['example.c', 'resources.c', 'streams.c', 'unsupported.c'],
  soversion: 1,
  c_args: '-Wno-missing-prototypes',
  include_directories: '../..',
  dependencies: kernels_dep,
)
