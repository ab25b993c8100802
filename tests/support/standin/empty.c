/* SPDX-License-Identifier: LGPL-2.1-or-later */
const char standin_has_no_codecs = 1;
