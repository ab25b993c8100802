codec_parsers_dep = dependency('gstreamer-codecparsers-1.0', required: false, include_type: 'system')

# ctypes loads the library, so one folder serves every version of Python.
package_dir = get_option('libdir') / 'cudamotion/python/cudamotion'

# A program in any virtual environment has to find a GStreamer that is not the system's.
gst_libdir = gst_video_dep.get_variable(pkgconfig: 'libdir')

reader_library = shared_module(
  'cudamotion-reader',
  [
    '../app/app.c',
    'native/bitstream.c',
    'native/chain.c',
    'native/elements.c',
    'native/exports.c',
    have_cuda ? 'native/gpu.c' : 'native/gpu_none.c',
    'native/reader.c',
    'native/kept_decoders.c',
    'native/source.c',
  ],
  c_args: '-DHAVE_CODEC_PARSERS=@0@'.format(codec_parsers_dep.found().to_int()),
  include_directories: [pipelines_include, public_include],
  dependencies: [
    codec_dep,
    codec_parsers_dep,
    dependency('gstreamer-app-1.0', include_type: 'system'),
    gst_cuda_dep,
    gst_video_dep,
    kernels_dep,
  ],
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: package_dir,
  install_rpath: gst_libdir.startswith('/usr/lib') ? '' : gst_libdir,
)

install_data(
  'cudamotion/__init__.py',
  'cudamotion/_files.py',
  'cudamotion/_native.py',
  'cudamotion/_options.py',
  'cudamotion/_reader.py',
  'cudamotion/_sequence.py',
  'cudamotion/py.typed',
  install_dir: package_dir,
)
