/* SPDX-License-Identifier: BSD-2-Clause */
/* One-line messages to stderr or syslog. Each library has its own copy of this state. */
#ifndef COMMON_LOG_H
#define COMMON_LOG_H

#include <dat2/dat_descriptor.h>
#include <stdarg.h>
#include <stdint.h>

enum log_destination {
	LOG_TO_STDERR = 0x1,
	LOG_TO_SYSLOG = 0x2,
};

/* The words of a destination setting. */
extern const DAT_SETTING_WORD log_destination_words[];

extern uint32_t log_topics;

/* Call once, before a second thread can log. */
void log_configure(const char *prefix, uint32_t topics, const DAT_SETTING *destination);

/* Escapes control characters, adds the time, host, prefix and pid, and preserves errno. */
void log_line(const char *format, ...) __attribute__((format(printf, 1, 2), cold));

/* log_line() without the state, for the registry: linked statically, it shares a provider's copy.
 */
void log_write(const char *prefix, uint32_t destinations, const char *format, va_list arguments)
	__attribute__((format(printf, 3, 0)));

/* Whether the user has asked for silence, with DAPL_DBG_TYPE=0. */
bool log_is_silenced(void);

/*
 * Reports a failure that the program will not get past: say the cause, and then the cure. A library
 * prints each text once, and at most LOG_FAILURES_MAX texts.
 */
#define LOG_FAILURES_MAX 20
void log_failure(const char *format, ...) __attribute__((format(printf, 1, 2), cold));

/* log_failure() without the configured state, as log_write() is. */
void log_write_failure(const char *prefix, uint32_t destinations, const char *format,
		       va_list arguments) __attribute__((format(printf, 3, 0)));

#define log_topic(topic, ...)                  \
	do {                                   \
		if (log_topics & (topic))      \
			log_line(__VA_ARGS__); \
	} while (0)

#endif
