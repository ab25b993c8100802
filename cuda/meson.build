kernel_sources = files(
  'background/background.c',
  'background/file.c',
  'backgrounds.c',
  'consensus/consensus.c',
  'consensus/consensus_twin.c',
  'consensus/file.c',
  'consensus/kind.c',
  'consensus/memory.c',
  'consensus/render.c',
  'consensus/render_twin.c',
  'core/color.c',
  'core/cpu.c',
  'core/device.c',
  'core/device_cpu.c',
  'core/error.c',
  'core/image.c',
  'core/threads.c',
  'detect/detect.c',
  'detect/draw.c',
  'detect/draw_twin.c',
  'detect/regions.c',
  'detect/regions_twin.c',
  'detect/scene.c',
  'detect/scene_twin.c',
  'detect/tracks.c',
  'detect/tracks_twin.c',
  'detect/zonemap.c',
  'kernels.c',
  'mask/cleanup.c',
  'mask/cleanup_twin.c',
  'mog2/file.c',
  'mog2/kind.c',
  'mog2/mog2.c',
  'mog2/mog2_twin.c',
  'mog2/picture.c',
  'mog2/picture_twin.c',
  'resize/resize.c',
  'resize/resize_twin.c',
  'scale/across_twin.c',
  'scale/down_twin.c',
  'scale/filter.c',
  'scale/filter_avx2.c',
  'scale/filter_twin.c',
  'scale/linear.c',
  'scale/linear_twin.c',
  'scale/matrix.c',
  'scale/mix_avx2.c',
  'scale/plan.c',
  'scale/repack.c',
  'scale/rgb.c',
  'scale/rgb_twin.c',
  'scale/scale.c',
  'scale/taps.c',
  'tensor/pack.c',
  'tensor/pack_twin.c',
)
kernel_deps = [
  dependency('threads'),
  dependency('zlib', include_type: 'system'),
  cc.find_library('m', required: false),
]

if have_cuda
  # nvcc knows where its own headers are, wherever the toolkit was installed.
  cuda_include = []
  foreach line : run_command(nvcc, '--dryrun', '-E', files('kernels.cu'), check: true).stderr().split('\n')
    if line.startswith('#$ INCLUDES=') and line.contains('"-I')
      cuda_include = ['-isystem', line.split('"-I')[1].split('"')[0]]
    endif
  endforeach
  kernel_deps += [
    declare_dependency(compile_args: cuda_include),
    cc.find_library('dl', required: false),
  ]

  all_archs = []
  newest = 0
  foreach code : run_command(nvcc, '--list-gpu-code', check: true).stdout().split()
    number = code.substring(3).to_int()
    if number >= 75
      all_archs += number.to_string()
    endif
    newest = number > newest ? number : newest
  endforeach
  archs = []
  foreach arch : get_option('gpu_archs')
    archs += arch == 'newest' ? newest.to_string() : arch
  endforeach
  if archs.length() == 0
    archs = all_archs
  endif
  # The driver compiles the PTX for any GPU that is newer than the toolkit.
  nvcc_args = ['-gencode=arch=compute_@0@,code=compute_@0@'.format(archs[0])]
  foreach arch : archs
    nvcc_args += '-gencode=arch=compute_@0@,code=sm_@0@'.format(arch)
  endforeach
  if get_option('werror')
    nvcc_args += ['-Werror', 'all-warnings']
  endif

  fatbin = custom_target(
    input: 'kernels.cu',
    output: 'kernels.fatbin',
    depfile: 'kernels.d',
    command: [
      nvcc, '-fatbin', '-std=c++17', '-fmad=false', '--threads', '0', '-Xfatbin=-compress-all',
      '-I', meson.current_source_dir(), nvcc_args, '-MD', '-MF', '@DEPFILE@', '-o', '@OUTPUT@', '@INPUT@',
    ],
  )
  kernel_sources += files('core/device_gpu.c', 'core/driver.c', 'resize/memory.c', 'resize/queue.c')
  embed = [import('python').find_installation(), files('embed.py')]
  kernel_sources += custom_target(
    input: fatbin,
    output: 'fatbin.c',
    command: [embed, 'cm_fatbin', '@INPUT@', '@OUTPUT@'],
  )
else
  kernel_sources += files('resize/queue_none.c')
endif

kernels_dep = declare_dependency(
  link_with: static_library(
    'kernels',
    kernel_sources,
    dependencies: kernel_deps,
    gnu_symbol_visibility: 'hidden',
  ),
  include_directories: '.',
  dependencies: kernel_deps,
)
