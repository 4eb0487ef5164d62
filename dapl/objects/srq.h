/* SPDX-License-Identifier: BSD-2-Clause */
/* Shared receive queues. */
#ifndef DAPL_SRQ_H
#define DAPL_SRQ_H

#include "dapl/dto/queue.h"
#include "dapl/objects/pz.h"

struct dapl_srq {
	struct dapl_object object;
	struct dapl_pz *pz;
	struct dapl_device_srq *device_srq;
	struct dapl_pool *pool;
	struct dapl_queue receives; /* that no endpoint has claimed */
	uint32_t low_watermark;
	bool watching; /* the watermark has been set, and not yet reported */
	bool failed;
};

void dapl_srq_give_up(struct dapl_srq *srq, const struct dapl_wr *wr);
void dapl_srq_destroy(struct dapl_srq *srq);

#endif
