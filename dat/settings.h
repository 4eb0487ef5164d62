/* SPDX-License-Identifier: BSD-2-Clause */
/* The registry's environment variables, and the log that two of them control. */
#ifndef DAT_SETTINGS_H
#define DAT_SETTINGS_H

#include "common/util.h"

/* The bits of DAT_DBG_TYPE. */
enum registry_topic {
	TOPIC_ERRORS = 0x01, /* in the configuration, and failures that end a job */
	TOPIC_NOTES = 0x02,
	TOPIC_CONFIG = 0x04,	/* the files and entries read */
	TOPIC_REGISTRY = 0x08,	/* names added and removed */
	TOPIC_PROVIDERS = 0x10, /* libraries loaded */
	TOPIC_OPENS = 0x20,	/* and why they fail */
};

void registry_log(enum registry_topic topic, const char *format, ...) PRINTF_LIKE(2);

/* As log_failure(), under TOPIC_ERRORS. */
void registry_log_failure(const char *format, ...) PRINTF_LIKE(1);

/* Whether DAPL_IB_PKEY asks for a partition, or is unreadable. */
bool registry_has_partition(void);

/* DAT_OVERRIDE, or NULL. */
const char *registry_override(void);

#endif
