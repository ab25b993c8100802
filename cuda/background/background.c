/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "background/background.h"

#include <stdlib.h>

bool cm_background_ensure(CmBackground **background, const CmBackgroundKind *kind, CmDevice *device,
                          CmError *error)
{
    if (*background && (*background)->kind == kind)
        return true;
    cm_background_free(background);
    *background = calloc(1, kind->size);
    if (!*background)
        return cm_fail_memory(error, "host memory", kind->size);
    **background = (CmBackground){.kind = kind, .device = device};
    return true;
}

void cm_background_free(CmBackground **background)
{
    if (*background)
        (*background)->kind->clear(*background);
    free(*background);
    *background = NULL;
}
