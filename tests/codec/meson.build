shared_module('gstnvcodec', 'fake_nvcodec.c', dependencies: gst_video_dep)
executable('mend-registry', 'mend_registry.c', dependencies: [codec_dep, gst_video_dep])
