/* SPDX-License-Identifier: BSD-2-Clause */
/* What a device reports beside completions: asynchronous events, signals and counters. */
#include "providers/verbs/verbs.h"

#include <errno.h>
#include <signal.h>

static void fail_qp(const struct verbs_qp *qp)
{
	/* It is set with the adapter's lock too, and a lingering QP has no group. */
	if (!qp || qp->closing)
		return;
	dapl_qp_lock(&qp->base);
	dapl_qp_failed(&qp->base);
}

/* Any QP of a queue that has overflowed may have lost a completion. */
static void fail_cq(struct verbs_device *device, const struct verbs_cq_part *part)
{
	const struct verbs_cq *cq = part ? part->cq : NULL;

	if (!cq)
		return;
	if (cq->base.evd)
		dapl_cq_failed(&cq->base);
	list_for_each(&device->qps, struct verbs_qp, qp, node)
		if (qp->request_cq == cq || qp->receive_cq == cq)
			fail_qp(qp);
}

static void reread_port(struct verbs_device *device)
{
	struct ibv_port_attr attr;

	if (!ibv_query_port(device->context, device->port, &attr))
		device->port_attr = attr;
	verbs_read_gids(device);
}

/* The context is NULL for ucm's CM QP and its CQs, and for an SRQ that the core has destroyed. */
static void handle(struct verbs_device *device, const struct ibv_async_event *event)
{
	switch (event->event_type) {
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
		fail_qp(event->element.qp->qp_context);
		break;
	case IBV_EVENT_QP_LAST_WQE_REACHED: {
		struct verbs_qp *qp = event->element.qp->qp_context;

		device->last_wqe_seen = true;
		device->quirks.no_last_wqe_event =
			verbs_quirks_of(device->context, &device->limits).no_last_wqe_event;
		qp->awaits_last_wqe = false;
		fail_qp(qp);
		break;
	}
	case IBV_EVENT_CQ_ERR:
		fail_cq(device, event->element.cq->cq_context);
		break;
	case IBV_EVENT_SRQ_LIMIT_REACHED:
		if (event->element.srq->srq_context)
			dapl_srq_ran_low(event->element.srq->srq_context);
		break;
	case IBV_EVENT_SRQ_ERR:
		if (event->element.srq->srq_context)
			dapl_srq_failed(event->element.srq->srq_context);
		break;
	case IBV_EVENT_DEVICE_FATAL:
		dapl_device_failed(device->base.adapter, true);
		break;
	case IBV_EVENT_PORT_ERR:
		if (event->element.port_num != device->port)
			break;
		device->port_attr.state = IBV_PORT_DOWN;
		verbs_paths_changed(device);
		dapl_device_failed(device->base.adapter, false);
		break;
	case IBV_EVENT_GID_CHANGE:
		verbs_paths_changed(device);
		reread_port(device);
		break;
	case IBV_EVENT_PORT_ACTIVE:
	case IBV_EVENT_LID_CHANGE:
		reread_port(device);
		break;
	default:
		break;
	}
}

void verbs_serve_events(struct verbs_device *device)
{
	struct ibv_async_event event;

	while (!ibv_get_async_event(device->context, &event)) {
		log_topic(DAPL_LOG_DEVICE, "%s: %s", ibv_get_device_name(device->context->device),
			  ibv_event_type_str(event.event_type));
		handle(device, &event);
		ibv_ack_async_event(&event);
	}
	/* The descriptors of a device that has been removed stay ready for ever. */
	if (errno == EIO) {
		dapl_watch_stop(&device->event_watch);
		dapl_watch_stop(&device->comp_channel_watch);
	}
}

static sigset_t sigpipe_alone(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGPIPE);
	return set;
}

struct verbs_sigpipe_guard verbs_sigpipe_block(const struct verbs_device *device)
{
	struct verbs_sigpipe_guard guard = {};
	sigset_t set, before;

	if (!device->quirks.raises_sigpipe)
		return guard;
	set = sigpipe_alone();
	pthread_sigmask(SIG_BLOCK, &set, &before);
	guard.unblock = !sigismember(&before, SIGPIPE);
	/* One that is pending already is the program's. */
	guard.discard = guard.unblock || (!sigpending(&set) && !sigismember(&set, SIGPIPE));
	return guard;
}

void verbs_sigpipe_restore(const struct verbs_sigpipe_guard *guard)
{
	sigset_t set;

	if (!guard->discard)
		return;
	set = sigpipe_alone();
	while (sigtimedwait(&set, NULL, &(struct timespec){}) < 0 && errno == EINTR)
		;
	if (guard->unblock)
		pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

void verbs_read_counters(struct dapl_device *base, uint64_t counters[DCNT_IA_ALL_COUNTERS])
{
	/* A counter that the driver does not keep reads as 0. Some have two spellings. */
	static const struct {
		DAT_IA_COUNTERS counter;
		const char *file;
		const char *other_file;
	} sources[] = {
		{ DCNT_IA_LNK_ERR_RCV, "counters/port_rcv_errors", NULL },
		{ DCNT_IA_LNK_ERR_RCV_REM_PHYS, "counters/port_rcv_remote_physical_errors", NULL },
		{ DCNT_IA_LNK_ERR_RCV_CONSTRAINT, "counters/port_rcv_constraint_errors", NULL },
		{ DCNT_IA_LNK_ERR_XMT_DISCARDS, "counters/port_xmit_discards",
		  "hw_counters/send_err" },
		{ DCNT_IA_LNK_ERR_XMT_CONTRAINT, "counters/port_xmit_constraint_errors", NULL },
		{ DCNT_IA_LNK_ERR_INTEGRITY, "counters/local_link_integrity_errors", NULL },
		{ DCNT_IA_LNK_ERR_EXC_BUF_OVERRUN, "counters/excessive_buffer_overrun_errors",
		  NULL },
		{ DCNT_IA_LNK_WARN_RCV_SW_RELAY, "counters/port_rcv_switch_relay_errors", NULL },
		{ DCNT_IA_LNK_WARN_XMT_WAIT, "counters/port_xmit_wait", NULL },
		{ DCNT_IA_DIAG_ERR_RQ_RAE, "hw_counters/resp_remote_access_errors", NULL },
		{ DCNT_IA_DIAG_ERR_RQ_OOS, "hw_counters/out_of_sequence",
		  "hw_counters/out_of_seq_request" },
		{ DCNT_IA_DIAG_ERR_SQ_RAE, "hw_counters/req_remote_access_errors", NULL },
		{ DCNT_IA_DIAG_ERR_SQ_OOS, "hw_counters/packet_seq_err",
		  "hw_counters/rcvd_seq_err" },
		{ DCNT_IA_DIAG_ERR_SQ_RIRE, "hw_counters/req_remote_invalid_request", NULL },
		{ DCNT_IA_DIAG_ERR_SQ_RREE, "hw_counters/req_rnr_retries_exceeded",
		  "hw_counters/retry_rnr_exceeded_err" },
		{ DCNT_IA_DIAG_ERR_SQ_TREE, "hw_counters/req_transport_retries_exceeded",
		  "hw_counters/retry_exceeded_err" },
	};
	const struct verbs_device *device = verbs_device_of(base);

	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		uint64_t value = verbs_port_number(device->context, device->port, sources[i].file);

		if (!value && sources[i].other_file)
			value = verbs_port_number(device->context, device->port,
						  sources[i].other_file);
		counters[sources[i].counter] = value;
	}
}
