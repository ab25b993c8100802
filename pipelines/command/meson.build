# The way from the installed program to the installed plugin.
bindir = get_option('bindir')
to_prefix = bindir.startswith('/') ? get_option('prefix') : '.'
foreach part : bindir.split('/')
  if not bindir.startswith('/') and part not in ['', '.']
    to_prefix = to_prefix / '..'
  endif
endforeach
configure_file(
  output: 'config.h',
  configuration: {
    'VERSION': '"@0@"'.format(meson.project_version()),
    'PROGRAM_FOLDER': '"@0@"'.format(get_option('prefix') / bindir),
    'PLUGIN_FOLDER': '"@0@"'.format(to_prefix / get_option('libdir') / 'gstreamer-1.0'),
    'HAVE_SPAWN_CLOSEFROM': cc.has_function('posix_spawn_file_actions_addclosefrom_np').to_int(),
  },
)

# These need only GLib, and are also tested on made-up measurements.
verdict_sources = files('diagnose/report.c', 'diagnose/verdict.c')

subdir('damage')

gst_libdir = gst_video_dep.get_variable(pkgconfig: 'libdir')

executable(
  'cudamotion',
  verdict_sources + files(
    '../../gst/common/newfile.c',
    '../../gst/common/notice.c',
    '../app/app.c',
    'diagnose/description.c',
    'diagnose/diagnose.c',
    'diagnose/elements.c',
    'diagnose/gpus.c',
    'diagnose/history.c',
    'diagnose/survey.c',
    'encoder.c',
    'gstreamer.c',
    'main.c',
    'mask.c',
    'scan/csv.c',
    'scan/folders.c',
    'scan/journal.c',
    'scan/page.c',
    'scan/player.c',
    'scan/progress.c',
    'scan/reader.c',
    'scan/reel.c',
    'scan/results.c',
    'scan/scan.c',
    'scan/scout.c',
    'scan/skim.c',
    'scan/tally.c',
    'secrets.c',
    'watch/address.c',
    'watch/attempt.c',
    'watch/camera.c',
    'watch/captured.c',
    'watch/crew.c',
    'watch/device.c',
    'watch/exec.c',
    'watch/fallback.c',
    'watch/http.c',
    'watch/input.c',
    'watch/messages.c',
    'watch/options.c',
    'watch/output.c',
    'watch/preview.c',
    'watch/previews.c',
    'watch/report.c',
    'watch/retries.c',
    'watch/route.c',
    'watch/rtsp.c',
    'watch/settings.c',
    'watch/snapshots.c',
    'watch/sources.c',
    'watch/spawn.c',
    'watch/streams.c',
    'watch/timing.c',
    'watch/trust.c',
    'watch/watch.c',
  ),
  include_directories: [pipelines_include, public_include],
  dependencies: [
    codec_dep,
    damage_dep,
    gst_video_dep,
    dependency('gstreamer-app-1.0', include_type: 'system'),
    dependency('gstreamer-base-1.0', include_type: 'system'),
    dependency('gio-2.0', include_type: 'system'),
    dependency('gstreamer-rtsp-1.0', include_type: 'system'),
    cc.find_library('dl', required: false),
  ],
  install: true,
  # A GStreamer that is not the system's has to be found without LD_LIBRARY_PATH.
  install_rpath: gst_libdir.startswith('/usr/lib') ? '' : gst_libdir,
)
