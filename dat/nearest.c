/* SPDX-License-Identifier: BSD-2-Clause */
/* Guesses which name was meant. */
#include "dat/nearest.h"

#include "common/util.h"

#include <ctype.h>

/* Bounds the work, which grows as the square. */
#define COMPARED_MAX 64

/* Lower case, and one byte for each UTF-8 character. */
struct folded {
	unsigned char text[COMPARED_MAX];
	size_t length;
};

static struct folded fold(const char *name)
{
	struct folded folded = { .length = 0 };

	for (; *name && folded.length < COMPARED_MAX; name++) {
		unsigned char byte = (unsigned char)*name;

		if ((byte & 0xc0) != 0x80)
			folded.text[folded.length++] =
				isascii(byte) ? (unsigned char)tolower(byte) : byte;
	}
	return folded;
}

/* What is not ASCII is most likely a pasted look-alike, such as a dash. */
static bool differ(unsigned char a, unsigned char b)
{
	return a != b && isascii(a) && isascii(b);
}

static size_t edit_distance(const struct folded *a, const struct folded *b)
{
	size_t row[COMPARED_MAX + 1];

	for (size_t j = 0; j <= b->length; j++)
		row[j] = j;
	for (size_t i = 0; i < a->length; i++) {
		size_t diagonal = row[0]++;

		for (size_t j = 0; j < b->length; j++) {
			size_t replaced = diagonal + differ(a->text[i], b->text[j]);
			size_t shifted = MIN(row[j], row[j + 1]) + 1;

			diagonal = row[j + 1];
			row[j + 1] = MIN(replaced, shifted);
		}
	}
	return row[b->length];
}

size_t name_distance(const char *first, const char *second)
{
	const struct folded a = fold(first);
	const struct folded b = fold(second);

	return edit_distance(&a, &b);
}

const DAT_CONFIG_ENTRY *datconf_nearest(const DAT_CONFIG *config, const char *name)
{
	const DAT_CONFIG_ENTRY *nearest = NULL;
	size_t least = MAX(fold(name).length / 2, (size_t)2) + 1;

	for (const DAT_CONFIG_ENTRY *entry = config->entries; entry; entry = entry->next) {
		size_t distance = name_distance(name, entry->ia_name);

		if ((entry->position || (entry->is_discovered && entry->is_unlisted)) &&
		    distance < least) {
			least = distance;
			nearest = entry;
		}
	}
	return nearest;
}
