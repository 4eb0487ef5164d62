/* SPDX-License-Identifier: BSD-2-Clause */
/* The process's one open adapter, its registered memory, and what its calls cost. */
#include "adapter.h"

#include <dat2/dat_registry.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "report.h"
#include "watch.h"

/* Each endpoint of an SRQ leaves an event there when it disconnects. */
#define ASYNC_QUEUE_LENGTH 256

struct adapter adapter;

static struct {
	const char *label;
	uint64_t calls, ns;
} costs[COST_KINDS] = {
	[COST_OPEN] = { .label = "open" },
	[COST_CLOSE] = { .label = "close" },
	[COST_PZ_CREATE] = { .label = "PZ create" },
	[COST_PZ_FREE] = { .label = "PZ free" },
	[COST_LMR_CREATE] = { .label = "LMR create" },
	[COST_LMR_FREE] = { .label = "LMR free" },
	[COST_EVD_CREATE] = { .label = "EVD create" },
	[COST_EVD_FREE] = { .label = "EVD free" },
	[COST_CNO_CREATE] = { .label = "CNO create" },
	[COST_CNO_FREE] = { .label = "CNO free" },
	[COST_EP_CREATE] = { .label = "EP create" },
	[COST_EP_FREE] = { .label = "EP free" },
};

void cost_add(enum cost cost, uint64_t start_ns)
{
	costs[cost].ns += now_ns() - start_ns;
	costs[cost].calls++;
	watch_pet();
}

double costs_report(const char *prefix)
{
	double total = 0;

	for (size_t i = 0; i < COST_KINDS; i++) {
		const char *label = costs[i].label;
		double seconds = (double)costs[i].ns / 1e9;
		bool is_mean = i >= COST_EP_CREATE && costs[i].calls > 1;

		total += seconds;
		say("%s%s: %*.2f usec%s", prefix, label, 20 - (int)strlen(label),
		    seconds * 1e6 / (is_mean ? (double)costs[i].calls : 1), is_mean ? " avg" : "");
		report(&(struct result){
			.test = label, .count = costs[i].calls, .seconds = seconds });
	}
	return total;
}

/* Looked up at run time, so that the tools also start on the libdat2 of dapl 2.1. */
const char *open_failure(DAT_RETURN status)
{
	static char text[1024];
	const char *(*reason)(void) = dlsym(RTLD_DEFAULT, "dat_ia_open_failure");

	if (!reason || !*reason())
		return status_text(status);
	snprintf(text, sizeof(text), "%s (%s)", reason(), status_text(status));
	return text;
}

static DAT_RETURN try_open(const char *name)
{
	uint64_t start = now_ns();
	DAT_RETURN status;

	adapter.async_evd = DAT_HANDLE_NULL;
	status = dat_ia_open((DAT_NAME_PTR)name, ASYNC_QUEUE_LENGTH, &adapter.async_evd,
			     &adapter.ia);
	if (status == DAT_SUCCESS) {
		cost_add(COST_OPEN, start);
		snprintf(adapter.name, sizeof(adapter.name), "%s", name);
	}
	return status;
}

static void open_first(void)
{
	char reasons[1536] = "";
	DAT_PROVIDER_INFO *entries, **list;
	DAT_COUNT count = 0;

	dat_registry_list_providers(0, &count, NULL);
	if (count <= 0)
		fail("the registry lists no adapter; check dat.conf and DAT_OVERRIDE");
	entries = allocate((size_t)count, sizeof(*entries));
	list = allocate((size_t)count, sizeof(DAT_PROVIDER_INFO *));
	for (DAT_COUNT i = 0; i < count; i++)
		list[i] = &entries[i];
	MUST(dat_registry_list_providers(count, &count, list));

	for (DAT_COUNT i = 0; i < count && !*adapter.name; i++) {
		DAT_RETURN status = try_open(entries[i].ia_name);
		size_t used = strlen(reasons);

		if (status != DAT_SUCCESS)
			snprintf(reasons + used, sizeof(reasons) - used, "; %s: %s",
				 entries[i].ia_name, open_failure(status));
		watch_pet();
	}
	if (!*adapter.name)
		fail("none of the %d adapters opens%s", count, reasons);
	free(list);
	free(entries);
}

/* Some providers spend a descriptor or more on each connection. */
static void allow_many_files(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

static void note_provider(void)
{
	Dl_info provider;

	if (!dladdr((void *)DAT_HANDLE_TO_PROVIDER(adapter.pz)->ia_close_func, &provider))
		return;
	snprintf(adapter.library, sizeof(adapter.library), "%s", basename(provider.dli_fname));
	/* At the last close, dapl 2.1's libdat2 unmaps a provider whose thread may still run. */
	dlopen(provider.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

/* scm and ofi take connections over TCP, by default on an address that other hosts can reach. */
static void listen_on_loopback_only(void)
{
	DAT_COUNT count;

	/* Discovery reads these too, and must choose the adapter that it would for any program. */
	if (!settings.adapter)
		dat_registry_list_providers(0, &count, NULL);
	if (setenv("DAPL_SCM_NETDEV", "lo", true) || setenv("DAPL_OFI_NETDEV", "lo", true))
		fail("setenv: %s", strerror(errno));
}

void adapter_open(const char *preferred)
{
	allow_many_files();
	/* Once asked for a reason, the registry leaves the reporting of failed opens to us. */
	open_failure(DAT_SUCCESS);
	if (settings.loopback)
		listen_on_loopback_only();
	if (settings.adapter) {
		DAT_RETURN status = try_open(settings.adapter);

		if (status != DAT_SUCCESS)
			fail("cannot open %s: %s", settings.adapter, open_failure(status));
	} else if (!preferred || try_open(preferred) != DAT_SUCCESS) {
		open_first();
	}
	MUST(dat_ia_query(adapter.ia, &adapter.async_evd, DAT_IA_FIELD_ALL, &adapter.limits,
			  DAT_PROVIDER_FIELD_ALL, &adapter.provider));
	MUST_TIMED(COST_PZ_CREATE, dat_pz_create(adapter.ia, &adapter.pz));
	note_provider();
	say("Opened %s, device %s", adapter.name, adapter.limits.adapter_name);
}

void adapter_close(void)
{
	DAT_EVENT event;

	while (dat_evd_dequeue(adapter.async_evd, &event) == DAT_SUCCESS)
		if (event.event_number != DAT_ASYNC_ERROR_EP_BROKEN)
			fail("the adapter raised asynchronous error %#x", event.event_number);
	MUST_TIMED(COST_PZ_FREE, dat_pz_free(adapter.pz));
	/* Not graceful: the scm of dapl 2.1 keeps datagram requests that nothing can free. */
	MUST_TIMED(COST_CLOSE, dat_ia_close(adapter.ia, DAT_CLOSE_ABRUPT_FLAG));
}

const char *adapter_attribute(const char *name)
{
	for (DAT_COUNT i = 0; i < adapter.provider.num_provider_specific_attr; i++)
		if (!strcmp(adapter.provider.provider_specific_attr[i].name, name))
			return adapter.provider.provider_specific_attr[i].value;
	return "";
}

bool adapter_has(const char *attribute)
{
	return !strcmp(adapter_attribute(attribute), "TRUE");
}

void adapter_require(const char *attribute)
{
	if (!adapter_has(attribute))
		fail("this test needs %s, which %s does not have", attribute, adapter.name);
}

uint32_t adapter_depth(uint32_t wanted)
{
	DAT_COUNT most = MIN(adapter.limits.max_dto_per_ep, adapter.limits.max_evd_qlen);

	return MIN(wanted, (uint32_t)most);
}

DAT_RETURN buffer_register(struct buffer *buffer, DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz)
{
	DAT_REGION_DESCRIPTION region = { .for_va = buffer->data };
	DAT_MEM_PRIV_FLAGS rights = DAT_MEM_PRIV_ALL_FLAG;

	if (adapter_has(DAT_IB_ATTR_FETCH_AND_ADD) || adapter_has(DAT_IB_ATTR_CMP_AND_SWAP))
		rights |= (DAT_MEM_PRIV_FLAGS)DAT_IB_MEM_PRIV_REMOTE_ATOMIC;
	return dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, region, buffer->size, pz, rights,
			      DAT_VA_TYPE_VA, &buffer->lmr, &buffer->local_key, &buffer->remote_key,
			      NULL, NULL);
}

void buffer_create(struct buffer *buffer, uint64_t size)
{
	DAT_RETURN status;
	uint64_t start;
	void *memory;

	if (size > MAX_BYTES)
		fail("this test needs a buffer of %" PRIu64 " bytes; the limit is %u", size,
		     MAX_BYTES);
	buffer->size = (uint32_t)size;
	if (posix_memalign(&memory, (size_t)getpagesize(), buffer->size))
		fail("no memory for a buffer of %u bytes", buffer->size);
	buffer->data = memset(memory, 0, buffer->size);

	start = now_ns();
	status = buffer_register(buffer, adapter.ia, adapter.pz);
	if (status != DAT_SUCCESS)
		fail("cannot register %u bytes: %s (is 'ulimit -l' large enough?)", buffer->size,
		     status_text(status));
	cost_add(COST_LMR_CREATE, start);
}

void buffer_free(struct buffer *buffer)
{
	MUST_TIMED(COST_LMR_FREE, dat_lmr_free(buffer->lmr));
	free(buffer->data);
}

void buffer_split(const struct buffer *buffer, uint32_t offset, uint32_t size, uint32_t count,
		  DAT_LMR_TRIPLET *segments)
{
	uint32_t each = size / count;

	for (uint32_t i = 0; i < count; i++)
		segments[i] = (DAT_LMR_TRIPLET){ (uintptr_t)(buffer->data + offset + i * each),
						 each, buffer->local_key };
}

DAT_RMR_TRIPLET buffer_remote(const struct buffer *buffer)
{
	return (DAT_RMR_TRIPLET){ (uintptr_t)buffer->data, buffer->size, buffer->remote_key };
}
