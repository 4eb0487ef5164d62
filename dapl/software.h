/* SPDX-License-Identifier: BSD-2-Clause */
/* What transports have in common if they do a device's work themselves. */
#ifndef DAPL_SOFTWARE_H
#define DAPL_SOFTWARE_H

#include "dapl/transport.h"

#define DAPL_SOFTWARE_SEGMENTS 32U

/* Every option, and generous limits. */
extern const struct dapl_device_info dapl_software_abilities;

/* Whether a counter that wraps has got to @mark. */
static ALWAYS_INLINE bool dapl_reached(uint32_t counter, uint32_t mark)
{
	return (int32_t)(counter - mark) >= 0;
}

#endif
