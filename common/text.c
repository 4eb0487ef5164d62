/* SPDX-License-Identifier: BSD-2-Clause */
/* Text that came from a user, made safe to print. */
#include "common/text.h"

#include <stdio.h>

#define ELLIPSIS "..."
#define ESCAPE_LENGTH 4

size_t text_escape(char *out, size_t size, const char *text, size_t length)
{
	size_t used = 0;
	size_t cut = 0; /* the last boundary that leaves room for the ellipsis */

	for (size_t i = 0; i < length; i++) {
		unsigned char byte = (unsigned char)text[i];
		bool printable = byte >= ' ' && byte <= '~';

		if (used + sizeof(ELLIPSIS) <= size)
			cut = used;
		if (used + (printable ? 1 : ESCAPE_LENGTH) >= size)
			return cut + (size_t)snprintf(out + cut, size - cut, ELLIPSIS);
		if (printable)
			out[used++] = (char)byte;
		else
			used += (size_t)snprintf(out + used, size - used, "\\x%02x", byte);
	}
	out[used] = '\0';
	return used;
}
