/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Several libraries are made of this, so it defines no symbol: AddressSanitizer would see it twice.
 */
typedef int StandinHasNoCodecs;
