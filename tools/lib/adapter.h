/* SPDX-License-Identifier: BSD-2-Clause */
/* The process's one open adapter, its registered memory, and what its calls cost. */
#ifndef TOOLS_LIB_ADAPTER_H
#define TOOLS_LIB_ADAPTER_H

#include "tool.h"

struct adapter {
	char name[DAT_NAME_MAX_LENGTH];
	char library[DAT_NAME_MAX_LENGTH]; /* the provider's file name, without its folder */
	DAT_IA_HANDLE ia;
	DAT_EVD_HANDLE async_evd;
	DAT_PZ_HANDLE pz;
	DAT_IA_ATTR limits;
	DAT_PROVIDER_ATTR provider;
};

extern struct adapter adapter;

/* The adapter of the settings, else `preferred` (which may be NULL), else the first that opens. */
void adapter_open(const char *preferred);
void adapter_close(void);

/* Why the last open failed, with the registry's reason if it gives one. */
const char *open_failure(DAT_RETURN status);

/* A provider-specific attribute, or "". */
const char *adapter_attribute(const char *name);
bool adapter_has(const char *attribute);
void adapter_require(const char *attribute);

/* The deepest queue of transfers that the adapter allows, or `wanted` if that is less. */
uint32_t adapter_depth(uint32_t wanted);

struct buffer {
	uint8_t *data;
	uint32_t size;
	DAT_LMR_HANDLE lmr;
	DAT_LMR_CONTEXT local_key;
	DAT_RMR_CONTEXT remote_key;
};

void buffer_create(struct buffer *buffer, uint64_t size);
void buffer_free(struct buffer *buffer);

/* Registers data and size, which the caller has set, in any zone. */
DAT_RETURN buffer_register(struct buffer *buffer, DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz);

/* Describes `size` bytes from `offset` as `count` equal segments. */
void buffer_split(const struct buffer *buffer, uint32_t offset, uint32_t size, uint32_t count,
		  DAT_LMR_TRIPLET *segments);
DAT_RMR_TRIPLET buffer_remote(const struct buffer *buffer);

enum cost {
	COST_OPEN,
	COST_CLOSE,
	COST_PZ_CREATE,
	COST_PZ_FREE,
	COST_LMR_CREATE,
	COST_LMR_FREE,
	COST_EVD_CREATE,
	COST_EVD_FREE,
	COST_CNO_CREATE,
	COST_CNO_FREE,
	COST_EP_CREATE,
	COST_EP_FREE,
	COST_KINDS
};

void cost_add(enum cost cost, uint64_t start_ns);

#define MUST_TIMED(cost, call)                  \
	do {                                    \
		uint64_t call_start = now_ns(); \
		must_succeed(call, #call);      \
		cost_add(cost, call_start);     \
	} while (0)

/* A line for each kind of call, the mean for those on endpoints. Returns the total in seconds. */
double costs_report(const char *prefix);

#endif
