/* SPDX-License-Identifier: BSD-2-Clause */
/* Guesses which name was meant. */
#include "dat/nearest.h"

#include "common/util.h"

#include <ctype.h>
#include <string.h>

/* Bounds the work, which grows as the square. */
#define COMPARED_MAX 64

static size_t edit_distance(const char *a, const char *b)
{
	size_t a_length = strnlen(a, COMPARED_MAX);
	size_t b_length = strnlen(b, COMPARED_MAX);
	size_t row[COMPARED_MAX + 1];

	for (size_t j = 0; j <= b_length; j++)
		row[j] = j;
	for (size_t i = 0; i < a_length; i++) {
		size_t diagonal = row[0]++;

		for (size_t j = 0; j < b_length; j++) {
			size_t replaced = diagonal + (tolower((unsigned char)a[i]) !=
						      tolower((unsigned char)b[j]));
			size_t shifted = MIN(row[j], row[j + 1]) + 1;

			diagonal = row[j + 1];
			row[j + 1] = MIN(replaced, shifted);
		}
	}
	return row[b_length];
}

const DAT_CONFIG_ENTRY *datconf_nearest(const DAT_CONFIG *config, const char *name)
{
	const DAT_CONFIG_ENTRY *nearest = NULL;
	size_t least = SIZE_MAX;

	for (const DAT_CONFIG_ENTRY *entry = config->entries; entry; entry = entry->next) {
		size_t distance = entry->position ? edit_distance(name, entry->ia_name) : SIZE_MAX;

		if (distance < least) {
			least = distance;
			nearest = entry;
		}
	}
	return nearest;
}
