/* SPDX-License-Identifier: BSD-2-Clause */
/* Command lines and --help, from tables of flags. */
#ifndef TOOLS_LIB_OPTIONS_H
#define TOOLS_LIB_OPTIONS_H

#include "tool.h"

/* A table ends with a zeroed entry. */
struct flag {
	char letter;
	const char *name;
	const char *argument; /* NULL for a switch */
	const char *help;

	/* Where the argument goes: one of these. */
	uint32_t *number;
	const char **text;
	void (*take)(const char *argument);

	uint32_t value; /* what a switch stores, if not 1 */
	uint32_t min, max;
	const char *const *words; /* the number is min plus an index into this list */
};

/* clang-format off */
#define FLAG(letter_, name_, argument_, help_, ...) \
	{ .letter = (letter_), .name = (name_), .argument = (argument_), .help = (help_), __VA_ARGS__ }
#define FLAG_SWITCH(letter, name, help, target) FLAG(letter, name, NULL, help, .number = (target))
#define FLAG_NUMBER(letter, name, argument, help, target, min_, max_) \
	FLAG(letter, name, argument, help, .number = (target), .min = (min_), .max = (max_))
/* clang-format on */

/* -s, -h, -P and -v, as the four dtest programs have them. */
extern const struct flag dtest_family_flags[];

/* Adds the flags that all tools have. A word that is no flag goes to operand, which may be NULL. */
void options_parse(int argc, char **argv, const struct flag *family, const struct flag *own,
		   void (*operand)(const char *word));

noreturn void options_help(const char *unused);
noreturn void usage_error(const char *format, ...) PRINTF_LIKE(1);

/* Decimal or 0x, with an optional K, M or G. Each names `what` in its usage error. */
uint32_t parse_number(const char *what, const char *text, uint32_t min, uint32_t max);
uint32_t parse_word(const char *what, const char *text, const char *const *words);

/* Calls take for each item of a comma-separated list. */
void parse_list(const char *text, void (*take)(const char *item));

#endif
