/* SPDX-License-Identifier: BSD-2-Clause */
/* The table of device quirks. No other file asks which driver it is running on. */
#include "providers/verbs/quirks.h"

#include "common/util.h"

#include <stdio.h>
#include <unistd.h>

/* A device can be renamed, but only rdma_rxe names its network interface in this file. */
static bool is_soft_roce(const struct ibv_context *context)
{
	char path[IBV_SYSFS_PATH_MAX + 8];

	snprintf(path, sizeof(path), "%s/parent", context->device->ibdev_path);
	return !access(path, F_OK);
}

static const struct {
	bool (*matches)(const struct ibv_context *context);
	struct verbs_quirks quirks;
} devices[] = {
	{
		is_soft_roce,
		{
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
		},
	},
};

const struct verbs_quirks *verbs_quirks_of(const struct ibv_context *context)
{
	static const struct verbs_quirks none;

	for (size_t i = 0; i < ARRAY_SIZE(devices); i++)
		if (devices[i].matches(context))
			return &devices[i].quirks;
	return &none;
}
