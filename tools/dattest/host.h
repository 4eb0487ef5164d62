/* SPDX-License-Identifier: BSD-2-Clause */
/* What a bug report needs to know of a host and its adapter. */
#ifndef DATTEST_HOST_H
#define DATTEST_HOST_H

#include "tools/lib/tool.h"

#define MAX_FACTS 160U

enum section : uint8_t {
	SECTION_SYSTEM,
	SECTION_DEVICE,
	SECTION_ATTRIBUTES,
	SECTION_LIBRARIES,
	SECTION_ENVIRONMENT,
	SECTION_COUNT
};

struct fact {
	enum section section;
	char key[63];
	char value[DAT_NAME_MAX_LENGTH];
};

/* It is sent to the other host as it is. */
struct host {
	uint32_t count;
	struct fact facts[MAX_FACTS];
};

/*
 * Chooses the adapter as adapter_open() does, in a child, since the supervisor forks the workers
 * and so must not call DAT. Ends the program if none opens.
 */
const struct host *host_survey(const char *preferred_adapter);

/* The fact's value, or "". */
const char *host_fact(const struct host *host, enum section section, const char *key);

#endif
