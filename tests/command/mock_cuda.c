/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Tells the stand-in driver's two devices apart. NVML's mock has them in the other order. */
#include "command/mock.h"

#include <stdio.h>

int cuDeviceGetUuid(unsigned char uuid[16], int device)
{
    if (is_failing(__func__))
        return MOCK_ERROR;
    for (int i = 0; i < 16; i++)
        uuid[i] = (device == 0 ? 0x00 : 0xf0) + i;
    return 0;
}

int cuDeviceGetPCIBusId(char *bus_id, int size, int device)
{
    if (is_failing(__func__))
        return MOCK_ERROR;
    return snprintf(bus_id, size, "0000:%s:00.0", device == 0 ? "CA" : "17") < size ? 0
                                                                                    : MOCK_ERROR;
}
