/* SPDX-License-Identifier: BSD-2-Clause */
/* Stands between the providers and libibverbs, to impose one driver's rule and count the calls. */
#include "driver.h"

#include <dlfcn.h>
#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#define EXPORTED [[gnu::visibility("default")]]
#define REAL(function) ((typeof(function) *)dlsym(RTLD_NEXT, #function))

/* With ROCE_BOTH, each GID has a v1 twin this much further down the table. */
#define V1_INDEX_OFFSET 64
#define NOBODYS_QP 0xabcdef

struct driver_calls driver_calls;
thread_local unsigned int driver_event_reads;

static struct driver_rules rules;
static struct ibv_context_ops real_ops;
static typeof(((struct verbs_context *)NULL)->query_port) real_query_port;
static _Atomic(struct ibv_ah *) roce_v1_ah;

void use_rules(const char *adapter, struct driver_rules next)
{
	close_adapter();
	rules = next;
	roce_v1_ah = NULL;
	use_adapter(adapter);
	driver_calls = (struct driver_calls){ .cqs = driver_calls.cqs };
}

bool has_failed(struct ibv_qp *qp)
{
	struct ibv_qp_init_attr init_attr;
	struct ibv_qp_attr attr;

	return !ibv_query_qp(qp, &attr, IBV_QP_STATE, &init_attr) && attr.qp_state == IBV_QPS_ERR;
}

static void *refuse(int error)
{
	errno = error;
	return NULL;
}

static int query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr,
		      size_t size)
{
	const int error = real_query_port(context, port, attr, size);

	attr->lid = rules.lid ?: attr->lid;
	if (rules.no_message_limit)
		attr->max_msg_sz = 0;
	return error;
}

static struct ibv_mw *alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	return rules.no_mws ? refuse(EOPNOTSUPP) : real_ops.alloc_mw(pd, type);
}

static int req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
	if (solicited_only && rules.no_solicited_arming)
		return -EOPNOTSUPP;
	return real_ops.req_notify_cq(cq, solicited_only);
}

static int poll_cq(struct ibv_cq *cq, int room, struct ibv_wc *batch)
{
	const int count = real_ops.poll_cq(cq, room, batch);

	for (int i = 0; i < count && rules.garbles_source_qp; i++)
		batch[i].src_qp ^= 0x5a0000;
	return count;
}

static void count_empty(const struct ibv_sge *segments, int count)
{
	for (int i = 0; i < count; i++)
		driver_calls.empty_segments += !segments[i].length;
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	if (rules.no_posts_after_error && has_failed(qp))
		return -EINVAL;
	if (qp->qp_type == IBV_QPT_UD) {
		if (rules.loses_roce_v2_datagrams && wr->wr.ud.ah != roce_v1_ah)
			wr->wr.ud.remote_qpn = NOBODYS_QP;
		return real_ops.post_send(qp, wr, bad_wr);
	}
	driver_calls.requester = qp;
	for (const struct ibv_send_wr *each = wr; each; each = each->next) {
		count_empty(each->sg_list, each->num_sge);
		driver_calls.requests++;
		driver_calls.zero_rkeys += each->opcode == IBV_WR_RDMA_WRITE && !each->wr.rdma.rkey;
		driver_calls.unsignalled_requests += !(each->send_flags & IBV_SEND_SIGNALED);
	}
	return real_ops.post_send(qp, wr, bad_wr);
}

static bool takes_receive(const struct ibv_recv_wr *wr)
{
	count_empty(wr->sg_list, wr->num_sge);
	return wr->num_sge || !rules.no_empty_receives;
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	if (!takes_receive(wr) || (rules.no_posts_after_error && has_failed(qp)))
		return -EINVAL;
	return real_ops.post_recv(qp, wr, bad_wr);
}

static int post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	return takes_receive(wr) ? real_ops.post_srq_recv(srq, wr, bad_wr) : -EINVAL;
}

/* A process uses devices of one driver. */
EXPORTED struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct ibv_context *context = REAL(ibv_open_device)(device);

	if (!context)
		return NULL;
	real_ops = context->ops;
	real_query_port = verbs_get_ctx(context)->query_port;
	verbs_get_ctx(context)->query_port = query_port;
	context->ops.alloc_mw = alloc_mw;
	context->ops.req_notify_cq = req_notify_cq;
	context->ops.poll_cq = poll_cq;
	context->ops.post_send = post_send;
	context->ops.post_recv = post_recv;
	context->ops.post_srq_recv = post_srq_recv;
	return context;
}

EXPORTED int access(const char *name, int type)
{
	return REAL(access)(rules.hardware && strstr(name, "/parent") ? "" : name, type);
}

EXPORTED enum ibv_fork_status ibv_is_fork_initialized(void)
{
	return rules.no_copy_on_fork ? IBV_FORK_DISABLED : REAL(ibv_is_fork_initialized)();
}

EXPORTED int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
	const int error = REAL(ibv_query_device)(context, device_attr);

	device_attr->vendor_id = rules.vendor ?: device_attr->vendor_id;
	device_attr->vendor_part_id = rules.part ?: device_attr->vendor_part_id;
	device_attr->max_qp_wr = rules.claimed_depth ?: MIN(device_attr->max_qp_wr, 4096);
	return error;
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl*): ibv_query_gid_table() calls this */
EXPORTED ssize_t _ibv_query_gid_table(struct ibv_context *context, struct ibv_gid_entry *entries,
				      size_t max_entries, uint32_t flags, size_t entry_size)
{
	const ssize_t count =
		REAL(_ibv_query_gid_table)(context, entries, max_entries, flags, entry_size);

	for (ssize_t i = 0; i < count && rules.roce != ROCE_V2_ONLY; i++) {
		struct ibv_gid_entry *twin = &entries[rules.roce == ROCE_BOTH ? count + i : i];

		*twin = entries[i];
		twin->gid_type = IBV_GID_TYPE_ROCE_V1;
		twin->gid_index += V1_INDEX_OFFSET;
	}
	return rules.roce == ROCE_BOTH ? 2 * count : count;
}

/* Returns whether the path was RoCE v1. */
static bool use_real_gid(struct ibv_ah_attr *path)
{
	const bool v1 = path->grh.sgid_index >= V1_INDEX_OFFSET;

	path->grh.sgid_index %= V1_INDEX_OFFSET;
	return v1;
}

EXPORTED struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	struct ibv_ah_attr path = *attr;
	const bool v1 = use_real_gid(&path);
	struct ibv_ah *ah = REAL(ibv_create_ah)(pd, &path);

	if (v1)
		roce_v1_ah = ah;
	return ah;
}

EXPORTED int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
	if (attr_mask & IBV_QP_AV)
		driver_calls.roce_v1_paths += use_real_gid(&attr->ah_attr);
	driver_calls.qps_failed += attr->qp_state == IBV_QPS_ERR;
	return REAL(ibv_modify_qp)(qp, attr, attr_mask);
}

EXPORTED struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
	const struct ibv_qp_cap *cap = &qp_init_attr->cap;

	if (rules.no_datagrams && qp_init_attr->qp_type == IBV_QPT_UD)
		return refuse(EOPNOTSUPP);
	if (rules.claimed_depth && cap->max_send_wr > (uint32_t)rules.claimed_depth / 4)
		return refuse(ENOMEM);
	if (rules.inline_max && cap->max_inline_data > rules.inline_max)
		return refuse(EINVAL);
	driver_calls.inline_max = cap->max_inline_data;
	return REAL(ibv_create_qp)(pd, qp_init_attr);
}

EXPORTED int ibv_destroy_qp(struct ibv_qp *qp)
{
	const int error = REAL(ibv_destroy_qp)(qp);

	driver_calls.qps_destroyed += !error;
	return error;
}

EXPORTED struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
				      struct ibv_comp_channel *channel, int comp_vector)
{
	struct ibv_cq *cq = REAL(ibv_create_cq)(context, cqe, cq_context, channel, comp_vector);

	driver_calls.cqs += cq != NULL;
	return cq;
}

EXPORTED int ibv_destroy_cq(struct ibv_cq *cq)
{
	const int error = REAL(ibv_destroy_cq)(cq);

	driver_calls.cqs -= !error;
	return error;
}

EXPORTED int ibv_resize_cq(struct ibv_cq *cq, int cqe)
{
	driver_calls.cq_resizes++;
	return rules.no_cq_resize ? EOPNOTSUPP : REAL(ibv_resize_cq)(cq, cqe);
}

EXPORTED int ibv_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *srq_attr, int srq_attr_mask)
{
	if (rules.no_srq_resize && srq_attr_mask & IBV_SRQ_MAX_WR)
		return EINVAL;
	return REAL(ibv_modify_srq)(srq, srq_attr, srq_attr_mask);
}

EXPORTED int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
	driver_event_reads++;
	while (!REAL(ibv_get_async_event)(context, event)) {
		if (!rules.no_last_wqe_event || event->event_type != IBV_EVENT_QP_LAST_WQE_REACHED)
			return 0;
		ibv_ack_async_event(event);
	}
	return -1;
}
