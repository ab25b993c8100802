/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <glib.h>

void test_cleanup(gconstpointer unused);
void test_regions(gconstpointer unused);
void test_detect_sizes(gconstpointer unused);
void test_detect_formats(gconstpointer unused);
void test_detect_settings(gconstpointer unused);
