standin = shared_library(
  'cuda',
  ['example.c', 'resources.c', 'streams.c', 'unsupported.c'],
  soversion: 1,
  c_args: '-Wno-missing-prototypes',
  include_directories: '../..',
  dependencies: kernels_dep,
)

# These hide NVIDIA's own codec libraries, which would call the stand-in as if it were the driver.
foreach name : ['nvcuvid', 'nvidia-encode']
  shared_library(name, 'empty.c', soversion: 1)
endforeach

subdir('nvdec')
