/* SPDX-License-Identifier: BSD-2-Clause */
/* A libFuzzer target: whatever the bytes, entries are well formed and messages are printable. */
#include "dat/conf/datconf.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	DAT_UINT32 position = 0;
	DAT_UINT32 line = 0;
	struct datconf config;

	datconf_init(&config);
	datconf_parse(&config, "fuzz", (const char *)data, size);

	for (const DAT_CONFIG_ENTRY *entry = config.lists.entries; entry; entry = entry->next) {
		assert(*entry->ia_name && strlen(entry->ia_name) < DAT_NAME_MAX_LENGTH);
		assert(*entry->library && !strpbrk(entry->ia_params, "\r\n"));
		assert(entry->line > line);
		assert(!entry->position || entry->position == position + 1);
		assert(!entry->shadowed_by ||
		       strcmp(entry->shadowed_by->ia_name, entry->ia_name) == 0);
		line = entry->line;
		position = MAX(position, entry->position);
	}
	assert(position == config.listed_count);

	for (const DAT_CONFIG_FINDING *finding = config.lists.findings; finding;
	     finding = finding->next) {
		for (const char *at = finding->text; *at; at++)
			assert(*at >= ' ' && *at <= '~');
		/* A line that is refused gives no entry. */
		for (const DAT_CONFIG_ENTRY *entry = config.lists.entries;
		     entry && finding->severity == DAT_SEVERITY_ERROR; entry = entry->next)
			assert(entry->line != finding->line);
	}
	datconf_free(&config);
	return 0;
}
