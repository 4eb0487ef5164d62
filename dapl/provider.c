/* SPDX-License-Identifier: BSD-2-Clause */
/* What the registry sees: the exports, the table of calls, and the names it has asked for. */
#include "common/pages.h"
#include "common/thread_text.h"
#include "dapl/adapter.h"
#include "dapl/calls.h"

#include <stdlib.h>
#include <string.h>

#define CALL_SLOT(name) .name##_func = dapl_##name,

const DAT_PROVIDER dapl_calls = { .device_name = "",
				  .ia_open_func = dapl_ia_open,
				  .ia_ha_related_func = dapl_ia_related,
				  .handle_extendedop_func = dapl_extensions,
				  DAPL_FOR_EACH_CALL(CALL_SLOT) };

static const DAT_SETTING_WORD topic_words[] = {
	{ "none", 0 },
	{ "error", DAPL_LOG_ERROR },
	{ "warning", DAPL_LOG_WARNING },
	{ "evd", DAPL_LOG_EVD },
	{ "cm", DAPL_LOG_CM },
	{ "ep", DAPL_LOG_EP },
	{ "device", DAPL_LOG_DEVICE },
	{ "dto", DAPL_LOG_DTO },
	{ "all", UINT32_MAX },
	{ NULL, 0 },
};

static const DAT_SETTING log_type = {
	.name = "DAPL_DBG_TYPE",
	.help = "what providers log",
	.kind = DAT_SETTING_MASK,
	.default_value = DAPL_LOG_ERROR | DAPL_LOG_WARNING,
	.maximum = UINT32_MAX,
	.words = topic_words,
};

static const DAT_SETTING log_level = {
	.name = "DAPL_DBG_LEVEL",
	.help = "what providers log besides",
	.kind = DAT_SETTING_MASK,
	.maximum = UINT32_MAX,
	.words = topic_words,
};

static const DAT_SETTING log_destination = {
	.name = "DAPL_DBG_DEST",
	.help = "where providers log",
	.kind = DAT_SETTING_MASK,
	.default_value = LOG_TO_STDERR,
	.maximum = 3,
	.words = log_destination_words,
};

static const DAT_SETTING log_low_memory = {
	.name = "DAPL_DBG_SYS_MEM",
	.help = "There is no warning of low memory",
	.kind = DAT_SETTING_IGNORED,
};

static const DAT_SETTING *const core_settings[] = { &log_type, &log_level, &log_destination,
						    &log_low_memory };

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct list entries = { &entries, &entries };

DAT_RETURN dapl_open_failed(DAT_RETURN status, const char *format, ...)
{
	char text[256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	log_topic(DAPL_LOG_DEVICE, "open failed: %s", text);
	thread_text_set(text);
	return status;
}

/*
 * The child needs each loop's table of descriptors whole, and nothing else. A signal handler that
 * forks may have interrupted the holder of these locks, so it goes without them.
 */
static void before_fork(void)
{
	if (dapl_thread_in_library())
		return;
	pthread_mutex_lock(&mutex);
	list_for_each(&entries, struct dapl_entry, entry, node) {
		if (entry->adapter)
			pthread_mutex_lock(&entry->adapter->mutex);
	}
}

/* The program may fork often, and one line is enough. */
static void warn_of_fork(void)
{
	static atomic_bool warned;

	if (!atomic_exchange(&warned, true))
		log_topic(DAPL_LOG_WARNING,
			  "fork() with an adapter open can lose data on this kernel, which does "
			  "not copy registered pages; set RDMAV_FORK_SAFE=1");
}

static void after_fork_in_parent(void)
{
	bool unsafe = false;

	if (dapl_thread_in_library())
		return;
	list_for_each(&entries, struct dapl_entry, entry, node) {
		if (!entry->adapter)
			continue;
		unsafe |= entry->adapter->info.fork_unsafe;
		pthread_mutex_unlock(&entry->adapter->mutex);
	}
	pthread_mutex_unlock(&mutex);
	if (unsafe)
		warn_of_fork();
}

/*
 * The adapters stay with the parent, and the child opens its own. The child may lack any page that
 * a registration touches, so all that this reaches is static or has pages of its own.
 */
static void after_fork_in_child(void)
{
	list_for_each(&entries, struct dapl_entry, entry, node) {
		if (!entry->adapter)
			continue;
		dapl_loop_atfork_child(&entry->adapter->loop);
		dapl_data_ops.atfork_child(entry->adapter->device);
		entry->adapter = NULL;
	}
	dapl_objects_atfork_child();
	dapl_threads_atfork_child();
	mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

static void start_up(void)
{
	log_configure("dapl", setting_number(&log_type) | setting_number(&log_level),
		      &log_destination);
	dapl_threads_init();
	pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

/* The newest, if one name was initialised under several keys. */
static struct dapl_entry *entry_named(const char *name)
{
	struct dapl_entry *found = NULL;

	list_for_each(&entries, struct dapl_entry, entry, node) {
		if (name == entry->table.device_name)
			return entry;
		if (strcmp(entry->info.ia_name, name) == 0)
			found = entry;
	}
	return found;
}

DAT_RETURN dapl_adapter_get(const char *name, struct dapl_adapter **adapter)
{
	DAT_RETURN status = DAT_SUCCESS;
	struct dapl_entry *entry;

	thread_text_set("");
	pthread_mutex_lock(&mutex);
	entry = entry_named(name);
	if (!entry)
		status = DAT_FAILURE(DAT_PROVIDER_NOT_FOUND, DAT_NAME_NOT_REGISTERED);
	else if (!entry->adapter)
		status = dapl_adapter_open(entry, &entry->adapter);
	if (!status) {
		*adapter = entry->adapter;
		entry->adapter->references++;
	}
	pthread_mutex_unlock(&mutex);
	return status;
}

void dapl_adapter_put(struct dapl_adapter *adapter)
{
	bool last;

	pthread_mutex_lock(&mutex);
	last = --adapter->references == 0;
	if (last)
		adapter->entry->adapter = NULL;
	pthread_mutex_unlock(&mutex);
	if (last)
		dapl_adapter_close(adapter);
}

void dat_provider_init(const DAT_PROVIDER_INFO *info, const char *ia_params)
{
	const size_t size = strlen(ia_params) + 1;
	struct dapl_entry *entry = pages_alloc(sizeof(*entry) + size);

	pthread_once(&once, start_up);
	if (!entry)
		return;
	entry->info = *info;
	entry->table = dapl_calls;
	entry->table.device_name = entry->info.ia_name;
	memcpy(entry->ia_params, ia_params, size);

	if (dat_registry_add_provider(&entry->table, &entry->info) != DAT_SUCCESS) {
		free(entry);
		return;
	}
	pthread_mutex_lock(&mutex);
	list_append(&entries, &entry->node);
	pthread_mutex_unlock(&mutex);
}

static bool same_key(const DAT_PROVIDER_INFO *a, const DAT_PROVIDER_INFO *b)
{
	return strcmp(a->ia_name, b->ia_name) == 0 &&
	       a->dapl_version_major == b->dapl_version_major &&
	       a->dapl_version_minor == b->dapl_version_minor &&
	       a->is_thread_safe == b->is_thread_safe;
}

void dat_provider_fini(const DAT_PROVIDER_INFO *info)
{
	struct dapl_entry *idle = NULL;

	pthread_mutex_lock(&mutex);
	list_for_each(&entries, struct dapl_entry, entry, node) {
		if (same_key(&entry->info, info) && !entry->adapter)
			idle = entry;
	}
	if (idle)
		list_remove(&idle->node);
	pthread_mutex_unlock(&mutex);

	/* If the registry keeps the table, it has to stay. */
	if (idle && DAT_GET_TYPE(dat_registry_remove_provider(&idle->table, &idle->info)) !=
			    DAT_PROVIDER_IN_USE)
		free(idle);
}

static void discover(DAT_DISCOVERY *discovery, DAT_OFFER_FUNC offer)
{
	pthread_once(&once, start_up);
	dapl_cm_ops.discover(discovery, offer);
}

static const DAT_SETTING *setting_at(DAT_COUNT index)
{
	size_t skip = (size_t)index;

	if (skip < ARRAY_SIZE(core_settings))
		return core_settings[skip];
	skip -= ARRAY_SIZE(core_settings);
	for (const DAT_SETTING *const *const *group = dapl_cm_ops.settings; *group; group++) {
		for (const DAT_SETTING *const *setting = *group; *setting; setting++) {
			if (!skip--)
				return *setting;
		}
	}
	return NULL;
}

const DAT_PROVIDER_DESCRIPTOR *dat_provider_describe(void)
{
	static const DAT_PROVIDER_DESCRIPTOR descriptor = {
		.version = DAT_PROVIDER_DESCRIPTOR_VERSION,
		.discover = discover,
		.open_failure = thread_text,
		.setting = setting_at,
	};

	return &descriptor;
}
