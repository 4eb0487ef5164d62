/* SPDX-License-Identifier: BSD-2-Clause */
/* One-line messages to stderr or syslog. */
#include "common/log.h"

#include "common/settings.h"
#include "common/text.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <syslog.h>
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

void log_write(const char *prefix, uint32_t destinations, const char *format, va_list arguments)
{
	char message[LOG_LINE_MAX];
	char escaped[LOG_LINE_MAX - 1]; /* shorter, so that a cut always shows */
	int saved_errno = errno;
	int cancel_state;

	vsnprintf(message, sizeof(message), format, arguments);
	text_escape(escaped, sizeof(escaped), message, strlen(message));

	/* The caller may hold a lock. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	/* One write, so that the lines of many ranks do not mix. */
	if (destinations & LOG_TO_STDERR)
		dprintf(STDERR_FILENO, "%s[%d]: %s\n", prefix, getpid(), escaped);
	if (destinations & LOG_TO_SYSLOG)
		syslog(LOG_USER | LOG_NOTICE, "%s[%d]: %s", prefix, getpid(), escaped);
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved_errno;
}

void log_line(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	log_write(log_prefix, log_destinations, format, arguments);
	va_end(arguments);
}
