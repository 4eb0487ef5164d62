/* SPDX-License-Identifier: BSD-2-Clause */
/* What datinfo can see of this process. The format is in <dapl/status.h>. */
#ifndef DAPL_STATUS_H
#define DAPL_STATUS_H

#include "dapl/objects/ep.h"

#include <dapl/status.h>

/* file.c */

/* Creates the file unless there is one. A process that cannot have one works all the same. */
void dapl_status_open(void);
/* Zeroed pages of the file, or NULL if it has none left. Callers take turns. */
void *dapl_status_allocate(size_t size);
/* In a forked child: if @pages are in the file, puts zeroed private ones in their place. */
bool dapl_status_unshare(void *pages, size_t size);
/* Follows that. */
void dapl_status_atfork_child(void);

/* fields.c */
extern const struct dapl_status_place dapl_status_places[DAPL_STATUS_FIELDS];

/* progress.c */
void dapl_ep_record_progress(struct dapl_ep *ep);
void dapl_progress_timer_expired(struct dapl_timer *timer);

/* An operation has completed. The clock is read for only the first of each second. */
static ALWAYS_INLINE void dapl_ep_progressed(struct dapl_ep *ep)
{
	if (unlikely(!atomic_load_explicit(&ep->progress_is_recent, memory_order_relaxed)))
		dapl_ep_record_progress(ep);
}

#endif
