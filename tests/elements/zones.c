/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The zone parser, which is linked into this program, and its errors on the bus. */
#include "elements/scene.h"

#include "detect/zones.h"

#include <string.h>

static CmZones parse(const char *watched, const char *ignored)
{
    CmZones zones;
    CmError error;
    if (!gst_cm_zones_parse(&zones, watched, ignored, &error))
        g_error("%s", error.text);
    return zones;
}

static void assert_refused(const char *watched, const char *ignored, const char *text)
{
    CmZones zones = {.count = 3};
    CmError error;
    g_assert_false(gst_cm_zones_parse(&zones, watched, ignored, &error));
    g_assert_cmpint(zones.count, ==, 3);
    if (!strstr(error.text, text))
        g_error("expected \"%s\", and got: %s", text, error.text);
}

static void assert_points(const CmZone *zone, const double *expected, int count)
{
    g_assert_cmpint(zone->n_points, ==, count);
    g_assert_cmpmem(zone->point, count * sizeof zone->point[0], expected,
                    count * sizeof(double[2]));
}

static void test_syntax(void)
{
    const CmZones zones =
        parse("door:0.3,0.2/0.1,0.9+ Path_2 : 0 , 1 / .5,4e-1/1,1.\n", "a-clock:0,0/1,0.1");
    g_assert_cmpint(zones.count, ==, 3);
    g_assert_cmpstr(zones.zone[0].name, ==, "door");
    g_assert_cmpstr(zones.zone[1].name, ==, "Path_2");
    g_assert_cmpstr(zones.zone[2].name, ==, "a-clock");
    assert_points(&zones.zone[0], (double[]){0.3, 0.2, 0.1, 0.2, 0.1, 0.9, 0.3, 0.9}, 4);
    assert_points(&zones.zone[1], (double[]){0, 1, 0.5, 0.4, 1, 1}, 3);
    for (int i = 0; i < 3; i++)
        g_assert_cmpint(zones.zone[i].ignore, ==, i == 2);
    g_assert_cmpint(parse(NULL, " ").count, ==, 0);
}

static void test_mistakes(void)
{
    static const char *const cases[][2] = {
        {":0,0/1,1", "character 1: a zone has to start with a name"},
        {"0,0/1,1", "character 2, in zone \"0\": a colon"},
        {"t\xc3\xbcr:0,0/1,1", "character 2, in zone \"t\": a colon"},
        {"a:", "character 3 (its end), in zone \"a\": a number is missing"},
        {"a:0,0/1,+b:0,0/1,1", "character 9, in zone \"a\": a number is missing"},
        {"a:0/0", "character 4, in zone \"a\": a comma"},
        {"a:0,5,0,5/1,1", "character 5, in zone \"a\": a coordinate has to be from 0 to 1"},
        {"a:0,0/640,360", "character 7, in zone \"a\": a coordinate"},
        {"a:-0.1,0/1,1", "character 3, in zone \"a\": a coordinate"},
        {"a:nan,0/1,1", "character 3, in zone \"a\": a coordinate"},
        {"a:0,0/1,1;b:0,0/1,1", "character 10, in zone \"a\": only / and a point"},
        {"a:0,0/1,1+", "character 11 (its end): a zone has to start"},
        {"a:0,0/1,1+b:0,0", "character 16 (its end), in zone \"b\": a rectangle needs two"},
        {"a:0,0/1,1+b:0,0.5/1,0.5", "character 11, in zone \"b\": the points enclose no area"},
        {"a:0.1,0.1/0.2,0.2/0.7,0.7", "the points enclose no area"},
        {"a:0,0/1,1+a:0,0/1,1", "character 11, in zone \"a\": another zone has this name"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_refused(cases[i][0], NULL, cases[i][1]);
    assert_refused("a:0,0/1,1", "a:0,0/1,1", "property ignore-zones is wrong at character 1");
}

static void test_limits(void)
{
    g_autoptr(GString) text = g_string_new("");
    for (int i = 0; i < CM_MAX_ZONES; i++) {
        g_string_append_printf(text, "%s%031d:0,0/1,0", i ? "+" : "", i);
        for (int point = 2; point < CM_MAX_ZONE_POINTS; point++)
            g_string_append(text, "/1,1");
    }
    g_assert_cmpint(parse(text->str, NULL).count, ==, CM_MAX_ZONES);
    assert_refused(text->str, "more:0,0/1,1", "16 zones at most");
    assert_refused(g_string_append(text, "/0,1")->str, NULL, "32 points at most");
    assert_refused(g_string_prepend(text, "x")->str, NULL, "31 characters at most");
}

static void mutate(GString *text, GRand *random)
{
    static const char *const pieces[] = {":",      ",",  "/",    "+",        " ",         ".",
                                         "-",      "0",  "1",    "e",        "1e999",     "inf",
                                         "0x.8p0", "%s", "\xff", "/0.5,0.5", "+z:0,0/1,1"};
    const int at = g_rand_int_range(random, 0, (int)text->len + 1);
    const int length = g_rand_int_range(random, 0, (int)text->len - at + 1);
    g_autofree char *part = g_strndup(text->str + at, length);
    switch (g_rand_int_range(random, 0, 5)) {
    case 0:
        g_string_erase(text, at, g_rand_boolean(random) ? length : MIN(length, 1));
        break;
    case 1:
        g_string_insert_c(text, at, (char)g_rand_int_range(random, 1, 256));
        break;
    case 2:
        for (int copies = g_rand_int_range(random, 1, 40); copies > 0 && text->len < 4096; copies--)
            g_string_insert(text, at, part);
        break;
    default:
        g_string_insert(text, at, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
    }
}

/* What detect/zonemap.h asks of zones. */
static void assert_sound(const CmZones *zones)
{
    g_assert_true(zones->count >= 0 && zones->count <= CM_MAX_ZONES);
    for (int i = 0; i < zones->count; i++) {
        const CmZone *zone = &zones->zone[i];
        g_assert_true(zones->zone[i].name[0] && strlen(zones->zone[i].name) <= CM_MAX_ZONE_NAME);
        g_assert_true(zone->n_points >= 3 && zone->n_points <= CM_MAX_ZONE_POINTS);
        for (int p = 0; p < zone->n_points; p++)
            g_assert_true(zone->point[p].x >= 0 && zone->point[p].x <= 1 && zone->point[p].y >= 0 &&
                          zone->point[p].y <= 1);
    }
}

/* Each text is alone in a block of its size, so that AddressSanitizer sees a read beyond it. */
static void test_fuzz(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int taken = 0;
    const int rounds = 100000;
    for (int round = 0; round < rounds; round++) {
        g_autoptr(GString) text =
            g_string_new("door:0.1,0.2/0.3,0.9+path:0.4,1/0.5,0.4/0.6,0.4/0.9,1");
        for (int changes = 1 + round % 4; changes > 0; changes--)
            mutate(text, random);
        g_autofree char *exact = g_strdup(text->str);
        CmZones zones;
        CmError error;
        if (gst_cm_zones_parse(&zones, round % 3 ? exact : "z:0,0/1,1", round % 3 ? NULL : exact,
                               &error)) {
            assert_sound(&zones);
            taken++;
            continue;
        }
        const char *place = strstr(error.text, "character ");
        g_assert_true(place && g_str_is_ascii(error.text) && g_str_has_suffix(error.text, "."));
        const guint64 character = g_ascii_strtoull(place + strlen("character "), NULL, 10);
        g_assert_true(character >= 1 && character <= text->len + 1);
    }
    g_assert_true(taken > rounds / 100 && taken < rounds / 2);
}

static void test_error_on_the_bus(void)
{
    for (int frames = 0; frames <= 5; frames += 5) {
        g_autoptr(Rig) rig = rig_new("cudamotiondetect");
        if (frames == 0)
            g_object_set(rig->element, "ignore-zones", "clock:0,0/2,1", NULL);
        rig_set_input(rig, "NV12", 64, 48);
        rig_push(rig, 0, frames);
        g_object_set(rig->element, "ignore-zones", "clock:0,0/2,1", NULL);
        g_assert_cmpint(gst_harness_push(rig->harness, rig_frame(rig, 5)), <, GST_FLOW_EOS);
        g_assert_cmpint(gst_harness_buffers_received(rig->harness), ==, frames);
        rig_assert_error(rig, "ignore-zones is wrong at character 11, in zone \"clock\"");
    }
}

void add_zone_tests(void)
{
    add_test("/zones/syntax", NEEDS_NOTHING, test_syntax);
    add_test("/zones/mistakes", NEEDS_NOTHING, test_mistakes);
    add_test("/zones/limits", NEEDS_NOTHING, test_limits);
    add_test("/zones/fuzz", NEEDS_NOTHING, test_fuzz);
    add_test("/zones/error-on-the-bus", NEEDS_NOTHING, test_error_on_the_bus);
}
