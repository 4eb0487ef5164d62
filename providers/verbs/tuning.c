/* SPDX-License-Identifier: BSD-2-Clause */
/* The settings that more than one of the verbs providers has. */
#include "providers/verbs/tuning.h"

#include "common/settings.h"
#include "providers/verbs/verbs.h"

#include <stddef.h>

static const DAT_SETTING_WORD switch_words[] = {
	{ "off", TUNING_OFF },
	{ "on", TUNING_ON },
	{ "auto", TUNING_AUTO },
	{ NULL, 0 },
};

static const DAT_SETTING max_inline = NUMBER_SETTING(
	"DAPL_MAX_INLINE", "Largest send or RDMA write that is copied into its request, in bytes",
	200, 0, 4096);
static const DAT_SETTING wr_max = NUMBER_SETTING(
	"DAPL_WR_MAX", "Largest queue depth of an endpoint; 0 is the device's", 0, 0, INT32_MAX);
static const DAT_SETTING memory_windows = {
	.name = "DAPL_MEMORY_WINDOWS",
	.help = "Bind a PZ's RMRs to memory windows, not by registering again; auto: on hardware",
	.kind = DAT_SETTING_NUMBER,
	.default_value = TUNING_AUTO,
	.maximum = TUNING_AUTO,
	.words = switch_words,
};
static const DAT_SETTING ordered_writes = {
	.name = "DAPL_ORDERED_WRITES",
	.help = "Order a write's last word, and fences, in the provider; auto: on rxe, siw, qib",
	.kind = DAT_SETTING_NUMBER,
	.default_value = TUNING_AUTO,
	.maximum = TUNING_AUTO,
	.words = switch_words,
};
static const DAT_SETTING ack_timer = NUMBER_SETTING(
	"DAPL_ACK_TIMER",
	"Wait for an acknowledgement, as n in 4.096 us x 2^n; unset on Soft-RoCE: 18", 20, 0, 31);
static const DAT_SETTING ack_retry =
	NUMBER_SETTING("DAPL_ACK_RETRY", "Retries of a packet that is not acknowledged", 7, 0, 7);
static const DAT_SETTING rnr_timer = NUMBER_SETTING(
	"DAPL_RNR_TIMER", "Pause asked of a sender when no receive is posted; 12 is 0.64 ms", 12, 0,
	31);
static const DAT_SETTING rnr_retry = NUMBER_SETTING(
	"DAPL_RNR_RETRY", "Retries of a send that finds no receive; 7 is for ever", 7, 0, 7);

const DAT_SETTING tuning_keepalive_time = NUMBER_SETTING(
	"DAPL_KEEPALIVE_TIME", "Between keepalives on an idle connection, in ms; 0 is never", 20000,
	0, 3600000);

const DAT_SETTING *const tuning_device_settings[] = {
	&max_inline, &wr_max, &memory_windows, &ordered_writes, &ack_timer, &ack_retry, &rnr_timer,
	&rnr_retry,  NULL,
};

void tuning_read_device(struct tuning *tuning)
{
	tuning->inline_max = setting_number(&max_inline);
	tuning->depth_max = setting_number(&wr_max);
	tuning->mws = setting_number(&memory_windows);
	tuning->ordered_writes = setting_number(&ordered_writes);
	tuning->ack_timer = (uint8_t)setting_number(&ack_timer);
	tuning->ack_timer_set = setting_text(&ack_timer) != NULL;
	tuning->ack_retries = (uint8_t)setting_number(&ack_retry);
	tuning->rnr_timer = (uint8_t)setting_number(&rnr_timer);
	tuning->rnr_retries = (uint8_t)setting_number(&rnr_retry);
}

static const DAT_SETTING ib_mtu =
	NUMBER_SETTING("DAPL_IB_MTU", "Largest path MTU, in bytes; 0 is the port's", 0, 0, 65536);
static const DAT_SETTING gid_index = {
	.name = "DAPL_GID_INDEX",
	.help = "The entry of the port's GID table to use; auto: by RoCE version and address",
	.kind = DAT_SETTING_NUMBER,
	.default_value = GID_INDEX_AUTO,
	.maximum = UINT8_MAX,
	.words = (const DAT_SETTING_WORD[]){ { "auto", GID_INDEX_AUTO }, { NULL, 0 } },
};
const DAT_SETTING tuning_pkey = NUMBER_SETTING(
	"DAPL_IB_PKEY", "Partition key; 0 is the first of the port's", 0, 0, UINT16_MAX);
static const DAT_SETTING ib_sl = NUMBER_SETTING("DAPL_IB_SL", "Service level", 0, 0, 15);
static const DAT_SETTING global_routing = NUMBER_SETTING(
	"DAPL_GLOBAL_ROUTING", "1 adds a routing header even where the port needs none", 0, 0, 1);
static const DAT_SETTING hop_limit =
	NUMBER_SETTING("DAPL_HOP_LIMIT", "Hop limit of the routing header", 255, 0, UINT8_MAX);
static const DAT_SETTING tclass =
	NUMBER_SETTING("DAPL_TCLASS", "Traffic class of the routing header", 0, 0, UINT8_MAX);

const DAT_SETTING *const tuning_path_settings[] = {
	&ib_mtu, &gid_index, &tuning_pkey, &ib_sl, &global_routing, &hop_limit, &tclass, NULL,
};

/* The default partition is no substitute for a key that cannot be read. */
DAT_RETURN tuning_read_pkey(struct tuning *tuning)
{
	const char *text = setting_text(&tuning_pkey);
	uint32_t pkey = 0;

	if (text && !setting_parse(&tuning_pkey, text, &pkey))
		return dapl_open_failed(VERBS_BAD_SETTING,
					"DAPL_IB_PKEY is \"%s\"; write a 16-bit key, as in 0x8002",
					text);
	tuning->pkey = (uint16_t)pkey;
	return DAT_SUCCESS;
}

void tuning_read_path(struct tuning *tuning)
{
	tuning->mtu = setting_number(&ib_mtu);
	tuning->gid_index = setting_number(&gid_index);
	tuning->service_level = (uint8_t)setting_number(&ib_sl);
	tuning->global_routing = setting_number(&global_routing);
	tuning->hop_limit = (uint8_t)setting_number(&hop_limit);
	tuning->traffic_class = (uint8_t)setting_number(&tclass);
}
