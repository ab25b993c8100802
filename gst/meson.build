public_include = include_directories('include')
plugin_include = include_directories('.')

plugin_sources = files(
  'backend/backend.c',
  'backend/backend_cpu.c',
  'backend/tensormemory_cpu.c',
  'background/cudamog2.c',
  'background/learner.c',
  'background/modelfile.c',
  'background/mog2settings.c',
  'base/allocation.c',
  'base/base.c',
  'base/base_pads.c',
  'base/flight.c',
  'base/meta.c',
  'base/negotiation.c',
  'base/sizing.c',
  'common/errors.c',
  'common/hostpool.c',
  'common/padformat.c',
  'common/settings.c',
  'common/stats.c',
  'detect/cudamotiondetect.c',
  'detect/events.c',
  'detect/gaps.c',
  'detect/report.c',
  'detect/zones.c',
  'plugin.c',
  'scale/cudascale.c',
  'tensor/cudatensorsink.c',
  'tensor/packer.c',
  'tensor/queue.c',
  'tensor/sequencer.c',
  'tensor/tensor.c',
)
if have_cuda
  plugin_sources += files(
    'backend/backend_cuda.c',
    'backend/tensormemory_cuda.c',
    'gpu/context.c',
    'gpu/current.c',
    'gpu/gate.c',
    'gpu/memory.c',
    'gpu/pinned.c',
    'gpu/streams.c',
    'gpu/trace.c',
  )
else
  plugin_sources += files('gpu/context_none.c')
endif

cuts_sources = files('decode/cuts.c', 'decode/cuts_h264.c', 'decode/cuts_h265.c', 'decode/nal.c')
plugin_sources += cuts_sources + files(
  'decode/choice.c',
  'decode/cudaparalleldec.c',
  'decode/decoder.c',
  'decode/intake.c',
  'decode/output.c',
  'decode/schedule.c',
  'decode/waitingframes.c',
  'decode/worker.c',
)
if have_cuda
  plugin_sources += files('decode/engines.c', 'decode/framememory_cuda.c')
endif

if dav1d_dep.found()
  plugin_sources += files('av1/cmav1dec.c', 'av1/obu.c', 'av1/picture.c')
endif

config = configuration_data()
config.set_quoted('PACKAGE', meson.project_name())
config.set_quoted('VERSION', meson.project_version())
config.set_quoted('HOST_CPU', host_machine.cpu())
config.set10('HAVE_CUDA', have_cuda)
config.set10('HAVE_ANALYTICS', gst_analytics_dep.found())
config.set10('HAVE_DAV1D', dav1d_dep.found())
configure_file(output: 'config.h', configuration: config)

# The plugin, the command and the Python module each link this, so it registers no GObject type.
codec_dep = declare_dependency(
  link_with: static_library(
    'codec',
    'codec/registry.c',
    dependencies: gst_video_dep,
    gnu_symbol_visibility: 'hidden',
  ),
  include_directories: plugin_include,
)

plugin = shared_module(
  'gstcudamotion',
  plugin_sources,
  include_directories: public_include,
  dependencies: [codec_dep, kernels_dep, gst_video_dep, gst_cuda_dep, gst_analytics_dep, dav1d_dep],
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: get_option('libdir') / 'gstreamer-1.0',
)

install_headers('include/cudamotion/tensor.h', subdir: 'cudamotion')
