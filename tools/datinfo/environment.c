/* SPDX-License-Identifier: BSD-2-Clause */
/* The settings of the registry and of each configured provider, and the unknown variables. */
#include "tools/datinfo/datinfo.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef const DAT_SETTING *(*setting_source)(DAT_COUNT index);

struct listing {
	struct report *report;
	const DAT_SETTING **shown;
	size_t count;
	bool all_valid;
};

/* Providers share most settings, though some have a default of their own. */
static bool is_shown(const struct listing *listing, const DAT_SETTING *setting)
{
	for (size_t i = 0; i < listing->count; i++) {
		const DAT_SETTING *other = listing->shown[i];

		if (strcmp(other->name, setting->name) == 0 &&
		    other->default_value == setting->default_value && other->kind == setting->kind)
			return true;
	}
	return false;
}

static bool is_numeric(const DAT_SETTING *setting)
{
	return setting->kind == DAT_SETTING_NUMBER || setting->kind == DAT_SETTING_MASK;
}

static void write_json(struct report *report, const char *owner, const DAT_SETTING *setting,
		       const DAT_SETTING_VALUE *value)
{
	json_open(report->json, NULL, '{');
	report_text(report, "name", setting->name);
	report_text(report, "library", owner);
	report_text(report, "help", setting->help);
	report_text(report, "text", value->text);
	report_boolean(report, "valid", value->is_valid);
	report_boolean(report, "ignored", setting->kind == DAT_SETTING_IGNORED);
	if (is_numeric(setting)) {
		report_number(report, "value", value->number);
		report_number(report, "default", setting->default_value);
		report_text(report, "syntax", value->syntax);
	}
	json_close(report->json, '}');
}

static void print_number(struct report *report, const char *label, const DAT_SETTING *setting,
			 DAT_UINT32 number)
{
	for (const DAT_SETTING_WORD *word = setting->words; word && word->word; word++) {
		if (setting->kind == DAT_SETTING_NUMBER && word->value == number) {
			report_print(report, TONE_PLAIN, "%s%s", label, word->word);
			return;
		}
	}
	report_print(report, TONE_PLAIN, setting->kind == DAT_SETTING_MASK ? "%s%#x" : "%s%u",
		     label, number);
}

static void print_setting(struct report *report, const DAT_SETTING *setting,
			  const DAT_SETTING_VALUE *value)
{
	report_print(report, TONE_HEADING, "  %s", setting->name);
	if (value->text)
		report_print(report, value->is_valid ? TONE_GOOD : TONE_BAD, "=%s%s", value->text,
			     value->is_valid ? "" : " is not valid");
	else
		report_print(report, TONE_PLAIN, " is unset");
	if (is_numeric(setting)) {
		print_number(report, "; value ", setting, value->number);
		print_number(report, ", default ", setting, setting->default_value);
	} else if (setting->kind == DAT_SETTING_IGNORED) {
		report_print(report, TONE_PLAIN, "; it has no effect");
	}
	report_newline(report);
	if (setting->help) {
		report_print(report, TONE_PLAIN, "      %s", setting->help);
		report_newline(report);
	}
	if (is_numeric(setting)) {
		report_print(report, TONE_PLAIN, "      Takes %s.", value->syntax);
		report_newline(report);
	}
}

static void show_settings(struct listing *listing, const char *owner, setting_source source)
{
	struct report *report = listing->report;
	bool has_heading = false;
	const DAT_SETTING *setting;

	for (DAT_COUNT index = 0; (setting = source(index)); index++) {
		DAT_SETTING_VALUE value;

		if (is_shown(listing, setting))
			continue;
		listing->shown = allocated(
			reallocarray(listing->shown, listing->count + 1, sizeof(DAT_SETTING *)));
		listing->shown[listing->count++] = setting;

		dat_setting_read(setting, &value);
		listing->all_valid = listing->all_valid && value.is_valid;
		if (report->json) {
			write_json(report, owner, setting, &value);
		} else if (value.text || report->is_verbose) {
			if (!has_heading) {
				report_print(report, TONE_HEADING, "%s", owner);
				report_newline(report);
			}
			has_heading = true;
			print_setting(report, setting, &value);
		}
	}
}

static bool is_unknown(const struct listing *listing, const char *name)
{
	for (size_t i = 0; i < listing->count; i++) {
		if (strcmp(listing->shown[i]->name, name) == 0)
			return false;
	}
	return strncmp(name, "DAPL_", strlen("DAPL_")) == 0 ||
	       strncmp(name, "DAT_", strlen("DAT_")) == 0;
}

static void show_unknown(const struct listing *listing)
{
	struct report *report = listing->report;

	report_begin_list(report, "unknown");
	for (char **variable = environ; *variable; variable++) {
		char *name = allocated(strndup(*variable, strcspn(*variable, "=")));

		if (is_unknown(listing, name)) {
			if (report->json)
				json_text(report->json, NULL, name);
			report_print(report, TONE_DOUBTFUL, "unknown:");
			report_print(report, TONE_PLAIN,
				     " %s is set, but no configured provider declares it", name);
			report_newline(report);
		}
		free(name);
	}
	report_end_list(report);
}

bool show_environment(struct report *report, const DAT_CONFIG *config)
{
	struct listing listing = { .report = report, .all_valid = true };

	report_problems(report, config);
	report_begin_list(report, "settings");
	show_settings(&listing, "libdat2.so.2", dat_registry_setting);
	for (const DAT_CONFIG_ENTRY *entry = config->entries; entry; entry = entry->next) {
		DAT_PROBE probe;

		dat_registry_probe(entry, DAT_OPEN_STEP_LIBRARY, &probe);
		if (probe.descriptor && probe.descriptor->setting)
			show_settings(&listing, basename(entry->library),
				      probe.descriptor->setting);
	}
	report_end_list(report);
	show_unknown(&listing);
	if (!report->is_verbose) {
		report_print(report, TONE_PLAIN, "\"datinfo --env -v\" shows all %zu settings.",
			     listing.count);
		report_newline(report);
	}
	free(listing.shown);
	return listing.all_valid;
}
