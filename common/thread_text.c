/* SPDX-License-Identifier: BSD-2-Clause */
/* One text for each thread. */
#include "common/thread_text.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static pthread_once_t key_once = PTHREAD_ONCE_INIT;
static pthread_key_t key;
static bool has_key;

static void create_key(void)
{
	has_key = pthread_key_create(&key, free) == 0;
}

static char *own_copy(void)
{
	pthread_once(&key_once, create_key);
	return has_key ? pthread_getspecific(key) : NULL;
}

void thread_text_set(const char *text)
{
	char *old = own_copy();
	char *copy = *text ? strdup(text) : NULL;

	free(has_key && pthread_setspecific(key, copy) == 0 ? old : copy);
}

const char *thread_text(void)
{
	const char *text = own_copy();

	return text ? text : "";
}
