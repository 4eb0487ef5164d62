/* SPDX-License-Identifier: BSD-2-Clause */
/* Command lines and --help, from tables of flags. */
#include "options.h"

#include <ctype.h>
#include <getopt.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "report.h"

#define MAX_FLAGS 48
/* getopt_long's codes for flags without a letter start here. */
#define FIRST_LONG_CODE 256

static const struct flag *flags[MAX_FLAGS];
static int flag_count;

static noreturn void print_version(const char *)
{
	printf("%s (%s) %s\n", tool.name, PACKAGE_NAME, PACKAGE_VERSION);
	exit(EXIT_SUCCESS);
}

static void take_cpu(const char *item)
{
	if (settings.cpu_count == ARRAY_SIZE(settings.cpus))
		usage_error("--cpu takes one CPU, or two with --loopback");
	settings.cpus[settings.cpu_count++] = parse_number("--cpu", item, 0, CPU_SETSIZE - 1);
}

static void take_cpus(const char *list)
{
	parse_list(list, take_cpu);
}

const struct flag dtest_family_flags[] = {
	FLAG_SWITCH('s', "server", "wait for a client (the default)", &settings.server),
	FLAG('h', "host", "HOST", "be the client of the server on HOST", .text = &settings.host),
	FLAG('P', "adapter", "NAME", "adapter (the first that opens)", .text = &settings.adapter),
	FLAG_SWITCH('v', "verbose", "describe each step", &settings.verbose),
	{ 0 },
};

static const char *const mode_names[] = { "poll", "wait", "cno", NULL };

static const struct flag common_flags[] = {
	FLAG_SWITCH(0, "loopback", "run both ends here, a process each", &settings.loopback),
	FLAG(0, "mode", "MODE", "take events by poll, wait or cno", .number = &settings.mode,
	     .words = mode_names, .min = MODE_POLL),
	FLAG(0, "cpu", "N[,M]", "run on CPU N, and a loopback server on M", .take = take_cpus),
	FLAG_NUMBER(0, "port", "N", "TCP port on which the two ends meet", &settings.port, 1,
		    65535),
	FLAG_NUMBER(0, "timeout", "SECONDS", "give up after so long with no progress (30)",
		    &settings.timeout, 1, 86400),
	FLAG(0, "json", NULL, "print results as JSON, an object a line", .number = &settings.format,
	     .value = FORMAT_JSON),
	FLAG(0, "csv", NULL, "print results as CSV", .number = &settings.format,
	     .value = FORMAT_CSV),
	FLAG(0, "version", NULL, "print the version", .take = print_version),
	FLAG(0, "help", NULL, "print this help", .take = options_help),
	{ 0 },
};

void options_help(const char *)
{
	printf("Usage: %s\n\n", tool.synopsis);
	for (int i = 0; i < flag_count; i++) {
		const struct flag *flag = flags[i];
		int width = flag->letter ? printf("  -%c, ", flag->letter) : printf("      ");

		width += printf("--%s %s", flag->name, flag->argument ? flag->argument : "");
		printf("%*s%s\n", MAX(28 - width, 1), "", flag->help);
	}
	printf("\nExamples:\n%s", tool.examples);
	exit(EXIT_SUCCESS);
}

static noreturn void refuse_command_line(void)
{
	fprintf(stderr, "Usage: %s\nTry '%s --help'.\n", tool.synopsis, tool.name);
	exit(tool.usage_status);
}

void usage_error(const char *format, ...)
{
	char message[512];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	make_printable(message);
	fprintf(stderr, "%s: %s\n", tool.name, message);
	refuse_command_line();
}

uint32_t parse_number(const char *what, const char *text, uint32_t min, uint32_t max)
{
	static const char units[] = "KMG";
	char *end;
	uint64_t value = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
	const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;

	if (unit && value <= UINT32_MAX) {
		value <<= 10 * (unit - units + 1);
		end++;
	}
	if (!isdigit((unsigned char)*text) || *end || value < min || value > max)
		usage_error("%s: expected a number from %u to %u, found '%s'", what, min, max,
			    text);
	return (uint32_t)value;
}

uint32_t parse_word(const char *what, const char *text, const char *const *words)
{
	char choices[256] = "";

	for (uint32_t i = 0; words[i]; i++) {
		size_t used = strlen(choices);

		if (!strcmp(text, words[i]))
			return i;
		snprintf(choices + used, sizeof(choices) - used, " %s", words[i]);
	}
	usage_error("%s: expected one of%s, found '%s'", what, choices, text);
}

void parse_list(const char *text, void (*take)(const char *item))
{
	size_t size = strlen(text) + 1;
	char *copy = memcpy(allocate(size, 1), text, size);

	for (char *rest = copy; rest;)
		take(strsep(&rest, ","));
	free(copy);
}

static void apply(const struct flag *flag, const char *argument)
{
	char what[32];

	if (flag->letter)
		snprintf(what, sizeof(what), "-%c/--%s", flag->letter, flag->name);
	else
		snprintf(what, sizeof(what), "--%s", flag->name);

	if (flag->take)
		flag->take(argument);
	else if (flag->text)
		*flag->text = argument;
	else if (!flag->argument)
		*flag->number = MAX(flag->value, 1);
	else if (flag->words)
		*flag->number = flag->min + parse_word(what, argument, flag->words);
	else
		*flag->number = parse_number(what, argument, flag->min, flag->max);
}

static void add_flags(const struct flag *table)
{
	for (; table->name && flag_count < MAX_FLAGS; table++)
		flags[flag_count++] = table;
}

void options_parse(int argc, char **argv, const struct flag *family, const struct flag *own,
		   void (*operand)(const char *word))
{
	struct option longs[MAX_FLAGS + 1] = {};
	char letters[2 * MAX_FLAGS + 2] = "-"; /* operands come back in their place, as code 1 */
	char *letter = letters + 1;
	int code;

	add_flags(family);
	add_flags(own);
	add_flags(common_flags);
	for (int i = 0; i < flag_count; i++) {
		longs[i].name = flags[i]->name;
		longs[i].has_arg = flags[i]->argument ? required_argument : no_argument;
		longs[i].val = flags[i]->letter ? flags[i]->letter : FIRST_LONG_CODE + i;
		if (flags[i]->letter)
			*letter++ = flags[i]->letter;
		if (flags[i]->letter && flags[i]->argument)
			*letter++ = ':';
	}

	while ((code = getopt_long(argc, argv, letters, longs, NULL)) != -1) {
		if (code == '?')
			refuse_command_line();
		if (code == 1 && !operand)
			usage_error("unexpected '%s'", optarg);
		if (code == 1)
			operand(optarg);
		for (int i = 0; i < flag_count; i++)
			if (longs[i].val == code)
				apply(flags[i], optarg);
	}
	if (optind < argc)
		usage_error("unexpected '%s'", argv[optind]);
	if (settings.loopback && (settings.host || settings.server))
		usage_error("--loopback is both ends, so it takes no host and no --server");
	if (settings.cpu_count > 1 && !settings.loopback)
		usage_error("--cpu takes one CPU, or two with --loopback");
	report_start();
}
