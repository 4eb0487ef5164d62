/* SPDX-License-Identifier: BSD-2-Clause */
/* The registry's environment variables, and the log that two of them control. */
#include "dat/settings.h"

#include "common/log.h"
#include "common/settings.h"
#include "dat/trace/trace.h"

#include <assert.h>
#include <dat2/dat_diagnostics.h>
#include <pthread.h>

static const DAT_SETTING_WORD topic_words[] = {
	{ "none", 0 },
	{ "error", TOPIC_ERRORS },
	{ "note", TOPIC_NOTES },
	{ "config", TOPIC_CONFIG },
	{ "registry", TOPIC_REGISTRY },
	{ "provider", TOPIC_PROVIDERS },
	{ "open", TOPIC_OPENS },
	{ "all", UINT32_MAX },
	{ NULL, 0 },
};

static const DAT_SETTING override = {
	.name = "DAT_OVERRIDE",
	.help = "the one configuration file to read, in place of all others",
	.kind = DAT_SETTING_TEXT,
};

static const DAT_SETTING debug_type = {
	.name = "DAT_DBG_TYPE",
	.help = "what the registry logs",
	.kind = DAT_SETTING_MASK,
	.default_value = TOPIC_ERRORS,
	.words = topic_words,
};

static const DAT_SETTING debug_destination = {
	.name = "DAT_DBG_DEST",
	.help = "where the registry logs",
	.kind = DAT_SETTING_MASK,
	.default_value = LOG_TO_STDERR,
	.words = log_destination_words,
};

static const DAT_SETTING *const settings[] = {
	&override,	     &debug_type,	   &debug_destination, &trace_folder_setting,
	&trace_size_setting, &trace_stats_setting,
};

static pthread_once_t configured = PTHREAD_ONCE_INIT;
static uint32_t topics;
static uint32_t destinations;

static void configure_log(void)
{
	topics = log_is_silenced() && !setting_text(&debug_type) ? 0 : setting_number(&debug_type);
	destinations = setting_number(&debug_destination);
}

void registry_log(enum registry_topic topic, const char *format, ...)
{
	va_list arguments;

	pthread_once(&configured, configure_log);
	if (!(topics & topic))
		return;
	va_start(arguments, format);
	log_write("dat", destinations, format, arguments);
	va_end(arguments);
}

void registry_log_failure(const char *format, ...)
{
	va_list arguments;

	pthread_once(&configured, configure_log);
	if (!(topics & TOPIC_ERRORS))
		return;
	va_start(arguments, format);
	log_write_failure("dat", destinations, format, arguments);
	va_end(arguments);
}

bool registry_has_partition(void)
{
	static const DAT_SETTING pkey = { .name = "DAPL_IB_PKEY", .kind = DAT_SETTING_NUMBER };
	const char *text = setting_text(&pkey);
	uint32_t zero;

	/* Its range here holds only 0, which is the default partition. */
	return text && !setting_parse(&pkey, text, &zero);
}

const char *registry_override(void)
{
	return setting_text(&override);
}

const DAT_SETTING *dat_registry_setting(DAT_COUNT index)
{
	return index >= 0 && (size_t)index < ARRAY_SIZE(settings) ? settings[index] : NULL;
}

DAT_RETURN dat_setting_read(const DAT_SETTING *setting, DAT_SETTING_VALUE *value)
{
	static_assert(sizeof(value->syntax) >= SETTING_SYNTAX_MAX, "room for the syntax");

	if (!setting || !value)
		return DAT_FAILURE(DAT_INVALID_PARAMETER,
				   setting ? DAT_INVALID_ARG2 : DAT_INVALID_ARG1);
	*value = (DAT_SETTING_VALUE){
		.text = setting_text(setting),
		.number = setting->default_value,
		.is_valid = DAT_TRUE,
	};
	if (setting->kind == DAT_SETTING_NUMBER || setting->kind == DAT_SETTING_MASK) {
		setting_syntax(setting, value->syntax);
		if (value->text && !setting_parse(setting, value->text, &value->number))
			value->is_valid = DAT_FALSE;
	}
	return DAT_SUCCESS;
}
