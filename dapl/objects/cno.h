/* SPDX-License-Identifier: BSD-2-Clause */
/* Consumer notification objects. */
#ifndef DAPL_CNO_H
#define DAPL_CNO_H

#include "dapl/objects/ia.h"

struct dapl_cno {
	struct dapl_object object;
	struct list evds; /* the one reported longest ago first */
	struct list waiters;
	uint64_t round; /* ends with each dequeue from one of its EVDs */
	bool notifies;	/* it has a descriptor or an agent */
	int fd;
	bool fd_raised;
	DAT_OS_WAIT_PROXY_AGENT agent;
	DAT_OS_WAIT_PROXY_AGENT due_agent; /* that the timer is about to call */
	DAT_EVD_HANDLE due_evd;
	struct dapl_timer agent_timer;
};

void dapl_cno_attach(struct dapl_cno *cno, struct dapl_evd *evd);
void dapl_cno_detach(struct dapl_evd *evd);
/* @evd, which has a CNO, has gained an event. */
void dapl_cno_notify(struct dapl_evd *evd);
/* One of its EVDs has lost an event. */
void dapl_cno_consumed(struct dapl_cno *cno);

void dapl_cno_destroy(struct dapl_cno *cno);

#endif
