/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The status file: a memfd in which a provider keeps its objects, and which datinfo reads through
 * /proc/PID/fd. It is a header and then slabs. The header says where each field is in its object,
 * so the two need not share a release or a word size. This file is not installed.
 */
#ifndef DAPL_STATUS_FORMAT_H
#define DAPL_STATUS_FORMAT_H

#include <stdint.h>

#define DAPL_STATUS_NAME "dapl-status"
/* It changes unless fields are only added, at the end of the list. */
#define DAPL_STATUS_VERSION 0x64737401U

/* Each is an unsigned number unless its comment says otherwise. A handle is an address. */
enum dapl_status_field {
	DAPL_STATUS_MAGIC, /* 0 once the object is freed */
	DAPL_STATUS_IA,
	DAPL_STATUS_IA_NAME,	 /* text */
	DAPL_STATUS_IA_PROVIDER, /* text */
	DAPL_STATUS_IA_DEVICE,	 /* text */
	DAPL_STATUS_IA_LMRS_CREATED,
	DAPL_STATUS_IA_LMRS_FREED,
	DAPL_STATUS_IA_REGISTERED_BYTES,
	DAPL_STATUS_EVD_FLAGS,
	DAPL_STATUS_EVD_EVENTS,
	DAPL_STATUS_EVD_FIRST_WAITER, /* its own address if there is none */
	DAPL_STATUS_SP_QUALIFIER,
	DAPL_STATUS_SRQ_RECEIVES,
	DAPL_STATUS_EP_STATE,
	DAPL_STATUS_EP_RECEIVE_EVD,
	DAPL_STATUS_EP_REQUEST_EVD,
	DAPL_STATUS_EP_SRQ,
	DAPL_STATUS_EP_RECEIVES,
	DAPL_STATUS_EP_SENDS, /* outstanding, as are the next eight */
	DAPL_STATUS_EP_INVALIDATING_SENDS,
	DAPL_STATUS_EP_DATAGRAMS,
	DAPL_STATUS_EP_WRITES,
	DAPL_STATUS_EP_IMMEDIATE_WRITES,
	DAPL_STATUS_EP_READS,
	DAPL_STATUS_EP_FETCH_ADDS,
	DAPL_STATUS_EP_COMPARE_SWAPS,
	DAPL_STATUS_EP_BINDS,
	DAPL_STATUS_EP_COUNTERS,      /* a uint64_t for each of DAT_EP_COUNTERS */
	DAPL_STATUS_EP_LAST_PROGRESS, /* nanoseconds of CLOCK_MONOTONIC, or 0 */
	DAPL_STATUS_EP_PEER_ADDRESS,  /* a struct sockaddr */
	DAPL_STATUS_EP_PEER_PID,      /* 0 if it is not known */
	DAPL_STATUS_EP_LOCAL_QUALIFIER,
	DAPL_STATUS_EP_REMOTE_QUALIFIER,
	DAPL_STATUS_EP_PROTOCOL, /* text, empty for the provider's only one */
	DAPL_STATUS_FIELDS,
};

struct dapl_status_place {
	uint16_t offset;
	uint16_t size;
};

struct dapl_status_header {
	uint32_t version;
	uint32_t is_full; /* some objects are elsewhere */
	uint64_t address; /* of the file in its process */
	uint32_t first_slab;
	uint32_t end;
	struct dapl_status_place places[DAPL_STATUS_FIELDS];
};

/* Begins a slab, whose objects are of one type. The next slab follows it. */
struct dapl_status_slab {
	uint32_t size;
	uint32_t type; /* DAT_HANDLE_TYPE */
	uint32_t first_object;
	uint32_t stride;
	uint32_t count;
};

#endif
