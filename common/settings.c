/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads the environment variables that a DAT_SETTING declares. */
#include "common/settings.h"

#include "common/log.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* A job script saved on Windows leaves a carriage return in every value. */
#define BLANKS " \t\r\n"
#define SEPARATORS "," BLANKS

static bool parse_item(const DAT_SETTING *setting, const char *item, size_t length, uint32_t *value)
{
	unsigned long long number;
	char *end;

	for (const DAT_SETTING_WORD *word = setting->words; word && word->word; word++) {
		if (strlen(word->word) == length && strncasecmp(word->word, item, length) == 0) {
			*value = word->value;
			return true;
		}
	}
	if (*item < '0' || *item > '9')
		return false;
	number = strtoull(item, &end, 0);
	if (end != item + length || number > UINT32_MAX)
		return false;
	*value = (uint32_t)number;
	return setting->kind == DAT_SETTING_MASK ||
	       (number >= setting->minimum && number <= setting->maximum);
}

bool setting_parse(const DAT_SETTING *setting, const char *text, uint32_t *value)
{
	const char *separators = setting->kind == DAT_SETTING_MASK ? SEPARATORS : BLANKS;
	uint32_t total = 0;
	size_t items = 0;

	for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
		size_t length = strcspn(text, separators);
		uint32_t item;

		if (!parse_item(setting, text, length, &item))
			return false;
		total |= item;
		items++;
		text += length;
	}
	if (items == 0 || (items > 1 && setting->kind != DAT_SETTING_MASK))
		return false;
	*value = total;
	return true;
}

void setting_syntax(const DAT_SETTING *setting, char syntax[SETTING_SYNTAX_MAX])
{
	if (setting->kind == DAT_SETTING_MASK)
		snprintf(syntax, SETTING_SYNTAX_MAX, "a comma-separated list of numbers");
	else
		snprintf(syntax, SETTING_SYNTAX_MAX, "a number from %u to %u", setting->minimum,
			 setting->maximum);

	for (const DAT_SETTING_WORD *word = setting->words; word && word->word; word++) {
		size_t used = strlen(syntax);

		snprintf(syntax + used, SETTING_SYNTAX_MAX - used, "%s %s",
			 word == setting->words ? ", or" : ",", word->word);
	}
}

uint32_t setting_number(const DAT_SETTING *setting)
{
	const char *text = setting_text(setting);
	uint32_t value = setting->default_value;
	char syntax[SETTING_SYNTAX_MAX];

	if (text && setting->kind != DAT_SETTING_IGNORED && !setting_parse(setting, text, &value)) {
		setting_syntax(setting, syntax);
		log_failure("%s: expected %s, found \"%s\"; using %u", setting->name, syntax, text,
			    value);
	}
	return value;
}

const char *setting_text(const DAT_SETTING *setting)
{
	const char *text = secure_getenv(setting->name);

	return text && *text ? text : NULL;
}
