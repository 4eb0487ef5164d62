/* SPDX-License-Identifier: BSD-2-Clause */
/* The explanation of a failed open. */
#include "dat/reason.h"

#include "common/text.h"

#include <dat2/dat_diagnostics.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* Not _Thread_local, which would make libdat2 need the dynamic loader's symbols. */
static pthread_once_t key_once = PTHREAD_ONCE_INIT;
static pthread_key_t key;
static bool has_key;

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

static void create_key(void)
{
	has_key = pthread_key_create(&key, free) == 0;
}

static char *thread_text(void)
{
	pthread_once(&key_once, create_key);
	return has_key ? pthread_getspecific(key) : NULL;
}

void reason_publish(const struct reason *reason)
{
	/* Shorter than the reason, so that a cut always shows. */
	const size_t size = sizeof(reason->text) - 1;
	char *text = thread_text();

	if (!text && has_key && reason->text[0]) {
		text = malloc(size);
		if (pthread_setspecific(key, text) != 0) {
			free(text);
			return;
		}
	}
	if (text)
		text_escape(text, size, reason->text, strlen(reason->text));
}

const char *dat_ia_open_failure(void)
{
	const char *text = thread_text();

	return text ? text : "";
}
