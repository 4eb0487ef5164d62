/* SPDX-License-Identifier: BSD-2-Clause */
/* One-line messages to stderr or syslog. */
#include "common/log.h"

#include "common/settings.h"
#include "common/text.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#define LOG_LINE_MAX 1024

const DAT_SETTING_WORD log_destination_words[] = {
	{ "stderr", LOG_TO_STDERR },
	{ "syslog", LOG_TO_SYSLOG },
	{ NULL, 0 },
};

uint32_t log_topics;

/* The settings that configure the log may themselves need reporting. */
static const char *log_prefix = "dat";
static uint32_t log_destinations = LOG_TO_STDERR;

void log_configure(const char *prefix, uint32_t topics, const DAT_SETTING *destination)
{
	log_prefix = prefix;
	log_topics = topics;
	log_destinations = setting_number(destination);
}

/* The time is UTC, since localtime() takes a lock and may allocate. */
static void write_to_stderr(const char *prefix, const char *text)
{
	char host[HOST_NAME_MAX + 1] = "";
	char line[LOG_LINE_MAX + 128];
	struct timespec now;
	int seconds, length;

	gethostname(host, sizeof(host) - 1);
	clock_gettime(CLOCK_REALTIME, &now);
	seconds = (int)(now.tv_sec % (24 * 3600));
	length = snprintf(line, sizeof(line), "%02d:%02d:%02d.%03dZ %s %s[%d]: %s\n",
			  seconds / 3600, seconds / 60 % 60, seconds % 60,
			  (int)(now.tv_nsec / 1000000), host, prefix, getpid(), text);
	/* One write, so that the lines of many ranks do not mix. dprintf() leaks if it fails. */
	if (length > 0 && (size_t)length < sizeof(line))
		(void)!write(STDERR_FILENO, line, (size_t)length);
}

static void write_message(const char *prefix, uint32_t destinations, const char *message)
{
	char escaped[LOG_LINE_MAX - 1]; /* shorter, so that a cut always shows */
	int saved_errno = errno;
	int cancel_state;

	text_escape(escaped, sizeof(escaped), message, strlen(message));

	/* The caller may hold a lock. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	if (destinations & LOG_TO_STDERR)
		write_to_stderr(prefix, escaped);
	if (destinations & LOG_TO_SYSLOG)
		syslog(LOG_USER | LOG_NOTICE, "%s[%d]: %s", prefix, getpid(), escaped);
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved_errno;
}

void log_write(const char *prefix, uint32_t destinations, const char *format, va_list arguments)
{
	char message[LOG_LINE_MAX];

	vsnprintf(message, sizeof(message), format, arguments);
	write_message(prefix, destinations, message);
}

bool log_is_silenced(void)
{
	static const DAT_SETTING_WORD words[] = { { "none", 0 }, { NULL, 0 } };
	static const DAT_SETTING topics = {
		.name = "DAPL_DBG_TYPE",
		.kind = DAT_SETTING_MASK,
		.words = words,
	};
	const char *text = setting_text(&topics);
	uint32_t value;

	return text && setting_parse(&topics, text, &value) && value == 0;
}

/* FNV-1a, made odd so that it is never an empty slot's 0. */
static uint32_t hash_of(const char *text)
{
	uint32_t hash = 2166136261;

	for (; *text; text++)
		hash = (hash ^ (unsigned char)*text) * 16777619;
	return hash << 1 | 1;
}

void log_write_failure(const char *prefix, uint32_t destinations, const char *format,
		       va_list arguments)
{
	static _Atomic uint32_t reported[LOG_FAILURES_MAX + 1];
	char message[LOG_LINE_MAX];
	uint32_t hash;

	if (reported[LOG_FAILURES_MAX] || log_is_silenced())
		return;
	vsnprintf(message, sizeof(message), format, arguments);
	hash = hash_of(message);
	for (size_t slot = 0; slot <= LOG_FAILURES_MAX; slot++) {
		uint32_t held = 0;

		if (atomic_compare_exchange_strong(&reported[slot], &held, hash))
			write_message(prefix, destinations,
				      slot < LOG_FAILURES_MAX ?
					      message :
					      "further failures are not reported");
		if (!held || held == hash)
			return;
	}
}

void log_failure(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	log_write_failure(log_prefix, log_destinations, format, arguments);
	va_end(arguments);
}

void log_line(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	log_write(log_prefix, log_destinations, format, arguments);
	va_end(arguments);
}
