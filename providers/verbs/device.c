/* SPDX-License-Identifier: BSD-2-Clause */
/* Opens and closes a port, describes it to the core, and gathers the data path's operations. */
#include "common/pages.h"
#include "providers/verbs/verbs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>

/* With less than this, an adapter's own queues leave nothing for the consumer's buffers. */
#define LOCKED_MEMORY_MIN ((size_t)256 * 1024)

/* No program's memory lies this low, so a null pointer is left for the device to refuse. */
#define LOWEST_ADDRESS 4096

/* mana reports no limit in Linux 6.12, and has this one. */
#define UNREPORTED_MESSAGE_MAX (UINT32_C(16) << 20)

DAT_RETURN verbs_open_error(const char *step, int error)
{
	struct rlimit limit;

	if (error == ENOMEM && !getrlimit(RLIMIT_MEMLOCK, &limit) &&
	    limit.rlim_cur != RLIM_INFINITY)
		return dapl_open_failed(DAPL_NO_MEMORY,
					"the memlock limit of %llu KiB is too low to %s; raise it "
					"with ulimit -l, limits.conf or LimitMEMLOCK",
					(unsigned long long)limit.rlim_cur / 1024, step);
	return dapl_open_failed(error == ENOMEM ? DAPL_NO_MEMORY : VERBS_NO_RDMA, "cannot %s: %s",
				step, strerror(error));
}

int verbs_watch(const struct verbs_device *device, struct dapl_watch *watch,
		enum dapl_poll_set poll_set, int fd)
{
	if (fcntl(fd, F_SETFL, O_NONBLOCK))
		return errno;
	return dapl_watch_start(device->base.loop, watch, poll_set, fd, EPOLLIN);
}

/* A low limit does not bind a privileged process, so only a trial can tell. */
static int try_locking_memory(struct ibv_context *context)
{
	struct rlimit limit;
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	void *memory;
	int error;

	if (getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur >= LOCKED_MEMORY_MIN)
		return 0;
	pd = ibv_alloc_pd(context);
	memory = pages_alloc(LOCKED_MEMORY_MIN);
	mr = pd && memory ? ibv_reg_mr(pd, memory, LOCKED_MEMORY_MIN, (int)IBV_ACCESS_LOCAL_WRITE) :
			    NULL;
	error = mr ? ibv_dereg_mr(mr) : ENOMEM;
	free(memory);
	if (pd)
		ibv_dealloc_pd(pd);
	return error;
}

static bool switched_on(enum tuning_switch value, bool automatic)
{
	return value == TUNING_AUTO ? automatic : value == TUNING_ON;
}

static void learn_features(struct verbs_device *device)
{
	unsigned int flags = device->limits.device_cap_flags;

	device->iwarp = device->context->device->transport_type == IBV_TRANSPORT_IWARP;
	device->ethernet = device->port_attr.link_layer == IBV_LINK_LAYER_ETHERNET;
	device->quirks = verbs_quirks_of(device->context, &device->limits);
	device->ordered_writes =
		switched_on(device->tuning.ordered_writes, device->quirks.unordered);
	device->mws = flags & IBV_DEVICE_MEM_WINDOW &&
		      switched_on(device->tuning.mws, !device->quirks.ignores_mw_bounds);
	device->ep_mws = flags & (IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_MEM_WINDOW_TYPE_2B);
	verbs_probe(device);

	if (device->quirks.ack_timer && !device->tuning.ack_timer_set) {
		device->tuning.ack_timer = device->quirks.ack_timer;
		device->tuning.ack_timer_set = true;
	}

	device->mtu = device->port_attr.active_mtu;
	while (device->tuning.mtu && device->mtu > IBV_MTU_256 &&
	       verbs_mtu_bytes(device->mtu) > device->tuning.mtu)
		device->mtu--;
	verbs_read_gids(device);
}

static DAT_COUNT depth_limit(const struct verbs_device *device)
{
	int depth = device->limits.max_qp_wr - VERBS_EMPTY_WRITE_SLOTS - VERBS_REBIND_SLOTS;

	if (device->ordered_writes)
		depth /= 2;
	return device->tuning.depth_max ? MIN(depth, (int)device->tuning.depth_max) : depth;
}

static void report_limits(const struct verbs_device *device, struct dapl_device_info *info)
{
	const struct ibv_device_attr *limits = &device->limits;
	DAT_IA_ATTR *attr = &info->attr;
	int segments = MIN(limits->max_sge, UINT8_MAX);
	char *minor;

	snprintf(attr->adapter_name, sizeof(attr->adapter_name), "%s",
		 ibv_get_device_name(device->context->device));
	attr->hardware_version_major = limits->hw_ver;
	attr->firmware_version_major = (DAT_UINT32)strtoul(limits->fw_ver, &minor, 10);
	if (*minor == '.')
		attr->firmware_version_minor = (DAT_UINT32)strtoul(minor + 1, NULL, 10);

	attr->max_eps = limits->max_qp;
	attr->max_dto_per_ep = depth_limit(device);
	attr->max_iov_segments_per_dto = segments;
	attr->max_iov_segments_per_rdma_write = segments;
	attr->max_iov_segments_per_rdma_read =
		device->iwarp ? 1 :
				MIN(segments, limits->max_sge_rd ? limits->max_sge_rd : segments);
	attr->max_message_size = device->port_attr.max_msg_sz ?: UNREPORTED_MESSAGE_MAX;
	attr->max_rdma_size = attr->max_message_size;

	attr->max_rdma_read_per_ep_in = MIN(limits->max_qp_rd_atom, UINT8_MAX - 1);
	attr->max_rdma_read_per_ep_out = MIN(limits->max_qp_init_rd_atom, UINT8_MAX - 1);
	attr->max_rdma_read_in = MAX(limits->max_res_rd_atom, attr->max_rdma_read_per_ep_in);
	attr->max_rdma_read_out = attr->max_rdma_read_in;
	attr->max_rdma_read_per_ep_in_guaranteed = DAT_TRUE;
	attr->max_rdma_read_per_ep_out_guaranteed = DAT_TRUE;

	attr->max_evds = limits->max_cq;
	attr->max_evd_qlen = limits->max_cqe;
	attr->max_pzs = limits->max_pd;
	attr->max_lmrs = limits->max_mr;
	attr->max_rmrs = device->mws ? limits->max_mw : limits->max_mr;
	attr->max_lmr_block_size = (DAT_SEG_LENGTH)MIN(limits->max_mr_size, UINT32_MAX);
	attr->max_lmr_virtual_address = UINTPTR_MAX;
	attr->max_rmr_target_address = UINTPTR_MAX;
	attr->zb_supported = !device->quirks.ignores_iova;

	attr->max_srqs = limits->max_srq;
	attr->max_ep_per_srq = limits->max_srq ? limits->max_qp : 0;
	attr->max_recv_per_srq = limits->max_srq_wr;

	info->atomics = !device->iwarp && limits->atomic_cap != IBV_ATOMIC_NONE;
	info->immediate_data = !device->iwarp;
	info->pz_mws = device->mws;
	info->ep_mws = device->ep_mws;
	info->lists_lkeys = device->ordered_writes;
	info->read_needs_remote_write = device->iwarp;
	info->reviews_refused_posts = true;
	info->fork_unsafe = ibv_is_fork_initialized() == IBV_FORK_DISABLED;
}

/* Writes @size bytes as groups of four digits. */
static const char *hex_groups(char *text, const void *bytes, size_t size)
{
	const uint8_t *byte = bytes;

	for (size_t i = 0; i < size; i += 2)
		snprintf(text + i / 2 * 5, 6, "%02x%02x%s", byte[i], byte[i + 1],
			 i + 2 < size ? ":" : "");
	return text;
}

static void describe(const struct verbs_device *device)
{
	const struct verbs_gid *best = verbs_best_gid(device);
	union ibv_gid gid = best ? best->gid : (union ibv_gid){ 0 };
	struct dapl_adapter *adapter = device->base.adapter;
	uint64_t guid = device->limits.node_guid;
	char text[sizeof(gid) / 2 * 5 + 1];

	dapl_describe(adapter, "DAT_IB_NODE_GUID", "%s", hex_groups(text, &guid, sizeof(guid)));
	dapl_describe(adapter, "DAT_IB_GID", "%s", hex_groups(text, &gid, sizeof(gid)));
	dapl_describe(adapter, "DAT_IB_TRANSPORT_MTU", "%u", verbs_mtu_bytes(device->mtu));
	dapl_describe(adapter, "DAT_IB_PORT_STATUS", "ACTIVE");
	dapl_describe(adapter, "DAT_IB_PORT_NUMBER", "%u", device->port);
}

static void events_ready(struct dapl_watch *watch, uint32_t)
{
	verbs_serve_events(container_of(watch, struct verbs_device, event_watch));
}

static int start_watching(struct verbs_device *device)
{
	int error;

	device->comp_channel = ibv_create_comp_channel(device->context);
	if (!device->comp_channel)
		return errno;
	device->comp_channel_watch.ready = verbs_serve_comp_channel;
	error = verbs_watch(device, &device->comp_channel_watch, DAPL_POLL_SET_DATA,
			    device->comp_channel->fd);
	if (error)
		return error;
	device->event_watch.ready = events_ready;
	return verbs_watch(device, &device->event_watch, DAPL_POLL_SET_CONTROL,
			   device->context->async_fd);
}

DAT_RETURN verbs_device_open(struct verbs_device *device, const char *name, uint8_t port,
			     struct dapl_device_info *info)
{
	DAT_RETURN status = verbs_port_open(device, name, port);
	int error;

	if (status != DAT_SUCCESS)
		return status;
	error = try_locking_memory(device->context);
	if (error)
		return verbs_open_error("register memory", error);

	device->command_fd = device->context->cmd_fd;
	atomic_init(&device->inline_floor, LOWEST_ADDRESS);
	list_init(&device->qps);
	tuning_read_device(&device->tuning);
	learn_features(device);
	if (device->quirks.placeholder_cqes) {
		device->placeholder_cq = ibv_create_cq(
			device->context, device->quirks.placeholder_cqes, NULL, NULL, 0);
		if (!device->placeholder_cq)
			return verbs_open_error("create a completion queue", errno);
	}
	error = start_watching(device);
	if (error)
		return verbs_open_error("watch the device's events", error);

	report_limits(device, info);
	describe(device);
	return DAT_SUCCESS;
}

void verbs_device_close(struct verbs_device *device)
{
	dapl_timer_stop(device->base.loop, &device->keepalives.timer);
	dapl_watch_stop(&device->event_watch);
	dapl_watch_stop(&device->comp_channel_watch);
	if (device->placeholder_cq)
		ibv_destroy_cq(device->placeholder_cq);
	if (device->comp_channel)
		ibv_destroy_comp_channel(device->comp_channel);
	if (device->context)
		ibv_close_device(device->context);
}

/* The device moves data by itself, so a worker has no state. */
static void worker_init(struct dapl_worker *)
{
}

static void worker_merge(struct dapl_worker *, struct dapl_worker *)
{
}

static void worker_arm(struct dapl_worker *, bool)
{
}

static bool worker_sweep(struct dapl_worker *)
{
	return false;
}

void dapl_worker_poll(struct dapl_worker *)
{
}

const struct dapl_data_ops dapl_data_ops = {
	.pd_create = verbs_pd_create,
	.pd_destroy = verbs_pd_destroy,
	.mr_create = verbs_mr_create,
	.mr_destroy = verbs_mr_destroy,
	.mw_create = verbs_mw_create,
	.mw_destroy = verbs_mw_destroy,
	.cq_create = verbs_cq_create,
	.cq_destroy = verbs_cq_destroy,
	.cq_arm = verbs_cq_arm,
	.worker_init = worker_init,
	.worker_merge = worker_merge,
	.worker_arm = worker_arm,
	.worker_sweep = worker_sweep,
	.srq_create = verbs_srq_create,
	.srq_destroy = verbs_srq_destroy,
	.srq_post_recv = verbs_srq_post_recv,
	.srq_resize = verbs_srq_resize,
	.srq_arm_limit = verbs_srq_arm_limit,
	.qp_create = verbs_qp_create,
	.qp_destroy = verbs_qp_destroy,
	.qp_drain = verbs_qp_drain,
	.post_refused = verbs_post_refused,
	.atfork_child = verbs_device_atfork_child,
	.read_counters = verbs_read_counters,
};
