public_include = include_directories('include')

plugin_sources = files(
  'allocation.c',
  'backend.c',
  'backend_cpu.c',
  'base.c',
  'cudamog2.c',
  'cudamotiondetect.c',
  'cudascale.c',
  'cudatensorsink.c',
  'encoders.c',
  'flight.c',
  'hostpool.c',
  'learner.c',
  'lender_cpu.c',
  'meta.c',
  'modelfile.c',
  'mog2settings.c',
  'motionevents.c',
  'motionreport.c',
  'negotiation.c',
  'plugin.c',
  'port.c',
  'sequencer.c',
  'settings.c',
  'sizing.c',
  'stats.c',
  'stream.c',
  'tensor.c',
  'tensorpacker.c',
  'tensorqueue.c',
  'zones.c',
)
if have_cuda
  plugin_sources += files('backend_cuda.c', 'context.c', 'cudagate.c', 'cudamemory.c', 'cudatrace.c')
  plugin_sources += files('lender_cuda.c')
else
  plugin_sources += files('context_none.c')
endif

cuts_sources = files('parallel/cuts.c', 'parallel/cuts_h264.c', 'parallel/cuts_h265.c', 'parallel/nal.c')
plugin_sources += cuts_sources + files(
  'parallel/choice.c',
  'parallel/cudaparalleldec.c',
  'parallel/decoder.c',
  'parallel/intake.c',
  'parallel/output.c',
  'parallel/schedule.c',
  'parallel/store.c',
  'parallel/worker.c',
)
if have_cuda
  plugin_sources += files('parallel/engines.c', 'parallel/storage_cuda.c')
endif

config = configuration_data()
config.set_quoted('PACKAGE', meson.project_name())
config.set_quoted('VERSION', meson.project_version())
config.set10('HAVE_CUDA', have_cuda)
config.set10('HAVE_ANALYTICS', gst_analytics_dep.found())
configure_file(output: 'config.h', configuration: config)

plugin = shared_module(
  'gstcudamotion',
  plugin_sources,
  include_directories: public_include,
  dependencies: [kernels_dep, gst_video_dep, gst_cuda_dep, gst_analytics_dep],
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: get_option('libdir') / 'gstreamer-1.0',
)

install_headers('include/cudamotion/tensor.h', subdir: 'cudamotion')
