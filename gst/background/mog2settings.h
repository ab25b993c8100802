/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The properties of every element that keeps a MOG2 model. */
#pragma once

#include "common/settings.h"
#include "mog2/mog2.h"

/* The fields of a CmMog2Settings that govern the model. Those that choose what is made of it are
 * left to the element. */
extern const GstCmSetting gst_cm_mog2_settings[];
