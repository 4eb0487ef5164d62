/* SPDX-License-Identifier: BSD-2-Clause */
/* How a provider and the registry find each other. */
#ifndef DAT2_DAT_REGISTRY_H
#define DAT2_DAT_REGISTRY_H

#include <dat2/udat_redirection.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Every provider exports these two. The registry calls the first before it opens a name, and the
 * provider answers with dat_registry_add_provider(), or declines by not doing so. The second
 * follows the last close. A program that links a provider may call them itself.
 */
void dat_provider_init(const DAT_PROVIDER_INFO *info, const char *ia_params);
void dat_provider_fini(const DAT_PROVIDER_INFO *info);

typedef void (*DAT_PROVIDER_INIT_FUNC)(const DAT_PROVIDER_INFO *info, const char *ia_params);
typedef void (*DAT_PROVIDER_FINI_FUNC)(const DAT_PROVIDER_INFO *info);

#define DAT_PROVIDER_INIT_FUNC_NAME dat_provider_init
#define DAT_PROVIDER_FINI_FUNC_NAME dat_provider_fini
#define DAT_PROVIDER_INIT_FUNC_STR "dat_provider_init"
#define DAT_PROVIDER_FINI_FUNC_STR "dat_provider_fini"

/* The registry copies @info, and uses @provider until it is removed. */
DAT_RETURN dat_registry_add_provider(const DAT_PROVIDER *provider, const DAT_PROVIDER_INFO *info);
/* Gives DAT_PROVIDER_IN_USE while an IA is open. */
DAT_RETURN dat_registry_remove_provider(const DAT_PROVIDER *provider,
					const DAT_PROVIDER_INFO *info);

/* Converts a consumer's IA handle to the provider's object, or that object to the handle. */
DAT_RETURN dats_get_ia_handle(DAT_IA_HANDLE handle, DAT_IA_HANDLE *converted);

/* Whether two adapters back each other up. */
typedef enum dat_ha_relationship {
	DAT_HA_FALSE,
	DAT_HA_TRUE,
	DAT_HA_UNKNOWN,	    /* neither provider can say */
	DAT_HA_CONFLICTING, /* the two disagree */
	DAT_HA_EXTENSION_BASE
} DAT_HA_RELATIONSHIP;

DAT_RETURN dat_registry_providers_related(DAT_NAME_PTR first_name, DAT_NAME_PTR second_name,
					  DAT_HA_RELATIONSHIP *relationship);

#ifdef __cplusplus
}
#endif

#endif
