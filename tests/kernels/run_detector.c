/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Runs the detector's twins on raw frames without padding from standard input, and prints all that
 * they say about each frame as a line of JSON.
 *
 *   run-detector FORMAT WIDTH HEIGHT [NAME=VALUE]...
 *
 * The names are analysis_width, sensitivity, min_area, detect_shadows, draw (a file for the
 * frames), and watch and ignore (x,y,x,y...). */
#include "kernels/detector.h"

#include <glib.h>
#include <stdio.h>

static void add_zone(CmZones *zones, bool ignore, const char *text)
{
    g_auto(GStrv) numbers = g_strsplit(text, ",", -1);
    CmZone *zone = &zones->zone[zones->count++];
    *zone = (CmZone){.ignore = ignore, .n_points = (int)g_strv_length(numbers) / 2};
    for (size_t i = 0; i < (size_t)zone->n_points; i++) {
        zone->point[i].x = g_ascii_strtod(numbers[2 * i], NULL);
        zone->point[i].y = g_ascii_strtod(numbers[2 * i + 1], NULL);
    }
}

static void apply(const char *option, CmDetectSettings *settings, CmMog2Settings *mog2,
                  FILE **drawn)
{
    g_auto(GStrv) part = g_strsplit(option, "=", 2);
    const double number = g_ascii_strtod(part[1], NULL);
    if (g_str_equal(part[0], "analysis_width"))
        settings->analysis_width = (int)number;
    else if (g_str_equal(part[0], "sensitivity"))
        settings->sensitivity = number;
    else if (g_str_equal(part[0], "min_area"))
        settings->min_area = number;
    else if (g_str_equal(part[0], "detect_shadows"))
        mog2->detect_shadows = (int)number;
    else if (g_str_equal(part[0], "watch") || g_str_equal(part[0], "ignore"))
        add_zone(&settings->zones, g_str_equal(part[0], "ignore"), part[1]);
    else if (g_str_equal(part[0], "draw") && !*drawn)
        *drawn = fopen(part[1], "wb");
    else
        g_error("unknown option: %s", option);
}

static CmImage image_at(const CmLayout *layout, uint8_t *bytes)
{
    CmImage image = {0};
    for (int p = 0; p < layout->format->n_planes; p++) {
        const CmPlaneSize size = cm_plane_size(layout, p);
        image.data[p] = bytes;
        image.pitch[p] = size.row_bytes;
        bytes += (size_t)size.row_bytes * size.height;
    }
    return image;
}

static void print_motion(const CmMotion *m, size_t bytes_held)
{
    printf("{\"moving\": %u, \"watched\": %u, \"zones\": %u, \"scene_change\": %u, "
           "\"settling\": %u, \"bytes_held\": %zu, \"boxes\": [",
           m->moving, m->watched, m->zones, m->scene_change, m->settling, bytes_held);
    for (const CmBox *box = m->box; box < m->box + m->n_boxes; box++)
        printf("%s[%d, %d, %d, %d, %u, %u]", box == m->box ? "" : ", ", box->x, box->y, box->width,
               box->height, box->area, box->zones);
    printf("]}\n");
}

int main(int argc, char **argv)
{
    if (argc < 4 || !cm_format_find(argv[1]))
        g_error("usage: run-detector FORMAT WIDTH HEIGHT [NAME=VALUE]...");
    const CmLayout layout = {cm_format_find(argv[1]), (int)g_ascii_strtoll(argv[2], NULL, 10),
                             (int)g_ascii_strtoll(argv[3], NULL, 10), 0.299, 0.114};
    CmMog2Settings mog2 = cm_mog2_detecting_defaults;
    CmDetectSettings settings = detecting_with(&mog2);
    FILE *drawn = NULL;
    for (int i = 4; i < argc; i++)
        apply(argv[i], &settings, &mog2, &drawn);
    settings.draw = drawn != NULL;

    const size_t bytes = cm_picture_bytes(&layout);
    uint8_t *in = g_malloc(bytes), *out = g_malloc(bytes);
    const CmImage src = image_at(&layout, in), dst = image_at(&layout, out);
    CmError error;
    CmDetector detector = {.device = cm_device_new_cpu(&error)};
    if (!detector.device || !cm_detect_configure(&detector, &settings, &layout, &error))
        g_error("%s", error.text);
    while (fread(in, bytes, 1, stdin) == 1) {
        CmMotion motion, *place = &motion;
        if (!cm_detect_process(&detector, &src, steady_ticks(), &dst, &place, 1, &error))
            g_error("%s", error.text);
        print_motion(&motion, detector.device->bytes_held);
        if (drawn && fwrite(out, bytes, 1, drawn) != 1)
            g_error("cannot write the frames");
    }
    g_free(in);
    g_free(out);
    cm_detect_clear(&detector);
    detector.device->ops->destroy(detector.device);
    return drawn && fclose(drawn) != 0;
}
