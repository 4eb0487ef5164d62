/* SPDX-License-Identifier: BSD-2-Clause */
/* What a provider may tell the registry beyond DAT 2.0: its adapters, settings and failures. */
#ifndef DAT_DESCRIPTOR_H
#define DAT_DESCRIPTOR_H

#include <dat2/udat.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum dat_setting_kind {
	DAT_SETTING_NUMBER, /* a C-style number within the limits, or one of the words */
	DAT_SETTING_MASK,   /* numbers and words, joined by commas */
	DAT_SETTING_TEXT,
	DAT_SETTING_IGNORED /* accepted, with no effect */
} DAT_SETTING_KIND;

typedef struct dat_setting_word {
	const char *word;
	DAT_UINT32 value;
} DAT_SETTING_WORD;

/* An environment variable. */
typedef struct dat_setting {
	const char *name;
	const char *help;
	DAT_SETTING_KIND kind;
	DAT_UINT32 default_value;
	DAT_UINT32 minimum;
	DAT_UINT32 maximum;
	const DAT_SETTING_WORD *words; /* NULL, or ended by a NULL word */
} DAT_SETTING;

/* An adapter that this host has. The registry copies the strings. */
typedef struct dat_adapter_offer {
	const char *ia_name;
	const char *ia_params;
	DAT_UINT32 rank; /* offers are listed in rising order of rank */
} DAT_ADAPTER_OFFER;

/* The lowest rank of an adapter that is no RDMA device. It is not listed on a host that has one. */
#define DAT_RANK_SOFTWARE 10000

typedef struct dat_discovery DAT_DISCOVERY;
typedef void (*DAT_OFFER_FUNC)(DAT_DISCOVERY *discovery, const DAT_ADAPTER_OFFER *offer);

#define DAT_PROVIDER_DESCRIPTOR_VERSION 1

typedef struct dat_provider_descriptor {
	DAT_UINT32 version;
	/* Answers a dat.conf entry named "*". May be NULL. */
	void (*discover)(DAT_DISCOVERY *discovery, DAT_OFFER_FUNC offer);
	/* Why the calling thread's last open failed, or "". */
	const char *(*open_failure)(void);
	/* The provider's settings by index, and NULL after the last. */
	const DAT_SETTING *(*setting)(DAT_COUNT index);
} DAT_PROVIDER_DESCRIPTOR;

/* The one optional export of a provider. It may be called without dat_provider_init. */
const DAT_PROVIDER_DESCRIPTOR *dat_provider_describe(void);

#ifdef __cplusplus
}
#endif

#endif
