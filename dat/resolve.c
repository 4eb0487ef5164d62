/* SPDX-License-Identifier: BSD-2-Clause */
/* From an IA name to a provider that opens it, or to the reason why none does. */
#include "dat/resolve.h"

#include "dat/conf/datconf.h"
#include "dat/failure.h"
#include "dat/nearest.h"
#include "dat/registry.h"
#include "dat/settings.h"

#define NOT_FOUND(subtype) DAT_FAILURE(DAT_PROVIDER_NOT_FOUND, subtype)
#define NOT_REGISTERED NOT_FOUND(DAT_NAME_NOT_REGISTERED)

/* What has come of the candidates so far. */
struct outcome {
	bool has_candidate;
	DAT_OPEN_STEP step; /* the furthest that any has gone */
	DAT_RETURN status;  /* of the one that went furthest */
	struct reason reason;
};

static DAT_RETURN check_version(const struct open_request *request, const DAT_PROVIDER_INFO *info,
				struct reason *reason)
{
	if (info->dapl_version_major != DAT_VERSION_MAJOR) {
		reason_add(reason,
			   "the entry is for API %u.%u, and libdat2 opens only API %d; add a u2.0 "
			   "entry",
			   info->dapl_version_major, info->dapl_version_minor, DAT_VERSION_MAJOR);
		return NOT_FOUND(DAT_MAJOR_NOT_FOUND);
	}
	if (request->major != info->dapl_version_major ||
	    request->minor > info->dapl_version_minor) {
		reason_add(reason, "the entry is for API %u.%u, and the program asks for %u.%u",
			   info->dapl_version_major, info->dapl_version_minor, request->major,
			   request->minor);
		return NOT_FOUND(request->major != info->dapl_version_major ? DAT_MAJOR_NOT_FOUND :
									      DAT_MINOR_NOT_FOUND);
	}
	if (request->thread_safe && !info->is_thread_safe) {
		reason_add(reason,
			   "the entry is nonthreadsafe, and the program asks for threadsafe");
		return NOT_FOUND(DAT_THREAD_SAFETY_NOT_FOUND);
	}
	return DAT_SUCCESS;
}

static DAT_RETURN check_entry(const struct open_request *request, const DAT_CONFIG_ENTRY *entry,
			      struct reason *reason)
{
	DAT_PROVIDER_INFO info;

	if (!entry->is_default) {
		reason_add(reason, "the entry is marked nondefault; change that to default");
		return NOT_REGISTERED;
	}
	registry_entry_info(entry, &info);
	return check_version(request, &info, reason);
}

static void explain_provider_failure(const DAT_PROVIDER_DESCRIPTOR *descriptor, DAT_RETURN status,
				     struct reason *reason)
{
	const char *text =
		descriptor && descriptor->open_failure ? descriptor->open_failure() : NULL;
	const char *subtype;
	const char *type;

	if (text && *text) {
		reason_add(reason, "%s", text);
		return;
	}
	dat_strerror(status, &type, &subtype);
	reason_add(reason, "the provider returned %s%s%s and gave no reason", type,
		   *subtype ? "/" : "", subtype);
}

static DAT_RETURN open_device(struct open_request *request, struct registration *registration,
			      struct reason *reason)
{
	DAT_RETURN status;

	failure_check_spelling(registration->library.descriptor);
	registration_hold(registration);
	status = request->open(request, registration, reason);
	if (status != DAT_SUCCESS) {
		if (!reason->text[0])
			explain_provider_failure(registration->library.descriptor, status, reason);
		registration_release(registration);
	}
	return status;
}

static DAT_RETURN take_steps(struct open_request *request, const DAT_CONFIG_ENTRY *entry,
			     DAT_OPEN_STEP last, DAT_PROBE *probe, struct reason *reason)
{
	DAT_RETURN status = check_entry(request, entry, reason);
	struct registration *registration;
	struct provider_library library;

	*probe = (DAT_PROBE){ .step = DAT_OPEN_STEP_ENTRY };
	if (status != DAT_SUCCESS || last == probe->step)
		return status;

	probe->step = DAT_OPEN_STEP_LIBRARY;
	if (!provider_library_load(entry->library, &library, reason))
		return NOT_REGISTERED;
	probe->library_path = library.path;
	probe->descriptor = library.descriptor;
	if (last == probe->step)
		return DAT_SUCCESS;

	probe->step = DAT_OPEN_STEP_PROVIDER;
	if (datconf_is_wildcard(entry)) {
		reason_add(reason, "the entry stands for the adapters that it discovers");
		return NOT_REGISTERED;
	}
	registration = registration_obtain(entry, &library, reason);
	if (!registration)
		return NOT_REGISTERED;
	if (last == probe->step) {
		registration_hold(registration);
		registration_release(registration);
		return DAT_SUCCESS;
	}

	probe->step = DAT_OPEN_STEP_DEVICE;
	return open_device(request, registration, reason);
}

/* Returns whether the search is over. */
static bool record(struct outcome *outcome, DAT_OPEN_STEP step, DAT_RETURN status)
{
	/* The subtypes rise from the wrong name to the wrong thread safety. */
	bool closer = step == DAT_OPEN_STEP_ENTRY && status > outcome->status;

	if (status == DAT_SUCCESS || step > outcome->step || (step == outcome->step && closer)) {
		outcome->step = step;
		outcome->status = status;
	}
	outcome->has_candidate = true;
	return status == DAT_SUCCESS;
}

/* What the program has registered itself needs no configuration, and comes before it. */
static bool try_own_registrations(struct open_request *request, struct outcome *outcome)
{
	list_for_each(&registry_registrations, struct registration, registration, node) {
		DAT_OPEN_STEP step = DAT_OPEN_STEP_ENTRY;
		struct reason reason = { "" };
		DAT_RETURN status;

		if (registration->entry || strcmp(registration->info.ia_name, request->name) != 0)
			continue;
		status = check_version(request, &registration->info, &reason);
		if (status == DAT_SUCCESS) {
			step = DAT_OPEN_STEP_DEVICE;
			status = open_device(request, registration, &reason);
		}
		record(outcome, step, status);
		reason_add(&outcome->reason, "%s", reason.text);
		if (step == DAT_OPEN_STEP_DEVICE)
			return true;
	}
	return false;
}

static bool try_entry(struct open_request *request, const DAT_CONFIG_ENTRY *entry,
		      struct outcome *outcome)
{
	const struct registration *current = registration_find(entry);
	struct reason reason = { "" };
	DAT_RETURN status;
	DAT_PROBE probe;

	/* While an IA is open, its name goes on meaning the same device. */
	if (current && current->entry != entry)
		return false;
	status = take_steps(request, entry, DAT_OPEN_STEP_DEVICE, &probe, &reason);
	if (status != DAT_SUCCESS)
		reason_add(&outcome->reason, "%s (%s:%u)", reason.text, entry->file, entry->line);
	return record(outcome, probe.step, status);
}

static bool is_exact(const struct open_request *request, const DAT_CONFIG_ENTRY *entry)
{
	return entry->api_major == request->major && entry->api_minor == request->minor &&
	       !entry->is_thread_safe == !request->thread_safe;
}

/* Entries that are just what was asked for come before those that offer more. */
static bool try_entries(struct open_request *request, const DAT_CONFIG *config,
			enum registry_extent extent, struct outcome *outcome)
{
	for (int pass = 0; pass < 2; pass++) {
		for (const DAT_CONFIG_ENTRY *entry = config->entries; entry; entry = entry->next) {
			if (entry->is_discovered == (extent == REGISTRY_DISCOVERED) &&
			    strcmp(entry->ia_name, request->name) == 0 &&
			    !datconf_is_wildcard(entry) &&
			    is_exact(request, entry) == (pass == 0) &&
			    try_entry(request, entry, outcome))
				return true;
		}
	}
	return false;
}

static bool try_best(struct open_request *request, const DAT_CONFIG *config,
		     struct outcome *outcome)
{
	for (const DAT_CONFIG_ENTRY *entry = config->entries; entry; entry = entry->next) {
		if (entry->is_discovered && !entry->is_unlisted &&
		    try_entry(request, entry, outcome))
			return true;
	}
	return false;
}

static void explain_unknown_name(const DAT_CONFIG *config, const char *name, struct reason *reason)
{
	const DAT_CONFIG_ENTRY *nearest = datconf_nearest(config, name);

	if (strcmp(name, DAT_BEST_NAME) == 0) {
		reason_add(reason, "discovery lists no adapter");
	} else {
		reason_add(reason, "no such adapter");
		if (nearest)
			reason_add(reason, "the nearest name is \"%s\" (%s:%u)", nearest->ia_name,
				   nearest->file, nearest->line);
	}
	/* Only a name of this form can be a discovered port's. */
	if (strncmp(name, "ofa-v2-", strlen("ofa-v2-")) == 0)
		failure_explain_ports(config, reason);
}

/* The cause may be a mistake on a line with this name, or a file that could not be used. */
static void cite_findings(const DAT_CONFIG *config, const char *name, struct outcome *outcome)
{
	for (const DAT_CONFIG_FINDING *finding = config->findings; finding;
	     finding = finding->next) {
		bool has_name = finding->line && strcmp(finding->ia_name, name) == 0;

		if (has_name && (finding->severity != DAT_SEVERITY_NOTE || !outcome->has_candidate))
			reason_add(&outcome->reason, "%s:%u: %s", finding->file, finding->line,
				   finding->text);
		else if (!finding->line && !outcome->has_candidate)
			reason_add(&outcome->reason, "%s: %s", finding->file, finding->text);
	}
}

static void search(struct open_request *request, struct outcome *outcome)
{
	const DAT_CONFIG *config = NULL;

	if (try_own_registrations(request, outcome))
		return;
	for (enum registry_extent extent = REGISTRY_FILES; extent <= REGISTRY_DISCOVERED;
	     extent++) {
		config = registry_config(extent);
		if (!config) {
			outcome->status =
				DAT_FAILURE(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY);
			reason_add(&outcome->reason,
				   "no memory or descriptor for reading the configuration");
			return;
		}
		if (try_entries(request, config, extent, outcome))
			return;
	}
	if (!outcome->has_candidate && strcmp(request->name, DAT_BEST_NAME) == 0 &&
	    try_best(request, config, outcome))
		return;
	if (!outcome->has_candidate)
		explain_unknown_name(config, request->name, &outcome->reason);
	cite_findings(config, request->name, outcome);
}

DAT_RETURN registry_resolve(struct open_request *request)
{
	struct outcome outcome = { .status = NOT_REGISTERED };

	registry_lock();
	search(request, &outcome);
	failure_note_open(request->name, outcome.status == DAT_SUCCESS ? NULL : &outcome.reason);
	registry_unlock();

	if (outcome.status == DAT_SUCCESS) {
		registry_log(TOPIC_OPENS, "%s is open%s%s", request->name,
			     outcome.reason.text[0] ? ", after: " : "", outcome.reason.text);
		outcome.reason.text[0] = '\0';
	} else {
		registry_log(TOPIC_OPENS, "cannot open %s: %s", request->name, outcome.reason.text);
	}
	reason_publish(&outcome.reason);
	return outcome.status;
}

DAT_RETURN registry_resolve_entry(struct open_request *request, const DAT_CONFIG_ENTRY *entry,
				  DAT_OPEN_STEP last, DAT_PROBE *probe)
{
	struct reason reason = { "" };
	DAT_RETURN status;

	registry_lock();
	status = take_steps(request, entry, last, probe, &reason);
	registry_unlock();
	reason_publish(&reason);
	return status;
}

DAT_RETURN registry_refuse_open(DAT_RETURN status, const char *text)
{
	struct reason reason = { "" };

	reason_add(&reason, "%s", text);
	reason_publish(&reason);
	registry_log(TOPIC_OPENS, "cannot open: %s", text);
	return status;
}

DAT_RETURN registry_check_name(const char *name, DAT_RETURN_SUBTYPE subtype)
{
	if (name && strnlen(name, DAT_NAME_MAX_LENGTH) < DAT_NAME_MAX_LENGTH)
		return DAT_SUCCESS;
	return registry_refuse_open(DAT_FAILURE(DAT_INVALID_PARAMETER, subtype),
				    name ? "the name is longer than 255 bytes" :
					   "the name is NULL");
}
