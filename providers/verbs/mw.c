/* SPDX-License-Identifier: BSD-2-Clause */
/* Memory windows: type 1 for an RMR that serves a whole PZ, type 2 for one that serves an EP. */
#include "providers/verbs/verbs.h"

#include <errno.h>
#include <stdlib.h>

struct verbs_mw {
	struct dapl_mw base;
	enum ibv_mw_type type;
	struct ibv_mw *ibv_mw; /* NULL from the time it is discarded until the next bind */
	/* These hold once the requests posted so far have run. */
	struct ibv_mr *mr; /* NULL while it is unbound */
	uint32_t key;
	struct list node; /* in the QP that it was last bound through */
};

static struct verbs_mw *mw_of(struct dapl_mw *base)
{
	return container_of(base, struct verbs_mw, base);
}

static struct ibv_mr *mr_of(const struct dapl_binding *binding)
{
	return binding->length ? container_of(binding->mr, struct verbs_mr, base)->ibv_mr : NULL;
}

static int allocate(struct verbs_mw *mw)
{
	mw->ibv_mw = ibv_alloc_mw(verbs_pd_of(mw->base.pd)->ibv_pd, mw->type);
	if (!mw->ibv_mw)
		return errno;
	mw->key = mw->ibv_mw->rkey;
	return 0;
}

/* The one way to unbind that needs no working queue pair. */
static void discard(struct verbs_mw *mw)
{
	if (mw->ibv_mw)
		ibv_dealloc_mw(mw->ibv_mw);
	mw->ibv_mw = NULL;
	mw->mr = NULL;
	list_remove(&mw->node);
}

int verbs_mw_create(struct dapl_pd *pd, bool for_ep, struct dapl_mw **created)
{
	struct verbs_mw *mw = calloc(1, sizeof(*mw));
	int error;

	if (!mw)
		return ENOMEM;
	mw->base.pd = pd;
	mw->type = for_ep ? IBV_MW_TYPE_2 : IBV_MW_TYPE_1;
	list_init(&mw->node);
	error = allocate(mw);
	if (error)
		free(mw);
	else
		*created = &mw->base;
	return error;
}

void verbs_mw_destroy(struct dapl_mw *base)
{
	struct verbs_mw *mw = mw_of(base);

	discard(mw);
	free(mw);
}

static struct ibv_mw_bind_info range_of(const struct dapl_binding *binding)
{
	return (struct ibv_mw_bind_info){
		.mr = mr_of(binding),
		.addr = binding->address,
		.length = binding->length,
		.mw_access_flags = verbs_remote_access(binding->access) |
				   (binding->zero_based ? IBV_ACCESS_ZERO_BASED : 0),
	};
}

static int bind_type_1(struct verbs_qp *qp, struct dapl_wr *wr, unsigned int flags)
{
	const struct dapl_binding *binding = wr->bind.binding;
	struct verbs_mw *mw = mw_of(binding->mw);
	struct ibv_mw_bind bind = {
		.wr_id = (uintptr_t)wr,
		.send_flags = flags,
		/* Some drivers read the MR even of a bind that only unbinds. */
		.bind_info = { .mr = mw->mr },
	};
	int error;

	if (binding->length)
		bind.bind_info = range_of(binding);
	error = ibv_bind_mw(qp->ibv_qp, mw->ibv_mw, &bind);
	if (!error)
		mw->key = mw->ibv_mw->rkey;
	return error;
}

/* A type 2 window has to be invalidated before it can be bound again. */
static int bind_type_2(struct verbs_qp *qp, struct dapl_wr *wr, unsigned int flags)
{
	const struct dapl_binding *binding = wr->bind.binding;
	struct verbs_mw *mw = mw_of(binding->mw);
	bool rebind = mw->mr && binding->length;
	struct ibv_send_wr bind = {
		.wr_id = (uintptr_t)wr + (rebind ? TAG_EXTRA : TAG_REQUEST),
		.opcode = IBV_WR_BIND_MW,
		.send_flags = rebind ? flags | IBV_SEND_SIGNALED : flags,
		.bind_mw = { mw->ibv_mw, ibv_inc_rkey(mw->key), range_of(binding) },
	};
	struct ibv_send_wr invalidate = {
		.wr_id = (uintptr_t)wr,
		.next = rebind ? &bind : NULL,
		.opcode = IBV_WR_LOCAL_INV,
		.send_flags = rebind ? flags & IBV_SEND_FENCE : flags,
		.invalidate_rkey = mw->key,
	};
	struct ibv_send_wr *bad_wr;
	int error;

	if (rebind && qp->rebinds == VERBS_REBIND_SLOTS)
		return ENOMEM;
	error = ibv_post_send(qp->ibv_qp, mw->mr ? &invalidate : &bind, &bad_wr);
	if (error)
		return error;
	qp->rebinds += rebind;
	if (binding->length) {
		mw->key = bind.bind_mw.rkey;
		mw->ibv_mw->rkey = mw->key;
	}
	return 0;
}

int verbs_post_bind(struct verbs_qp *qp, struct dapl_wr *wr, unsigned int flags)
{
	struct dapl_binding *binding = wr->bind.binding;
	struct verbs_mw *mw = binding->mw ? mw_of(binding->mw) : NULL;
	int error;

	ASSERT(dapl_qp_is_locked(&qp->base));
	flags &= ~(unsigned int)IBV_SEND_SOLICITED;
	wr->transport_data = (uintptr_t)mw;
	if (!mw || (!mw->mr && !binding->length))
		return verbs_post_null_bind(qp, wr, flags);

	error = mw->ibv_mw ? 0 : allocate(mw);
	if (!error)
		error = mw->type == IBV_MW_TYPE_1 ? bind_type_1(qp, wr, flags) :
						    bind_type_2(qp, wr, flags);
	if (error)
		return error;
	mw->mr = mr_of(binding);
	/* The core is sure to hold this group's lock only when it destroys a bound type 2. */
	list_move(mw->type == IBV_MW_TYPE_2 && mw->mr ? &qp->bound_ep_mws : &qp->other_mws,
		  &mw->node);
	binding->key = mw->key;
	return 0;
}

/* The WR may name a window that has since been freed, so it is only compared. */
static void discard_if_listed(struct verbs_qp *qp, const struct dapl_wr *bind)
{
	list_for_each_safe(&qp->other_mws, struct verbs_mw, mw, node)
		if ((uintptr_t)mw == bind->transport_data)
			discard(mw);
}

/*
 * A window whose bind never ran is not in the state recorded here, and a bound type 2 window keeps
 * its queue pair from being destroyed.
 */
void verbs_mws_release(struct verbs_qp *qp)
{
	for (const struct dapl_wr *wr = dapl_oldest_request(&qp->base); wr; wr = wr->next)
		if (wr->op == DAPL_OP_BIND)
			discard_if_listed(qp, wr);
	list_for_each_safe(&qp->bound_ep_mws, struct verbs_mw, mw, node)
		discard(mw);
	list_for_each_safe(&qp->other_mws, struct verbs_mw, mw, node)
		list_remove(&mw->node);
}
