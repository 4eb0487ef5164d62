/* SPDX-License-Identifier: BSD-2-Clause */
/* The explanation of a failed open. */
#include "dat/reason.h"

#include "common/text.h"
#include "common/thread_text.h"

#include <dat2/dat_diagnostics.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <string.h>

static atomic_bool is_read_by_program;

void reason_add(struct reason *reason, const char *format, ...)
{
	size_t used = strlen(reason->text);
	va_list arguments;

	if (used > 0) {
		snprintf(reason->text + used, sizeof(reason->text) - used, "; ");
		used = strlen(reason->text);
	}
	va_start(arguments, format);
	vsnprintf(reason->text + used, sizeof(reason->text) - used, format, arguments);
	va_end(arguments);
}

void reason_publish(const struct reason *reason)
{
	/* Shorter than the reason, so that a cut always shows. */
	char text[sizeof(reason->text) - 1];

	text_escape(text, sizeof(text), reason->text, strlen(reason->text));
	thread_text_set(text);
}

const char *dat_ia_open_failure(void)
{
	is_read_by_program = true;
	return thread_text();
}

bool reason_is_read_by_program(void)
{
	return is_read_by_program;
}
