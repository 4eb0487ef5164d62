/* SPDX-License-Identifier: BSD-2-Clause */
/* The table of device quirks. No other file asks which driver it is running on. */
#include "providers/verbs/quirks.h"

#include "common/util.h"

#include <stdio.h>
#include <unistd.h>

#define VENDOR_QEDR 0x1077
#define VENDOR_HFI1_QIB 0x1175
#define VENDOR_BNXT_RE 0x14e4
#define VENDOR_SIW 0x626d74
#define PART_HFI1_DISCRETE 0x24f0
#define PART_HFI1_INTEGRATED 0x24f1

/* A device can be renamed, but only rdma_rxe names its network interface in this file. */
static bool is_soft_roce(const struct ibv_context *context)
{
	char path[IBV_SYSFS_PATH_MAX + 8];

	snprintf(path, sizeof(path), "%s/parent", context->device->ibdev_path);
	return !access(path, F_OK);
}

static const struct verbs_quirks soft_roce = {
	.emulated = true,
	.doorbell_is_write = true,
	.unordered = true,
	.ignores_mw_bounds = true,
	/* It passes on the kernel's IB_WC_WITH_INVALIDATE, which has this value. */
	.with_inv_flags = IBV_WC_IP_CSUM_OK,
	.keeps_completions = true,
	.no_last_wqe_event = true,
	.retry_7_is_infinite = true,
	/* 1.07 s, the shortest that outlasts the longest RNR timer, 655 ms. */
	.ack_timer = 18,
	.rnr_spends_ack_retries = true,
	.stalls_without_route = true,
};

/* The first row that matches counts. */
static const struct {
	uint32_t vendor;
	uint32_t part; /* 0 for any */
	struct verbs_quirks quirks;
} devices[] = {
	{
		VENDOR_SIW,
		0,
		{
			.emulated = true,
			.doorbell_is_write = true,
			.unordered = true,
			.raises_sigpipe = true,
			.overtakes_reads = true,
			.read_needs_segment = true,
			.ignores_iova = true,
			.no_solicited_events = true,
			/* 1 MiB, and the offset is 0x90000. */
			.placeholder_cqes = 32768,
		},
	},
	{ VENDOR_BNXT_RE, 0, { .unsafe_cq_resize = true, .flush_hides_progress = true } },
	{ VENDOR_QEDR, 0, { .no_last_wqe_event = true } },
	/* hfi1 stores a write's bytes in order. Its predecessor qib uses memcpy. */
	{ VENDOR_HFI1_QIB, PART_HFI1_DISCRETE, { .doorbell_is_write = true } },
	{ VENDOR_HFI1_QIB, PART_HFI1_INTEGRATED, { .doorbell_is_write = true } },
	{ VENDOR_HFI1_QIB, 0, { .doorbell_is_write = true, .unordered = true } },
};

static struct verbs_quirks look_up(const struct ibv_context *context,
				   const struct ibv_device_attr *attr)
{
	for (size_t i = 0; i < ARRAY_SIZE(devices); i++)
		if (devices[i].vendor == attr->vendor_id &&
		    (!devices[i].part || devices[i].part == attr->vendor_part_id))
			return devices[i].quirks;
	return is_soft_roce(context) ? soft_roce : (struct verbs_quirks){};
}

/* iWARP has no last-WQE event, and its drivers flush a QP once, as it enters the error state. */
struct verbs_quirks verbs_quirks_of(const struct ibv_context *context,
				    const struct ibv_device_attr *attr)
{
	struct verbs_quirks quirks = look_up(context, attr);

	if (context->device->transport_type == IBV_TRANSPORT_IWARP) {
		quirks.no_last_wqe_event = true;
		quirks.flush_hides_progress = true;
	}
	return quirks;
}
