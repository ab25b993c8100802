/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A background model as the bytes of a file: a header that says which kind of model it holds, the
 * kind's own part, and a checksum. docs/numerics.md specifies it.
 *
 * `scene` is a detector's block of that name, or NULL for a bare model. `name` is the file's, for
 * error texts. */
#pragma once

#include "background/background.h"

#define CM_MODEL_HEADER_BYTES 48

/* Where the kind's own part of the header begins, after the magic bytes and the version. */
#define CM_MODEL_OWN_HEADER 12

typedef struct {
    const CmBackgroundKind *kind;
    uint8_t bytes[CM_MODEL_HEADER_BYTES];
} CmModelHeader;

/* A kind's part in its files. `data` is a whole file, and `header` the start of one. */
struct CmModelFormat {
    uint32_t version; /* that only files of this kind have */

    /* The size that a header calls for, or 0 if it has a number that is out of range. */
    uint64_t (*file_size)(const uint8_t *header);

    /* For a file of that size: what is wrong with it, as a clause, or NULL. */
    const char *(*find_damage)(const uint8_t *data);

    /* As the functions below. save() leaves room for the magic bytes, version and checksum. */
    bool (*fits)(const uint8_t *header, const char *name, const CmBackground *background,
                 const CmBlock *scene, CmError *error);
    bool (*load)(const uint8_t *data, CmBackground *background, const CmBlock *scene,
                 CmError *error);
    uint8_t *(*save)(const CmBackground *background, const CmBlock *scene, size_t *size,
                     CmError *error);
};

/* Checks a header against the size of its file, so that a wrong file need not be read further.
 * `data` has the first CM_MODEL_HEADER_BYTES bytes, or all of a shorter file. */
bool cm_model_read_header(const uint8_t *data, uint64_t size, const char *name,
                          CmModelHeader *header, CmError *error);

/* Checks a whole file. No file that passes can make a kernel leave its memory, or hang. */
bool cm_model_check(const uint8_t *data, size_t size, const char *name, CmModelHeader *header,
                    CmError *error);

/* Whether a configured `background` can take the model. */
bool cm_model_fits(const CmModelHeader *header, const char *name, const CmBackground *background,
                   const CmBlock *scene, CmError *error);

/* Queues the replacement of the model by a file that is checked, and fits. */
bool cm_model_import(const uint8_t *data, CmBackground *background, const CmBlock *scene,
                     CmError *error);

/* Waits for the queued frames, of which there has been at least one, and returns a file to free().
 * It lacks its checksum: cm_model_seal() adds that, and needs no hold on the model. */
uint8_t *cm_model_export(const CmBackground *background, const CmBlock *scene, size_t *size,
                         CmError *error);
void cm_model_seal(uint8_t *data, size_t size);
