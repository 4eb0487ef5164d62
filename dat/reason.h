/* SPDX-License-Identifier: BSD-2-Clause */
/* The explanation of a failed open. */
#ifndef DAT_REASON_H
#define DAT_REASON_H

#include "common/util.h"

/* Starts as { "" }. */
struct reason {
	char text[1024];
};

/* Appends a clause. What does not fit is cut. */
void reason_add(struct reason *reason, const char *format, ...) PRINTF_LIKE(2);

/* Makes it the calling thread's dat_ia_open_failure(). */
void reason_publish(const struct reason *reason);

/* Whether the program has ever called dat_ia_open_failure(). */
bool reason_is_read_by_program(void);

#endif
