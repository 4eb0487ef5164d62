/* SPDX-License-Identifier: BSD-2-Clause */
/* The settings that more than one of the verbs providers has. */
#ifndef VERBS_TUNING_H
#define VERBS_TUNING_H

#include <dat2/dat_descriptor.h>
#include <stdint.h>

#define NUMBER_SETTING(variable, text, value, least, most) \
	{ .name = (variable),                              \
	  .help = (text),                                  \
	  .kind = DAT_SETTING_NUMBER,                      \
	  .default_value = (value),                        \
	  .minimum = (least),                              \
	  .maximum = (most) }

/* For a list of settings: one that the old providers had, and why nothing needs it now. */
#define IGNORED_SETTING(variable, text) \
	(&(const DAT_SETTING){ .name = (variable), .help = (text), .kind = DAT_SETTING_IGNORED })

#define GID_INDEX_AUTO 256

enum tuning_switch {
	TUNING_OFF,
	TUNING_ON,
	TUNING_AUTO,
};

/* The membership bit of a partition key. */
#define PKEY_FULL_MEMBER 0x8000

struct tuning {
	uint32_t inline_max;
	uint32_t depth_max;
	enum tuning_switch mws;
	enum tuning_switch ordered_writes;
	uint8_t ack_timer;
	bool ack_timer_set;
	uint8_t ack_retries;
	uint8_t rnr_timer;
	uint8_t rnr_retries;

	/* For paths that are not RDMA-CM's to choose. */
	uint32_t mtu; /* 0: the port's */
	uint32_t gid_index;
	uint16_t pkey;
	uint8_t service_level;
	uint8_t hop_limit;
	uint8_t traffic_class;
	bool global_routing;
};

/* For cma and scm; ucm has a setting of its own. */
extern const DAT_SETTING tuning_keepalive_time;
extern const DAT_SETTING tuning_pkey;
extern const DAT_SETTING *const tuning_device_settings[];
extern const DAT_SETTING *const tuning_path_settings[];

void tuning_read_device(struct tuning *tuning);
DAT_RETURN tuning_read_pkey(struct tuning *tuning);
void tuning_read_path(struct tuning *tuning);

#endif
