shared_library(
  'nvcuvid',
  'nvdec.c',
  soversion: 1,
  c_args: '-Wno-missing-prototypes',
  link_with: standin,
  dependencies: kernels_dep.partial_dependency(compile_args: true, includes: true),
)

# With decoders, nvcodec goes on to try NVIDIA's compiler, which crashes on the stand-in.
shared_library('nvrtc', '../empty.c')
