/* SPDX-License-Identifier: BSD-2-Clause */
/* The names that providers have registered. */
#include "dat/registration.h"

#include "dat/registry.h"
#include "dat/settings.h"

#include <stdlib.h>
#include <string.h>

struct list registry_registrations = { &registry_registrations, &registry_registrations };

static struct registration *find(const DAT_PROVIDER_INFO *info)
{
	list_for_each(&registry_registrations, struct registration, registration, node) {
		const DAT_PROVIDER_INFO *other = &registration->info;

		if (other->dapl_version_major == info->dapl_version_major &&
		    other->dapl_version_minor == info->dapl_version_minor &&
		    !other->is_thread_safe == !info->is_thread_safe &&
		    strcmp(other->ia_name, info->ia_name) == 0)
			return registration;
	}
	return NULL;
}

struct registration *registration_find(const DAT_CONFIG_ENTRY *entry)
{
	DAT_PROVIDER_INFO info;

	registry_entry_info(entry, &info);
	return find(&info);
}

struct registration *registration_obtain(const DAT_CONFIG_ENTRY *entry,
					 const struct provider_library *library,
					 struct reason *reason)
{
	struct registration *registration = registration_find(entry);
	DAT_PROVIDER_INFO info;

	if (registration && registration->entry != entry) {
		reason_add(reason, "the name is in use for another adapter");
		return NULL;
	}
	if (registration)
		return registration;

	registry_entry_info(entry, &info);
	library->init(&info, entry->ia_params);
	registration = find(&info);
	if (!registration) {
		reason_add(reason, "%s did not register the name; check the ia_params, \"%s\"",
			   entry->library, entry->ia_params);
		return NULL;
	}
	registration->entry = entry;
	registration->library = *library;
	return registration;
}

void registration_hold(struct registration *registration)
{
	registration->users++;
}

void registration_release(struct registration *registration)
{
	/* The provider frees the original. */
	DAT_PROVIDER_INFO info = registration->info;

	if (--registration->users == 0 && registration->library.fini)
		registration->library.fini(&info);
}

static DAT_RETURN check_arguments(const DAT_PROVIDER *provider, const DAT_PROVIDER_INFO *info)
{
	if (!provider)
		return DAT_FAILURE(DAT_INVALID_PARAMETER, DAT_INVALID_ARG1);
	if (!info || !memchr(info->ia_name, '\0', sizeof(info->ia_name)))
		return DAT_FAILURE(DAT_INVALID_PARAMETER, DAT_INVALID_ARG2);
	return DAT_SUCCESS;
}

static DAT_RETURN add(const DAT_PROVIDER *provider, const DAT_PROVIDER_INFO *info)
{
	struct registration *registration;

	if (find(info))
		return DAT_FAILURE(DAT_PROVIDER_ALREADY_REGISTERED, DAT_NO_SUBTYPE);
	registration = calloc(1, sizeof(*registration));
	if (!registration)
		return DAT_FAILURE(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY);
	registration->info = *info;
	registration->table = provider;
	registration->library.descriptor = provider_library_linked();
	list_append(&registry_registrations, &registration->node);
	registry_log(TOPIC_REGISTRY, "%s is registered", info->ia_name);
	return DAT_SUCCESS;
}

static DAT_RETURN withdraw(const DAT_PROVIDER_INFO *info)
{
	struct registration *registration = find(info);

	if (!registration)
		return DAT_FAILURE(DAT_PROVIDER_NOT_FOUND, DAT_NAME_NOT_REGISTERED);
	if (registration->users > 0)
		return DAT_FAILURE(DAT_PROVIDER_IN_USE, DAT_NO_SUBTYPE);
	registry_log(TOPIC_REGISTRY, "%s is removed", info->ia_name);
	list_remove(&registration->node);
	free(registration);
	return DAT_SUCCESS;
}

DAT_RETURN dat_registry_add_provider(const DAT_PROVIDER *provider, const DAT_PROVIDER_INFO *info)
{
	DAT_RETURN status = check_arguments(provider, info);

	if (status != DAT_SUCCESS)
		return status;
	registry_lock();
	status = add(provider, info);
	registry_unlock();
	return status;
}

DAT_RETURN dat_registry_remove_provider(const DAT_PROVIDER *provider, const DAT_PROVIDER_INFO *info)
{
	DAT_RETURN status = check_arguments(provider, info);

	if (status != DAT_SUCCESS)
		return status;
	registry_lock();
	status = withdraw(info);
	registry_unlock();
	return status;
}
