/* SPDX-License-Identifier: BSD-2-Clause */
/* The names of DAT's constants, for logs and traces. */
#ifndef COMMON_NAMES_H
#define COMMON_NAMES_H

struct constant {
	unsigned int value;
	const char *name; /* NULL ends a table */
};

extern const struct constant event_names[], operation_names[], status_names[];

/* NULL if the table lacks @value. */
const char *constant_name(const struct constant *known, unsigned int value);

static inline const char *event_words(unsigned int number)
{
	return constant_name(event_names, number) ?: "an unknown event";
}

static inline const char *status_words(unsigned int status)
{
	return constant_name(status_names, status) ?: "an unknown status";
}

#endif
