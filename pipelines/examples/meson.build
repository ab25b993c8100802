executable('read-masks', 'read_masks.c', dependencies: [gst_app_dep, gst_video_dep])
executable('motion-messages', 'motion_messages.c', dependencies: gst_video_dep)

if have_cuda
  count_moving = custom_target(
    input: 'count_moving.cu',
    output: 'count_moving.fatbin',
    command: [nvcc, '-fatbin', nvcc_args, '-o', '@OUTPUT@', '@INPUT@'],
  )
  count_moving_module = custom_target(
    input: count_moving,
    output: 'count_moving.c',
    command: [embed, 'count_moving_module', '@INPUT@', '@OUTPUT@'],
  )
  executable(
    'own-context',
    ['own_context.c', count_moving_module],
    c_args: cuda_include,
    dependencies: [gst_app_dep, gst_video_dep, gst_cuda_dep],
  )
endif
