/* SPDX-License-Identifier: BSD-2-Clause */
/* Endpoints. */
#ifndef DAPL_EP_H
#define DAPL_EP_H

#include "dapl/cm/connection.h"
#include "dapl/dto/queue.h"

#define DAPL_NO_WATERMARK UINT32_MAX

/* What an endpoint is made from. */
struct dapl_ep_setup {
	struct dapl_evd *receive_evd;
	struct dapl_evd *request_evd;
	struct dapl_evd *connect_evd;
	struct dapl_srq *srq;
	struct dapl_pz *pz; /* NULL in one that the provider made, until the consumer sets it */
	DAT_EP_ATTR attr;
};

struct dapl_ep {
	struct dapl_object object;
	DAT_EP_STATE state;
	uint32_t watermark; /* the lower of the two below */
	atomic_bool progress_is_recent;
	struct dapl_qp *qp; /* NULL when it is disconnected */
	struct dapl_pool *request_pool;
	struct dapl_pool *receive_pool;
	struct dapl_queue requests; /* outstanding, in the order posted */
	struct dapl_queue receives;
	struct dapl_ep_setup setup;
	uint64_t counters[DCNT_EP_ALL_COUNTERS];
	uint32_t outstanding[DAPL_OP_SEND_DATAGRAM + 1]; /* the requests, by operation */
	uint64_t last_progress;
	uint32_t soft_watermark;
	uint32_t hard_watermark;
	struct list rmrs;	    /* confined to it */
	struct list ud_connections; /* its datagram connections */
	struct dapl_connection connection;
};

static ALWAYS_INLINE struct dapl_ep *dapl_ep_from(DAT_EP_HANDLE handle)
{
	return dapl_object_from(handle, DAT_HANDLE_TYPE_EP);
}

static inline bool dapl_ep_is_datagram(const struct dapl_ep *ep)
{
	return ep->setup.attr.service_type == (DAT_SERVICE_TYPE)DAT_IB_SERVICE_TYPE_UD;
}

/* Counts an operation, and its bytes in the next counter. */
static ALWAYS_INLINE void dapl_ep_count(struct dapl_ep *ep, DAT_EP_COUNTERS counter,
					uint32_t length)
{
	ep->counters[counter]++;
	ep->counters[counter + 1] += length;
}

/* The error for a call that the endpoint's state rules out. */
DAT_RETURN dapl_ep_state_error(const struct dapl_ep *ep);
DAT_RETURN dapl_ep_check_connectable(const struct dapl_ep *ep, DAT_EP_STATE expected);

/* An endpoint for a connection request, with no zone and no EVDs yet. */
struct dapl_ep *dapl_ep_new_tentative(struct dapl_ia *ia, bool datagram);
/*
 * Gives it a fresh QP for @setup and keeps its receives. On failure it is as it was. With a PZ in
 * @setup, this calls dapl_groups_unlock(), so that no group waits for the device.
 */
DAT_RETURN dapl_ep_renew(struct dapl_ep *ep, const struct dapl_ep_setup *setup);
/* Resets a disconnected endpoint. */
DAT_RETURN dapl_ep_make_unconnected(struct dapl_ep *ep);
void dapl_ep_close_qp(struct dapl_ep *ep);
void dapl_ep_destroy(struct dapl_ep *ep);

/* Ends its connection as broken, once the group's lock is released. */
void dapl_ep_break(struct dapl_ep *ep);
void dapl_ep_watermark_passed(struct dapl_ep *ep);

/* ep_setup.c */
DAT_EP_ATTR dapl_ep_default_attr(const struct dapl_object *object);
/* Fills in the objects that @param names, for the fields in @mask. */
DAT_RETURN dapl_ep_setup_objects(const struct dapl_ia *ia, struct dapl_ep_setup *setup,
				 DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM *param);
void dapl_ep_setup_attr(struct dapl_ep_setup *setup, DAT_EP_PARAM_MASK mask,
			const DAT_EP_ATTR *attr);
bool dapl_ep_setup_fits(const struct dapl_object *object, const struct dapl_ep_setup *setup);
/* Counts an endpoint in (1) or out (-1) as a user of its objects. */
void dapl_ep_setup_count(const struct dapl_ep_setup *setup, int change);
/* Puts @ep in one group with the objects of its data path. Returns false without memory. */
bool dapl_ep_setup_group(struct dapl_ep *ep, const struct dapl_ep_setup *setup);
struct dapl_qp_spec dapl_ep_setup_qp(struct dapl_ep *ep, const struct dapl_ep_setup *setup);

#endif
