/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A MOG2 model as the bytes of a file, which docs/model-file.md specifies.
 *
 * `scene` is a detector's block of that name, or NULL for a bare model. `name` is the file's, for
 * error texts. */
#pragma once

#include "mog2/mog2.h"

#define CM_MODEL_HEADER_BYTES 48

typedef struct {
    uint32_t width, height, channels, max_modes, scene_words;
    uint64_t frames_seen;
    uint64_t modes; /* of all pixels together */
} CmModelHeader;

/* Checks a header against the size of its file, so that a wrong file need not be read further.
 * `data` has the first CM_MODEL_HEADER_BYTES bytes, or all of a shorter file. */
bool cm_model_read_header(const uint8_t *data, uint64_t size, const char *name,
                          CmModelHeader *header, CmError *error);

/* Checks a whole file. No file that passes can make a kernel leave its memory, or hang. */
bool cm_model_check(const uint8_t *data, size_t size, const char *name, CmModelHeader *header,
                    CmError *error);

/* Whether a configured `mog2` can take the model. */
bool cm_model_fits(const CmModelHeader *header, const char *name, const CmMog2 *mog2,
                   const CmBlock *scene, CmError *error);

/* Queues the replacement of the model by a file that is checked, and fits. */
bool cm_model_import(const uint8_t *data, CmMog2 *mog2, const CmBlock *scene, CmError *error);

/* Waits for the queued frames, of which there has been at least one, and returns a file to free().
 * It lacks its checksum: cm_model_seal() adds that, and needs no hold on the model. */
uint8_t *cm_model_export(const CmMog2 *mog2, const CmBlock *scene, size_t *size, CmError *error);
void cm_model_seal(uint8_t *data, size_t size);
