/* SPDX-License-Identifier: BSD-2-Clause */
/* The process's one registry: its lock, its configuration and its list of adapters. */
#include "dat/registry.h"

#include "dat/conf/datconf.h"
#include "dat/conf/relocate.h"
#include "dat/failure.h"
#include "dat/handle.h"
#include "dat/registration.h"
#include "dat/settings.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static pthread_once_t forks_watched = PTHREAD_ONCE_INIT;
static unsigned int lock_depth;
static int holder_cancel_state;

static struct datconf config;
static bool is_read;
static bool is_discovered;
static const DAT_CONFIG_FINDING *const *unlogged_findings = &config.lists.findings;

/*
 * Holding the lock across fork() would deadlock with the providers' handlers, which run first. So a
 * child that finds it held abandons whatever the other thread may have left half done.
 */
static void after_fork_in_child(void)
{
	if (pthread_mutex_trylock(&lock) == 0) {
		pthread_mutex_unlock(&lock);
		return;
	}
	lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	lock_depth = 0;
	list_init(&registry_registrations);
	datconf_init(&config);
	is_read = false;
	is_discovered = false;
}

static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, after_fork_in_child);
}

void registry_lock(void)
{
	int cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_once(&forks_watched, watch_forks);
	pthread_mutex_lock(&lock);
	if (lock_depth++ == 0)
		holder_cancel_state = cancel_state;
}

void registry_unlock(void)
{
	int cancel_state = --lock_depth == 0 ? holder_cancel_state : PTHREAD_CANCEL_DISABLE;

	pthread_mutex_unlock(&lock);
	pthread_setcancelstate(cancel_state, NULL);
}

static void log_entries(const DAT_CONFIG_ENTRY *entry)
{
	for (; entry; entry = entry->next)
		registry_log(TOPIC_CONFIG, "%s:%u: %s %s u%u.%u %s \"%s\"", entry->file,
			     entry->line, entry->is_discovered ? "discovered" : "entry",
			     entry->ia_name, entry->api_major, entry->api_minor, entry->library,
			     entry->ia_params);
}

static void log_finding(const DAT_CONFIG_FINDING *finding)
{
	static const char *const severities[] = {
		[DAT_SEVERITY_NOTE] = "note",
		[DAT_SEVERITY_WARNING] = "warning",
		[DAT_SEVERITY_ERROR] = "error",
	};
	enum registry_topic topic =
		finding->severity == DAT_SEVERITY_NOTE ? TOPIC_NOTES : TOPIC_ERRORS;

	/* With a precision of 0, line 0 prints as nothing. */
	registry_log(topic, "%s%s%.0u: %s: %s", finding->file, finding->line ? ":" : "",
		     finding->line, severities[finding->severity], finding->text);
}

#define DEFAULT_DROPINS_MAX 512

/* What the drop-ins of the providers beside libdat2 would say. */
static const char *default_dropins(char text[DEFAULT_DROPINS_MAX])
{
	static const char *const libraries[] = { "libdaplofa.so.2", "libdaploscm.so.2",
						 "libdaploucm.so.2", "libdaploofi.so.2",
						 "libdaploshm.so.2" };
	size_t used = 0;

	text[0] = '\0';
	for (size_t i = 0; i < ARRAY_SIZE(libraries); i++) {
		if (provider_library_is_installed(libraries[i]))
			used += (size_t)snprintf(
				text + used, DEFAULT_DROPINS_MAX - used,
				"* u2.0 nonthreadsafe default %s dapl.2.0 \"\" \"\"\n",
				libraries[i]);
	}
	return text;
}

static void read_files(void)
{
	/* Findings point to these. */
	static char file[PATH_MAX], dropins[PATH_MAX];
	const char *const candidates[] = { file, "/etc/dat.conf", "/etc/rdma/dat.conf",
					   "/etc/ofed/dat.conf", NULL };
	char text[DEFAULT_DROPINS_MAX];
	const struct datconf_search search = { registry_override(), candidates, dropins,
					       default_dropins(text) };

	sysconfdir_path(file, "dat.conf");
	sysconfdir_path(dropins, "dat.conf.d");
	datconf_free(&config);
	datconf_init(&config);
	unlogged_findings = &config.lists.findings;
	datconf_read(&config, &search);
}

/* A step that ran short of memory or descriptors is taken again by the next call. */
static void load(enum registry_extent extent)
{
	config.is_incomplete = false;
	if (!is_read) {
		read_files();
		is_read = !config.is_incomplete;
		for (const DAT_CONFIG_FILE *file = config.lists.files; file; file = file->next)
			registry_log(TOPIC_CONFIG, "reading %s", file->path);
		log_entries(config.lists.entries);
	}
	if (extent == REGISTRY_DISCOVERED && is_read && !is_discovered) {
		const DAT_CONFIG_ENTRY *const *first_new = config.entries_end;

		is_discovered = true;
		datconf_discover(&config);
		if (!config.is_incomplete)
			datconf_order(&config);
		is_discovered = !config.is_incomplete;
		log_entries(*first_new);
	}
}

const DAT_CONFIG *registry_config(enum registry_extent extent)
{
	load(extent);
	for (; *unlogged_findings; unlogged_findings = &(*unlogged_findings)->next)
		log_finding(*unlogged_findings);
	return config.is_incomplete ? NULL : &config.lists;
}

const DAT_CONFIG *dat_registry_config(void)
{
	const DAT_CONFIG *lists;

	registry_lock();
	load(REGISTRY_DISCOVERED);
	unlogged_findings = config.findings_end;
	lists = config.is_incomplete ? NULL : &config.lists;
	registry_unlock();
	return lists;
}

void registry_entry_info(const DAT_CONFIG_ENTRY *entry, DAT_PROVIDER_INFO *info)
{
	*info = (DAT_PROVIDER_INFO){
		.dapl_version_major = entry->api_major,
		.dapl_version_minor = entry->api_minor,
		.is_thread_safe = entry->is_thread_safe,
	};
	snprintf(info->ia_name, sizeof(info->ia_name), "%s", entry->ia_name);
}

DAT_RETURN registry_list_providers(DAT_COUNT capacity, DAT_COUNT *count, DAT_PROVIDER_INFO *list[])
{
	const DAT_CONFIG *lists;

	if (!count)
		return DAT_FAILURE(DAT_INVALID_PARAMETER, DAT_INVALID_ARG2);
	registry_lock();
	lists = registry_config(REGISTRY_DISCOVERED);
	if (lists)
		failure_note_listing(lists, MIN(config.listed_count, (DAT_UINT32)MAX(capacity, 0)));
	registry_unlock();
	if (!lists)
		return DAT_FAILURE(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY);

	*count = (DAT_COUNT)config.listed_count;
	if (capacity <= 0)
		return DAT_FAILURE(DAT_INVALID_PARAMETER, DAT_INVALID_ARG1);
	if (!list)
		return DAT_FAILURE(DAT_INVALID_PARAMETER, DAT_INVALID_ARG3);

	/* A list that is too short is no error: Open MPI has room for 8. */
	for (const DAT_CONFIG_ENTRY *entry = lists->entries; entry; entry = entry->next) {
		if (!entry->position || entry->position > (DAT_UINT32)capacity)
			continue;
		if (!list[entry->position - 1])
			return DAT_FAILURE(DAT_INVALID_PARAMETER, DAT_INVALID_ARG3);
		registry_entry_info(entry, list[entry->position - 1]);
	}
	*count = MIN(*count, capacity);
	return DAT_SUCCESS;
}

const DAT_LIBRARY_VERSION *dat_library_version(void)
{
	static const DAT_LIBRARY_VERSION version = {
		.name = PACKAGE_NAME,
		.release = PACKAGE_VERSION,
		.api_major = DAT_VERSION_MAJOR,
		.api_minor = DAT_VERSION_MINOR,
	};

	return &version;
}
