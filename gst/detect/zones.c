/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "detect/zones.h"

#include <glib.h>
#include <math.h>
#include <string.h>

/* A triangle this small is a line, give or take rounding. */
#define NO_AREA 1e-12

typedef struct {
    const char *property, *text, *at;
    const char *name; /* of the zone being read, once that is known */
    CmError *error;
} Reader;

/* Everything before `place` is ASCII, so bytes are characters. The text itself is not quoted, as it
 * may be of any length and need not be UTF-8. */
static bool fail_at(const Reader *reader, const char *place, const char *problem)
{
    g_autofree char *zone =
        reader->name ? g_strdup_printf(", in zone \"%s\"", reader->name) : g_strdup("");
    return cm_fail(reader->error, CM_ERROR_SETTING,
                   "The property %s is wrong at character %td%s%s: %s. Write zones like "
                   "door:0.1,0.2/0.3,0.9+path:0,1/0.5,0.4/1,1.",
                   reader->property, place - reader->text + 1, *place ? "" : " (its end)", zone,
                   problem);
}

/* Skips spaces. Returns the next character. */
static char peek(Reader *reader)
{
    while (g_ascii_isspace(*reader->at))
        reader->at++;
    return *reader->at;
}

static bool take(Reader *reader, char wanted)
{
    if (peek(reader) != wanted)
        return false;
    reader->at++;
    return true;
}

static bool expect(Reader *reader, char wanted, const char *problem)
{
    return take(reader, wanted) || fail_at(reader, reader->at, problem);
}

static bool read_name(Reader *reader, CmZones *zones)
{
    const char *start = reader->at;
    const size_t length = strspn(start, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_");
    if (length == 0)
        return fail_at(reader, start,
                       "a zone has to start with a name of letters, digits, - and _");
    if (length > CM_MAX_ZONE_NAME)
        return fail_at(reader, start,
                       "a name can have " G_STRINGIFY(CM_MAX_ZONE_NAME) " characters at most");

    char *name = zones->zone[zones->count].name;
    memcpy(name, start, length);
    name[length] = '\0';
    reader->name = name;
    reader->at += length;
    for (int i = 0; i < zones->count; i++)
        if (g_str_equal(zones->zone[i].name, name))
            return fail_at(reader, start, "another zone has this name");
    return expect(reader, ':', "a colon has to follow the name");
}

static bool read_coordinate(Reader *reader, double *value)
{
    peek(reader);
    const char *start = reader->at;
    char *end = NULL;
    *value = g_ascii_strtod(start, &end);
    /* A + here has more likely lost its number than become a sign. */
    if (end == start || *start == '+')
        return fail_at(reader, start, "a number is missing");
    reader->at = end;
    return (*value >= 0 && *value <= 1) ||
           fail_at(reader, start, "a coordinate has to be from 0 to 1, as a share of the picture");
}

static bool read_points(Reader *reader, CmZone *zone)
{
    do {
        if (zone->n_points == CM_MAX_ZONE_POINTS)
            return fail_at(reader, reader->at,
                           "a zone can have " G_STRINGIFY(CM_MAX_ZONE_POINTS) " points at most");
        if (!read_coordinate(reader, &zone->point[zone->n_points].x) ||
            !expect(reader, ',', "a comma has to stand between x and y") ||
            !read_coordinate(reader, &zone->point[zone->n_points].y))
            return false;
        zone->n_points++;
    } while (take(reader, '/'));
    return peek(reader) == '+' || peek(reader) == '\0' ||
           fail_at(reader, reader->at, "only / and a point, or + and a zone, can follow a point");
}

static void make_rectangle(CmZone *zone)
{
    zone->point[2] = zone->point[1];
    zone->point[3] = zone->point[0];
    zone->point[1].y = zone->point[0].y;
    zone->point[3].y = zone->point[2].y;
    zone->n_points = 4;
}

static bool has_area(const CmZone *zone)
{
    const double x = zone->point[0].x, y = zone->point[0].y;
    for (int i = 2; i < zone->n_points; i++)
        if (fabs((zone->point[i - 1].x - x) * (zone->point[i].y - y) -
                 (zone->point[i - 1].y - y) * (zone->point[i].x - x)) > NO_AREA)
            return true;
    return false;
}

static bool read_zone(Reader *reader, CmZones *zones, bool ignore)
{
    reader->name = NULL;
    peek(reader);
    const char *start = reader->at;
    if (zones->count == CM_MAX_ZONES)
        return fail_at(
            reader, start,
            "there can be " G_STRINGIFY(CM_MAX_ZONES) " zones at most, with the ignored");
    CmZone *zone = &zones->zone[zones->count];
    zone->ignore = ignore;
    if (!read_name(reader, zones) || !read_points(reader, zone))
        return false;
    if (zone->n_points == 1)
        return fail_at(reader, reader->at, "a rectangle needs two points, and a polygon three");
    if (zone->n_points == 2)
        make_rectangle(zone);
    if (!has_area(zone))
        return fail_at(reader, start, "the points enclose no area");
    zones->count++;
    return true;
}

static bool read_property(CmZones *zones, const char *text, bool ignore, CmError *error)
{
    Reader reader = {ignore ? "ignore-zones" : "zones", text, text, .error = error};
    if (!text || peek(&reader) == '\0')
        return true;
    do {
        if (!read_zone(&reader, zones, ignore))
            return false;
    } while (take(&reader, '+'));
    return true;
}

bool gst_cm_zones_parse(CmZones *zones, const char *watched, const char *ignored, CmError *error)
{
    CmZones parsed = {0};
    if (!read_property(&parsed, watched, false, error) ||
        !read_property(&parsed, ignored, true, error))
        return false;
    *zones = parsed;
    return true;
}
