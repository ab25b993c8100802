executable('motion-mask', 'motion_mask.c', dependencies: gst_video_dep)
