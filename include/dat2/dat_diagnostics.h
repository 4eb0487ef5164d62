/* SPDX-License-Identifier: BSD-2-Clause */
/* What dapl-ng's libdat2 adds to DAT 2.0, under the symbol version DAT_2.1. */
#ifndef DAT2_DAT_DIAGNOSTICS_H
#define DAT2_DAT_DIAGNOSTICS_H

#include <dat2/dat_descriptor.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct dat_library_version {
	const char *name;
	const char *release;
	DAT_UINT32 api_major;
	DAT_UINT32 api_minor;
} DAT_LIBRARY_VERSION;

/* The library that the program has really loaded. */
const DAT_LIBRARY_VERSION *dat_library_version(void);

/*
 * Why the calling thread's last open failed: one printable line, without the IA name in front, or
 * "" if it succeeded. The text lasts until the thread's next open. A program that has called this
 * is taken to report such failures itself, and the library no longer prints them.
 */
const char *dat_ia_open_failure(void);

/* The configuration. Each list ends in NULL, and the library may add members to each structure. */

typedef struct dat_config_file {
	const struct dat_config_file *next;
	const char *path;
} DAT_CONFIG_FILE;

/* The name of an entry that asks its library for this host's adapters. */
#define DAT_WILDCARD_NAME "*"

/* Opens the first adapter that discovery lists and that opens. */
#define DAT_BEST_NAME "ofa-v2-best"

typedef struct dat_config_entry {
	const struct dat_config_entry *next;
	const char *ia_name;
	DAT_UINT32 api_major;
	DAT_UINT32 api_minor;
	DAT_BOOLEAN is_thread_safe;
	DAT_BOOLEAN is_default;
	const char *library;
	const char *provider_version;
	const char *ia_params;
	const char *file;
	DAT_UINT32 line;
	DAT_BOOLEAN is_discovered; /* offered by the wildcard on that line */
	DAT_UINT32 position; /* in dat_registry_list_providers(), from 1; 0 if it is not there */
	const struct dat_config_entry
		*shadowed_by;	 /* the listed entry that is tried first, or NULL */
	DAT_BOOLEAN is_unlisted; /* it opens by name alone */
	DAT_BOOLEAN is_absent;	 /* it names an RDMA device or interface that this host lacks */
} DAT_CONFIG_ENTRY;

typedef enum dat_severity {
	DAT_SEVERITY_NOTE,    /* harmless */
	DAT_SEVERITY_WARNING, /* used, but perhaps not as it was meant */
	DAT_SEVERITY_ERROR    /* not used */
} DAT_SEVERITY;

typedef struct dat_config_finding {
	const struct dat_config_finding *next;
	DAT_SEVERITY severity;
	const char *file;
	DAT_UINT32 line;     /* 0 for the whole file */
	const char *ia_name; /* the line's first field, or "" */
	const char *text;    /* printable */
} DAT_CONFIG_FINDING;

/* A port in the kernel's list. The texts are the kernel's, or "". */
typedef struct dat_rdma_port {
	const struct dat_rdma_port *next;
	char device[64];
	DAT_UINT32 number;
	DAT_BOOLEAN is_active;
	char state[32];
	char link_layer[32];
	char rate[32];
	char netdev[32];
	char problem[256]; /* what keeps this process from it, and the cure */
} DAT_RDMA_PORT;

typedef struct dat_config {
	const DAT_CONFIG_FILE *files;
	const DAT_CONFIG_ENTRY *entries;
	const DAT_CONFIG_FINDING *findings;
	const DAT_RDMA_PORT *ports;
} DAT_CONFIG;

/*
 * The process's configuration, which never changes once it is read, or NULL if memory ran out.
 * Findings that the library has not yet logged are left for the caller to show.
 */
const DAT_CONFIG *dat_registry_config(void);

/* The entry behind an open IA, or NULL if there is no such IA or the program registered it. */
const DAT_CONFIG_ENTRY *dat_ia_config_entry(DAT_IA_HANDLE ia);

/* Opening one entry, step by step. */

typedef enum dat_open_step {
	DAT_OPEN_STEP_ENTRY,	/* it suits a caller of dat_ia_open() */
	DAT_OPEN_STEP_LIBRARY,	/* its library loads, and is a provider */
	DAT_OPEN_STEP_PROVIDER, /* the provider takes the name and the ia_params */
	DAT_OPEN_STEP_DEVICE	/* the device opens */
} DAT_OPEN_STEP;

typedef struct dat_probe {
	DAT_OPEN_STEP step;			   /* the last that was tried */
	const char *library_path;		   /* NULL unless the library loaded */
	const DAT_PROVIDER_DESCRIPTOR *descriptor; /* NULL unless the library has one */
	DAT_IA_HANDLE ia;			   /* if not NULL, the caller closes it */
} DAT_PROBE;

/* Goes as far as @last. After a failure, dat_ia_open_failure() has the reason. */
DAT_RETURN dat_registry_probe(const DAT_CONFIG_ENTRY *entry, DAT_OPEN_STEP last, DAT_PROBE *probe);

/* Settings. */

/* The registry's own settings by index, and NULL after the last. */
const DAT_SETTING *dat_registry_setting(DAT_COUNT index);

typedef struct dat_setting_value {
	const char *text;  /* as typed, or NULL if it is unset */
	DAT_UINT32 number; /* of a number or mask: the value in force */
	DAT_BOOLEAN is_valid;
	char syntax[DAT_NAME_MAX_LENGTH]; /* of a number or mask: what is accepted */
} DAT_SETTING_VALUE;

/* Reads a setting from the environment as its owner would, but reports nothing. */
DAT_RETURN dat_setting_read(const DAT_SETTING *setting, DAT_SETTING_VALUE *value);

#ifdef __cplusplus
}
#endif

#endif
