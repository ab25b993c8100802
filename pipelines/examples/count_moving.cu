/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The kernel of own_context.c. Adds a mask's foreground pixels to `total`, with a block a row. */
extern "C" __global__ void count_moving(const unsigned char *mask, int pitch, int width,
                                        unsigned long long *total)
{
    const unsigned char *row = mask + (size_t)blockIdx.x * pitch;
    unsigned long long moving = 0;
    for (int x = (int)threadIdx.x; x < width; x += (int)blockDim.x)
        moving += row[x] == 255;
    if (moving > 0)
        atomicAdd(total, moving);
}
