/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "core/device.h"

bool cm_block_resize(CmDevice *device, CmBlock *block, size_t bytes, CmError *error)
{
    if (block->size == bytes)
        return true;
    cm_block_clear(device, block);
    if (bytes == 0)
        return true;
    block->data = device->ops->allocate(device, bytes, error);
    if (!block->data)
        return false;
    block->size = bytes;
    device->bytes_held += bytes;
    return true;
}

bool cm_block_reserve(CmDevice *device, CmBlock *block, size_t bytes, CmError *error)
{
    return bytes <= block->size || cm_block_resize(device, block, bytes, error);
}

void cm_block_clear(CmDevice *device, CmBlock *block)
{
    if (!block->data)
        return;
    device->ops->release(device, block->data);
    device->bytes_held -= block->size;
    *block = (CmBlock){0};
}
