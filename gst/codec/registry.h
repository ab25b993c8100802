/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* GStreamer's registry remembers which decoders nvcodec had when it was last scanned, and does not
 * look again when a GPU, a driver or libnvcuvid appears. */
#pragma once

/* If the registry has decoders for fewer than `gpus` GPUs, has nvcodec look again. If it then finds
 * more, this process gets them, and the registry's file is removed so that later ones do too.
 *
 * Call it after gst_init(), and not while a plugin loads. */
void gst_cm_mend_registry(int gpus);
