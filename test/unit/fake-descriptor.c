/* SPDX-License-Identifier: BSD-2-Clause */
/* The part of the fake provider that one from dapl 2.1 would lack. */
#include "common/util.h"
#include "test/unit/fake.h"

#include <dat2/dat_descriptor.h>
#include <stdlib.h>

static void discover(DAT_DISCOVERY *discovery, DAT_OFFER_FUNC offer)
{
	static const DAT_ADAPTER_OFFER offers[] = {
		{ "found-third", "mlx5_1 2", 9000 },
		{ "found-first", "mlx5_0 1", 100 },
		{ "found-second", "mlx5_1 1", 200 },
	};

	/* The ia_params of a host's one port, or "" if that is down. */
	const char *port = getenv("FAKE_PORT");

	if (port && *port)
		offer(discovery, &(DAT_ADAPTER_OFFER){ "ofa-v2-port", port, 100 });
	for (size_t i = 0; !port && i < ARRAY_SIZE(offers); i++)
		offer(discovery, &offers[i]);
}

static const DAT_SETTING *setting(DAT_COUNT index)
{
	static const DAT_SETTING settings[] = {
		{ "DAPL_FAKE_RETRIES", "How often to try.", DAT_SETTING_NUMBER, 3, 0, 7, NULL },
		{ .name = "DAPL_FAKE_DEVICE", .help = "Which to use.", .kind = DAT_SETTING_TEXT },
		{ .name = "DAPL_FAKE_OLD", .help = "Obsolete.", .kind = DAT_SETTING_IGNORED },
	};

	return (size_t)index < ARRAY_SIZE(settings) ? &settings[index] : NULL;
}

const DAT_PROVIDER_DESCRIPTOR *dat_provider_describe(void)
{
	static const DAT_PROVIDER_DESCRIPTOR descriptor = {
		.version = DAT_PROVIDER_DESCRIPTOR_VERSION,
		.discover = discover,
		.open_failure = fake_open_failure,
		.setting = setting,
	};

	return &descriptor;
}
