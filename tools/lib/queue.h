/* SPDX-License-Identifier: BSD-2-Clause */
/* Event dispatchers, read by polling, by waiting or through a CNO. */
#ifndef TOOLS_LIB_QUEUE_H
#define TOOLS_LIB_QUEUE_H

#include "tool.h"

struct queue {
	DAT_EVD_HANDLE evd;
	DAT_CNO_HANDLE cno;
	enum wait_mode mode;
	uint64_t empty_polls;
};

void queue_create(struct queue *queue, uint32_t length, DAT_EVD_FLAGS flags);
void queue_free(struct queue *queue);

/* These wait without limit; the watch thread ends a wait that is in vain. */
void queue_expect(struct queue *queue, DAT_EVENT *event, unsigned int number);

/* A transfer that succeeded, or the end of the process. Returns its cookie. */
uint64_t queue_completion(struct queue *queue, DAT_EVENT *event, const char *what);

void check_length(const DAT_EVENT *event, const char *what, uint32_t expected);

static inline DAT_DTO_COOKIE cookie_of(uint64_t number)
{
	return (DAT_DTO_COOKIE){ .as_64 = number };
}

DAT_IB_EXTENSION_EVENT_DATA extension_data(const DAT_EVENT *event);

#endif
