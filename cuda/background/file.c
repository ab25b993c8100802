/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "background/file.h"

#include "background/words.h"

#include <inttypes.h>
#include <zlib.h>

#define MAGIC "CMMODEL\n"
#define MAGIC_BYTES 8
#define LATEST_VERSION 2

#define WAY_OUT " Restore it from a copy, or remove it to learn the scene again."

static bool damaged(CmError *error, const char *name, const char *how)
{
    return cm_fail(error, CM_ERROR_READ, "The model file %s is damaged: %s." WAY_OUT, name, how);
}

static const CmBackgroundKind *kind_with(uint32_t version)
{
    const CmBackgroundKind *const *kind = cm_background_kinds;
    while (*kind && (*kind)->file->version != version)
        kind++;
    return *kind;
}

bool cm_model_read_header(const uint8_t *data, uint64_t size, const char *name,
                          CmModelHeader *header, CmError *error)
{
    if (size > 0 && memcmp(data, MAGIC, size < MAGIC_BYTES ? size : MAGIC_BYTES) != 0)
        return cm_fail(error, CM_ERROR_READ,
                       "%s is not a model file, or its start is damaged. Name another file.", name);
    if (size < CM_MODEL_HEADER_BYTES)
        return cm_fail(error, CM_ERROR_READ,
                       "The model file %s is cut off: it has only %" PRIu64 " bytes." WAY_OUT, name,
                       size);

    const uint8_t *at = data + MAGIC_BYTES;
    const uint32_t version = cm_take_word(&at);
    header->kind = kind_with(version);
    if (!header->kind)
        return cm_fail(
            error, CM_ERROR_READ,
            "The model file %s has version %" PRIu32 ", and this plugin reads up to "
            "version %d. Update the plugin, or remove the file to learn the scene again.",
            name, version, LATEST_VERSION);

    memcpy(header->bytes, data, sizeof header->bytes);
    const uint64_t expected = header->kind->file->file_size(data);
    if (expected == 0)
        return damaged(error, name, "its header has a number that is out of range");
    if (size != expected)
        return cm_fail(error, CM_ERROR_READ,
                       "The model file %s is %s: it has %" PRIu64 " bytes, and its header calls "
                       "for %" PRIu64 "." WAY_OUT,
                       name, size < expected ? "cut off" : "damaged", size, expected);
    return true;
}

static uint32_t checksum_of(const uint8_t *data, size_t size)
{
    return (uint32_t)crc32_z(0, data, size - CM_WORD);
}

bool cm_model_check(const uint8_t *data, size_t size, const char *name, CmModelHeader *header,
                    CmError *error)
{
    if (!cm_model_read_header(data, size, name, header, error))
        return false;
    const uint8_t *checksum = data + size - CM_WORD;
    const char *damage = cm_take_word(&checksum) != checksum_of(data, size)
                             ? "its checksum is wrong"
                             : header->kind->file->find_damage(data);
    return !damage || damaged(error, name, damage);
}

bool cm_model_fits(const CmModelHeader *header, const char *name, const CmBackground *background,
                   const CmBlock *scene, CmError *error)
{
    if (header->kind != background->kind)
        return cm_fail(error, CM_ERROR_READ,
                       "The model file %s holds a %s model, and the element has a %s model. Give "
                       "each element and model a file of its own.",
                       name, header->kind->name, background->kind->name);
    return header->kind->file->fits(header->bytes, name, background, scene, error);
}

bool cm_model_import(const uint8_t *data, CmBackground *background, const CmBlock *scene,
                     CmError *error)
{
    return background->kind->file->load(data, background, scene, error);
}

uint8_t *cm_model_export(const CmBackground *background, const CmBlock *scene, size_t *size,
                         CmError *error)
{
    const CmModelFormat *format = background->kind->file;
    uint8_t *data = format->save(background, scene, size, error), *at = data;
    if (!data)
        return NULL;
    for (int i = 0; i < MAGIC_BYTES; i++)
        *at++ = MAGIC[i];
    cm_put_word(&at, format->version);
    return data;
}

void cm_model_seal(uint8_t *data, size_t size)
{
    uint8_t *checksum = data + size - CM_WORD;
    cm_put_word(&checksum, checksum_of(data, size));
}
