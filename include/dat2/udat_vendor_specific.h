/* SPDX-License-Identifier: BSD-2-Clause */
/* Reserved for vendors' user-level definitions. There are none. */
#ifndef DAT2_UDAT_VENDOR_SPECIFIC_H
#define DAT2_UDAT_VENDOR_SPECIFIC_H

#include <dat2/dat_vendor_specific.h>

#endif
