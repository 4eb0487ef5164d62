/* SPDX-License-Identifier: BSD-2-Clause */
/* Memory windows: type 1 for an RMR that serves a whole PZ, type 2 for one that serves an EP. */
#include "providers/verbs/verbs.h"

#include <errno.h>
#include <stdlib.h>

struct dapl_window {
	struct dapl_domain *domain;
	enum ibv_mw_type type;
	struct ibv_mw *mw; /* NULL from the time it is discarded until the next bind */
	/* These hold once the requests posted so far have run. */
	struct ibv_mr *mr; /* NULL while it is unbound */
	uint32_t key;
	struct list node; /* in the channel that it was last bound through */
};

static int allocate(struct dapl_window *window)
{
	window->mw = ibv_alloc_mw(window->domain->pd, window->type);
	if (!window->mw)
		return errno;
	window->key = window->mw->rkey;
	return 0;
}

static void move_to(struct dapl_window *window, struct dapl_channel *channel)
{
	list_remove(&window->node);
	if (channel)
		list_append(&channel->windows, &window->node);
}

/* The one way to unbind that needs no working queue pair. */
static void discard(struct dapl_window *window)
{
	if (window->mw)
		ibv_dealloc_mw(window->mw);
	window->mw = NULL;
	window->mr = NULL;
	move_to(window, NULL);
}

int verbs_window_create(struct dapl_domain *domain, bool for_ep, struct dapl_window **created)
{
	struct dapl_window *window = calloc(1, sizeof(*window));
	int error;

	if (!window)
		return ENOMEM;
	window->domain = domain;
	window->type = for_ep ? IBV_MW_TYPE_2 : IBV_MW_TYPE_1;
	list_init(&window->node);
	error = allocate(window);
	if (error)
		free(window);
	else
		*created = window;
	return error;
}

void verbs_window_destroy(struct dapl_window *window)
{
	discard(window);
	free(window);
}

static struct ibv_mw_bind_info range_of(const struct dapl_binding *binding)
{
	return (struct ibv_mw_bind_info){
		.mr = binding->length ? binding->region->mr : NULL,
		.addr = binding->address,
		.length = binding->length,
		.mw_access_flags = verbs_remote_access(binding->access) |
				   (binding->zero_based ? IBV_ACCESS_ZERO_BASED : 0),
	};
}

static int bind_type_1(struct dapl_channel *channel, struct dapl_work *work, unsigned int flags)
{
	const struct dapl_binding *binding = work->bind.binding;
	struct dapl_window *window = binding->window;
	struct ibv_mw_bind bind = {
		.wr_id = (uintptr_t)work,
		.send_flags = flags,
		/* Some drivers read the region even of a bind that only unbinds. */
		.bind_info = { .mr = window->mr },
	};
	int error;

	if (binding->length)
		bind.bind_info = range_of(binding);
	error = ibv_bind_mw(channel->qp, window->mw, &bind);
	if (!error)
		window->key = window->mw->rkey;
	return error;
}

/* A type 2 window has to be invalidated before it can be bound again. */
static int bind_type_2(struct dapl_channel *channel, struct dapl_work *work, unsigned int flags)
{
	const struct dapl_binding *binding = work->bind.binding;
	struct dapl_window *window = binding->window;
	bool rebind = window->mr && binding->length;
	struct ibv_send_wr bind = {
		.wr_id = (uintptr_t)work + (rebind ? TAG_EXTRA : TAG_REQUEST),
		.opcode = IBV_WR_BIND_MW,
		.send_flags = rebind ? flags | IBV_SEND_SIGNALED : flags,
		.bind_mw = { window->mw, ibv_inc_rkey(window->key), range_of(binding) },
	};
	struct ibv_send_wr invalidate = {
		.wr_id = (uintptr_t)work,
		.next = rebind ? &bind : NULL,
		.opcode = IBV_WR_LOCAL_INV,
		.send_flags = rebind ? flags & IBV_SEND_FENCE : flags,
		.invalidate_rkey = window->key,
	};
	struct ibv_send_wr *refused;
	int error;

	if (rebind && channel->rebinds == VERBS_REBIND_SLOTS)
		return ENOMEM;
	error = ibv_post_send(channel->qp, window->mr ? &invalidate : &bind, &refused);
	if (error)
		return error;
	channel->rebinds += rebind;
	if (binding->length) {
		window->key = bind.bind_mw.rkey;
		window->mw->rkey = window->key;
	}
	return 0;
}

int verbs_post_bind(struct dapl_channel *channel, struct dapl_work *work, unsigned int flags)
{
	struct dapl_binding *binding = work->bind.binding;
	struct dapl_window *window = binding->window;
	int error;

	flags &= ~(unsigned int)IBV_SEND_SOLICITED;
	work->transport_data = (uintptr_t)window;
	if (!window || (!window->mr && !binding->length))
		return verbs_post_nothing(channel, (uintptr_t)work, flags);

	error = window->mw ? 0 : allocate(window);
	if (!error)
		error = window->type == IBV_MW_TYPE_1 ? bind_type_1(channel, work, flags) :
							bind_type_2(channel, work, flags);
	if (error)
		return error;
	window->mr = binding->length ? binding->region->mr : NULL;
	move_to(window, channel);
	binding->key = window->key;
	return 0;
}

/* The work may name a window that has since been freed, so it is only compared. */
static void discard_if_listed(struct dapl_channel *channel, const struct dapl_work *bind)
{
	list_for_each_safe(&channel->windows, struct dapl_window, window, node)
		if ((uintptr_t)window == bind->transport_data)
			discard(window);
}

/*
 * A window whose bind never ran is not in the state recorded here, and a bound type 2 window keeps
 * its queue pair from being destroyed.
 */
void verbs_windows_release(struct dapl_channel *channel)
{
	for (const struct dapl_work *work = dapl_oldest_request(channel->ep); work;
	     work = work->next)
		if (work->op == DAPL_OP_BIND)
			discard_if_listed(channel, work);
	list_for_each_safe(&channel->windows, struct dapl_window, window, node) {
		if (window->type == IBV_MW_TYPE_2)
			discard(window);
		else
			move_to(window, NULL);
	}
}
