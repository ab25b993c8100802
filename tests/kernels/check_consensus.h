/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <glib.h>

void test_consensus_sizes(gconstpointer unused);
void test_consensus_formats(gconstpointer unused);
void test_consensus_detector(gconstpointer unused);
