/* SPDX-License-Identifier: BSD-2-Clause */
/* How a test tool ends, well or badly. */
#include "tool.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "peer.h"
#include "report.h"
#include "watch.h"

struct settings settings = { .timeout = 30 };

void make_printable(char *text)
{
	for (; *text; text++)
		if ((unsigned char)*text < ' ' || *text == 0x7f)
			*text = '?';
}

static void announce_failure(const char *reason)
{
	watch_freeze();
	if (!peer_abandon(reason) || !is_silent())
		fprintf(stderr, "%s: Error: %s\n", tool.name, reason);
	report_end(reason);
}

/* No exit handlers: other threads may be inside the provider, and it may be what is stuck. */
void fail(const char *format, ...)
{
	char reason[2048];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(reason, sizeof(reason), format, arguments);
	va_end(arguments);
	make_printable(reason);
	announce_failure(reason);
	_exit(EXIT_FAILURE);
}

/* Dying of the signal itself lets a shell loop around the tool stop too. */
void fail_by_signal(int number)
{
	sigset_t set;

	announce_failure("interrupted");
	sigemptyset(&set);
	sigaddset(&set, number);
	signal(number, SIG_DFL);
	pthread_sigmask(SIG_UNBLOCK, &set, NULL);
	raise(number);
	_exit(EXIT_FAILURE);
}

int succeed(void)
{
	watch_stop();
	if (!report_end(NULL))
		fail("cannot write the results to standard output");
	return EXIT_SUCCESS;
}

const char *status_text(DAT_RETURN status)
{
	static thread_local char text[128];
	const char *type, *subtype;

	if (dat_strerror(status, &type, &subtype) == DAT_SUCCESS)
		snprintf(text, sizeof(text), "%s%s%s", type, *subtype ? " " : "", subtype);
	else
		snprintf(text, sizeof(text), "status %#x", status);
	return text;
}

void fail_call(const char *call, DAT_RETURN status)
{
	peer_let_explain();
	fail("%.*s: %s", (int)strcspn(call, "("), call, status_text(status));
}

void *allocate(size_t count, size_t size)
{
	void *memory = calloc(MAX(count, 1), size);

	if (!memory)
		fail("no memory for %zu items of %zu bytes", count, size);
	return memory;
}
