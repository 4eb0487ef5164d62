/* SPDX-License-Identifier: BSD-2-Clause */
/* Listing, opening and closing through fake providers: the code and the reason of each failure. */
#include "test/unit/unit.h"

#include <dat2/dat_diagnostics.h>
#include <dat2/dat_ib_extensions.h>
#include <dat2/dat_registry.h>
#include <dlfcn.h>
#include <pthread.h>

#define LINE(name, kind, library, params) \
	name " " kind " " library " dapl.2.0 \"" params "\" \"\"\n"
#define PLAIN "u2.0 nonthreadsafe default"
#define FAKE "libdatfake.so"
#define LISTED_MAX 64
#define IA_LIMIT 4095

static const char *const lines[] = {
	LINE("old", "u1.2 nonthreadsafe default", FAKE, "mlx5_0"),
	LINE("plain", PLAIN, FAKE, "mlx5_0 1"),
	LINE("*", PLAIN, FAKE, ""),
	LINE("both", "u1.2 nonthreadsafe default", FAKE, "mlx5_0 old"),
	LINE("both", "u2.0 threadsafe default", FAKE, "mlx5_0 safe"),
	LINE("both", PLAIN, FAKE, "mlx5_0 exact"),
	LINE("safe", "u2.0 threadsafe default", FAKE, "mlx5_0"),
	LINE("later", "u2.1 nonthreadsafe default", FAKE, "mlx5_0"),
	LINE("off", "u2.0 nonthreadsafe nondefault", FAKE, "mlx5_0"),
	LINE("gone", PLAIN, "libdatgone.so", ""),
	LINE("stranger", PLAIN, "libdat2.so.2", ""),
	LINE("shy", PLAIN, FAKE, "decline"),
	LINE("mute", PLAIN, "libdatfakeold.so", "fail 0x40000 unheard"),
	LINE("down", PLAIN, FAKE, "fail 0x80120062 port 1 is down"),
	LINE("chain", PLAIN, "libdatgone.so", ""),
	LINE("chain", PLAIN, FAKE, "absent0"),
	LINE("chain", PLAIN, FAKE, "mlx5_1 last"),
	LINE("broken-chain", PLAIN, "libdatgone.so", ""),
	LINE("broken-chain", PLAIN, FAKE, "absent1"),
	LINE("found-second", PLAIN, FAKE, "absent2"),
	LINE("yes", PLAIN, FAKE, "related"),
	LINE("no", PLAIN, FAKE, "unrelated"),
	LINE("*", "u2.0 threadsafe default", FAKE, ""),
	LINE("*", "u2.0 nonthreadsafe nondefault", "libdatgone.so", ""),
};

static DAT_RETURN open_as(const char *name, DAT_UINT32 major, DAT_UINT32 minor,
			  DAT_BOOLEAN thread_safe, DAT_IA_HANDLE *ia)
{
	DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;

	return dat_ia_openv((char *)name, 8, &async_evd, ia, major, minor, thread_safe);
}

static DAT_IA_HANDLE must_open(const char *name)
{
	DAT_IA_HANDLE ia = DAT_HANDLE_NULL;

	assert_success(open_as(name, 2, 0, DAT_FALSE, &ia));
	assert_string_equal(dat_ia_open_failure(), "");
	return ia;
}

static void close_expecting(DAT_IA_HANDLE ia, const char *params)
{
	DAT_IA_ATTR attr;

	assert_success(dat_ia_query(ia, NULL, DAT_IA_FIELD_ALL, &attr, 0, NULL));
	assert_string_equal(attr.adapter_name, params);
	assert_success(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
}

static int registered_count(void)
{
	void *library = dlopen(FAKE, RTLD_NOW | RTLD_NOLOAD);

	return library ? *(int *)dlsym(library, "fake_registered_count") : 0;
}

static DAT_COUNT list(DAT_PROVIDER_INFO infos[LISTED_MAX], DAT_COUNT capacity)
{
	DAT_PROVIDER_INFO *pointers[LISTED_MAX] = {};
	DAT_COUNT count;

	for (DAT_COUNT i = 0; i < capacity; i++)
		pointers[i] = &infos[i];
	assert_success(dat_registry_list_providers(capacity, &count, pointers));
	return count;
}

/* First, as discovery happens only once. */
TEST(a_named_entry_opens_without_discovery)
{
	DAT_IA_HANDLE ia = must_open("plain");
	const DAT_CONFIG_ENTRY *entry = dat_ia_config_entry(ia);

	assert_int_equal(entry->line, 2);
	for (; entry; entry = entry->next)
		assert_false(entry->is_discovered);
	close_expecting(ia, "mlx5_0 1");
	assert_null(dat_ia_config_entry(ia));
}

TEST(offers_follow_named_entries_by_rank_and_no_key_is_listed_twice)
{
	DAT_PROVIDER_INFO infos[LISTED_MAX];
	DAT_COUNT count = list(infos, LISTED_MAX);
	char names[1024] = "";

	for (DAT_COUNT i = 0; i < count; i++)
		snprintf(names + strlen(names), sizeof(names) - strlen(names), "%.32s%s ",
			 infos[i].ia_name, infos[i].is_thread_safe ? "+" : "");
	assert_string_equal(names, "old plain both both+ both safe+ later gone stranger shy mute "
				   "down chain broken-chain found-second yes no found-first "
				   "found-first+ found-second+ found-third found-third+ ");
}

TEST(a_short_list_is_filled_and_an_empty_one_gets_the_count)
{
	DAT_PROVIDER_INFO infos[LISTED_MAX];
	DAT_PROVIDER_INFO *holed[] = { &infos[0], NULL };
	DAT_COUNT count = 0;

	assert_int_equal(list(infos, 8), 8);
	assert_failure(dat_registry_list_providers(0, &count, NULL), DAT_INVALID_PARAMETER,
		       DAT_INVALID_ARG1);
	assert_int_equal(count, list(infos, LISTED_MAX));
	assert_failure(dat_registry_list_providers(1, NULL, holed), DAT_INVALID_PARAMETER,
		       DAT_INVALID_ARG2);
	assert_failure(dat_registry_list_providers(1, &count, NULL), DAT_INVALID_PARAMETER,
		       DAT_INVALID_ARG3);
	assert_failure(dat_registry_list_providers(2, &count, holed), DAT_INVALID_PARAMETER,
		       DAT_INVALID_ARG3);
}

TEST(opened_with_their_own_versions_only_the_api_1_entries_are_refused)
{
	DAT_PROVIDER_INFO infos[LISTED_MAX];
	DAT_COUNT count = list(infos, 7);
	int refused = 0;

	for (const DAT_PROVIDER_INFO *info = infos; info < infos + count; info++) {
		DAT_IA_HANDLE ia;
		DAT_RETURN status = open_as(info->ia_name, info->dapl_version_major,
					    info->dapl_version_minor, info->is_thread_safe, &ia);

		if (info->dapl_version_major == 1) {
			assert_failure(status, DAT_PROVIDER_NOT_FOUND, DAT_MAJOR_NOT_FOUND);
			refused++;
		} else {
			assert_success(status);
			assert_success(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
		}
	}
	assert_int_equal(refused, 2);
}

TEST(each_cause_has_its_code_and_its_reason)
{
#define NOT_FOUND(subtype) DAT_FAILURE(DAT_PROVIDER_NOT_FOUND, subtype)
#define UNREGISTERED NOT_FOUND(DAT_NAME_NOT_REGISTERED)
	static const struct {
		const char *name;
		DAT_UINT32 major, minor;
		DAT_BOOLEAN thread_safe;
		DAT_RETURN status;
		const char *reason;
	} cases[] = {
		{ "Plane", 2, 0, DAT_FALSE, UNREGISTERED, "the nearest name is \"plain\"" },
		{ "found-fourth", 2, 0, DAT_FALSE, UNREGISTERED, "no such adapter" },
		{ "*", 2, 0, DAT_FALSE, UNREGISTERED, "no such adapter" },
		{ "", 2, 0, DAT_FALSE, UNREGISTERED, "no such adapter" },
		{ "off", 2, 0, DAT_FALSE, UNREGISTERED, "marked nondefault" },
		{ "old", 2, 0, DAT_FALSE, NOT_FOUND(DAT_MAJOR_NOT_FOUND), "is for API 1.2" },
		{ "plain", 1, 2, DAT_FALSE, NOT_FOUND(DAT_MAJOR_NOT_FOUND), "asks for 1.2" },
		{ "plain", 3, 0, DAT_FALSE, NOT_FOUND(DAT_MAJOR_NOT_FOUND), "asks for 3.0" },
		{ "plain", 2, 1, DAT_FALSE, NOT_FOUND(DAT_MINOR_NOT_FOUND), "asks for 2.1" },
		{ "both", 2, 1, DAT_FALSE, NOT_FOUND(DAT_MINOR_NOT_FOUND), "asks for 2.1" },
		{ "plain", 2, 0, DAT_TRUE, NOT_FOUND(DAT_THREAD_SAFETY_NOT_FOUND),
		  "asks for threadsafe" },
		{ "gone", 2, 0, DAT_FALSE, UNREGISTERED,
		  "libdatgone.so: cannot open shared object" },
		{ "stranger", 2, 0, DAT_FALSE, UNREGISTERED, "has no dat_provider_init" },
		{ "shy", 2, 0, DAT_FALSE, UNREGISTERED, "did not register the name" },
		{ "mute", 2, 0, DAT_FALSE, DAT_INTERNAL_ERROR,
		  "DAT_INTERNAL_ERROR and gave no reason" },
		{ "down", 2, 0, DAT_FALSE, 0x80120062, "port 1 is down (/proc/self/fd/" },
		{ "broken-chain", 2, 0, DAT_FALSE, 0x80120000, ":18); no device absent1" },
		{ NULL, 2, 0, DAT_FALSE, 0x80060025, "the name is NULL" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		DAT_IA_HANDLE ia = &ia;
		DAT_RETURN status = open_as(cases[i].name, cases[i].major, cases[i].minor,
					    cases[i].thread_safe, &ia);

		assert_contains(dat_ia_open_failure(), cases[i].reason);
		assert_int_equal(status, cases[i].status);
		assert_ptr_equal(ia, &ia);
		assert_int_equal(registered_count(), 0);
	}
}

TEST(bad_arguments_are_refused)
{
	char name[DAT_NAME_MAX_LENGTH + 1] = "";
	DAT_IA_HANDLE ia;
	DAT_PROBE probe;

	memset(name, 'n', DAT_NAME_MAX_LENGTH);
	assert_failure(open_as(name, 2, 0, DAT_FALSE, &ia), DAT_INVALID_PARAMETER,
		       DAT_INVALID_ARG1);
	assert_failure(open_as(name + 1, 2, 0, DAT_FALSE, &ia), DAT_PROVIDER_NOT_FOUND,
		       DAT_NAME_NOT_REGISTERED);
	assert_failure(open_as("plain", 2, 0, DAT_FALSE, NULL), DAT_INVALID_HANDLE,
		       DAT_INVALID_HANDLE_IA);
	assert_failure(dat_ia_open("plain", 8, NULL, &ia), DAT_INVALID_PARAMETER, DAT_INVALID_ARG3);
	assert_failure(dat_registry_probe(NULL, DAT_OPEN_STEP_DEVICE, &probe),
		       DAT_INVALID_PARAMETER, DAT_INVALID_ARG1);
}

TEST(an_entry_serves_callers_that_ask_for_less_but_an_exact_one_comes_first)
{
	DAT_IA_HANDLE ia;

	close_expecting(must_open("safe"), "mlx5_0");
	close_expecting(must_open("later"), "mlx5_0");
	close_expecting(must_open("both"), "mlx5_0 exact");
	assert_success(open_as("both", 2, 0, DAT_TRUE, &ia));
	close_expecting(ia, "mlx5_0 safe");
}

TEST(entries_of_one_name_are_tried_in_turn_and_then_the_discovered_one)
{
	DAT_IA_HANDLE first = must_open("chain");

	close_expecting(must_open("chain"), "mlx5_1 last");
	close_expecting(first, "mlx5_1 last");
	close_expecting(must_open("found-second"), "mlx5_1 1");
}

TEST(a_provider_is_finished_with_only_after_the_last_close)
{
	DAT_IA_HANDLE first = must_open("safe");
	DAT_IA_HANDLE second = must_open("safe");

	assert_int_equal(registered_count(), 1);
	assert_success(dat_ia_close(first, DAT_CLOSE_ABRUPT_FLAG));
	assert_failure(dat_ia_close(first, DAT_CLOSE_ABRUPT_FLAG), DAT_INVALID_HANDLE,
		       DAT_INVALID_HANDLE_IA);
	assert_failure(dat_ia_close(second, DAT_CLOSE_GRACEFUL_FLAG), DAT_INVALID_STATE,
		       DAT_INVALID_STATE_IA_IN_USE);
	assert_failure(dat_ia_close(&first, DAT_CLOSE_ABRUPT_FLAG), DAT_INVALID_HANDLE,
		       DAT_INVALID_HANDLE_IA);
	assert_int_equal(registered_count(), 1);
	close_expecting(second, "mlx5_0");
	assert_int_equal(registered_count(), 0);
}

TEST(ia_handles_are_the_lowest_free_integers_up_to_the_limit)
{
	DAT_IA_HANDLE object;
	DAT_IA_HANDLE ia;

	for (unsigned long i = 1; i <= IA_LIMIT; i++)
		assert_int_equal(DAT_IA_HANDLE_TO_UL(must_open("plain")), i);
	assert_int_equal(DAT_GET_TYPE(open_as("plain", 2, 0, DAT_FALSE, &ia)),
			 DAT_INSUFFICIENT_RESOURCES);
	assert_contains(dat_ia_open_failure(), "4095 IAs open");

	close_expecting(DAT_UL_TO_IA_HANDLE(70), "mlx5_0 1");
	assert_failure(dats_get_ia_handle(DAT_UL_TO_IA_HANDLE(70), &object), DAT_INVALID_HANDLE,
		       DAT_INVALID_HANDLE_IA);
	assert_success(dats_get_ia_handle(must_open("plain"), &object));
	assert_success(dats_get_ia_handle(object, &ia));
	assert_int_equal(DAT_IA_HANDLE_TO_UL(ia), 70);
	assert_failure(dats_get_ia_handle(&ia, &ia), DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_IA);

	for (unsigned long i = 1; i <= IA_LIMIT; i++)
		assert_success(dat_ia_close(DAT_UL_TO_IA_HANDLE(i), DAT_CLOSE_ABRUPT_FLAG));
}

TEST(a_query_only_open_holds_the_provider_until_it_is_closed)
{
	DAT_IA_ATTR attr;
	DAT_HANDLE handle;

	assert_success(dat_ib_open_query("chain", &handle, DAT_IA_FIELD_ALL, &attr, 0, NULL));
	assert_string_equal(attr.adapter_name, "mlx5_1 last");
	close_expecting(must_open("chain"), "mlx5_1 last");
	assert_int_equal(registered_count(), 1);
	assert_failure(dat_ib_close_query(&attr), DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_IA);
	assert_success(dat_ib_close_query(handle));
	assert_int_equal(registered_count(), 0);
	assert_failure(dat_ib_close_query(handle), DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_IA);

	assert_int_equal(dat_ib_open_query("down", &handle, 0, NULL, 0, NULL), 0x80120062);
	assert_contains(dat_ia_open_failure(), "port 1 is down");
	assert_failure(dat_ib_open_query("plain", NULL, 0, NULL, 0, NULL), DAT_INVALID_HANDLE,
		       DAT_INVALID_HANDLE_IA);
	assert_failure(dat_ib_open_query(NULL, &handle, 0, NULL, 0, NULL), DAT_INVALID_PARAMETER,
		       DAT_INVALID_ARG1);
}

TEST(both_providers_are_asked_whether_they_are_related)
{
	static const struct {
		char *first, *second;
		DAT_HA_RELATIONSHIP expected;
	} cases[] = {
		{ "yes", "yes", DAT_HA_TRUE },	     { "no", "no", DAT_HA_FALSE },
		{ "yes", "no", DAT_HA_CONFLICTING }, { "plain", "yes", DAT_HA_TRUE },
		{ "no", "plain", DAT_HA_FALSE },     { "plain", "safe", DAT_HA_UNKNOWN },
	};
	DAT_HA_RELATIONSHIP answer;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_success(
			dat_registry_providers_related(cases[i].first, cases[i].second, &answer));
		assert_int_equal(answer, cases[i].expected);
	}
	assert_failure(dat_registry_providers_related("yes", "gone", &answer),
		       DAT_PROVIDER_NOT_FOUND, DAT_NAME_NOT_REGISTERED);
	assert_failure(dat_registry_providers_related("yes", NULL, &answer), DAT_INVALID_PARAMETER,
		       DAT_INVALID_ARG2);
	assert_failure(dat_registry_providers_related("yes", "no", NULL), DAT_INVALID_PARAMETER,
		       DAT_INVALID_ARG3);
}

TEST(a_probe_stops_where_it_is_told_to)
{
	DAT_IA_HANDLE ia = must_open("chain");
	const DAT_CONFIG_ENTRY *absent = dat_ia_config_entry(ia)->shadowed_by->next;
	DAT_PROBE probe;

	assert_int_not_equal(dat_registry_probe(absent, DAT_OPEN_STEP_DEVICE, &probe), DAT_SUCCESS);
	assert_contains(dat_ia_open_failure(), "the name is in use");
	close_expecting(ia, "mlx5_1 last");

	for (DAT_OPEN_STEP last = DAT_OPEN_STEP_ENTRY; last <= DAT_OPEN_STEP_DEVICE; last++) {
		assert_int_equal(dat_registry_probe(absent, last, &probe) == DAT_SUCCESS,
				 last < DAT_OPEN_STEP_DEVICE);
		assert_int_equal(probe.step, last);
		assert_int_equal(probe.descriptor != NULL, last >= DAT_OPEN_STEP_LIBRARY);
		assert_null(probe.ia);
		assert_int_equal(registered_count(), 0);
	}
	assert_string_equal(dat_ia_open_failure(), "no device absent0");
}

/* Returns NULL if all went well. */
static void *churn(void *failing_name)
{
	for (int round = 0; round < 300; round++) {
		DAT_IA_HANDLE converted;
		DAT_IA_HANDLE ia;

		if (open_as("chain", 2, 0, DAT_FALSE, &ia) != DAT_SUCCESS ||
		    dats_get_ia_handle(ia, &converted) != DAT_SUCCESS ||
		    dats_get_ia_handle(converted, &converted) != DAT_SUCCESS || converted != ia ||
		    open_as(failing_name, 2, 0, DAT_FALSE, &converted) == DAT_SUCCESS ||
		    dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG) != DAT_SUCCESS ||
		    !strstr(dat_ia_open_failure(), failing_name))
			return failing_name;
	}
	return NULL;
}

TEST(threads_open_and_close_at_once_and_each_has_its_own_reason)
{
	static char *const failing_names[] = { "gone", "down", "gone", "down" };
	pthread_t threads[ARRAY_SIZE(failing_names)];

	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		assert_int_equal(pthread_create(&threads[i], NULL, churn, failing_names[i]), 0);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
		void *failed;

		pthread_join(threads[i], &failed);
		assert_null(failed);
	}
	assert_int_equal(registered_count(), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_named_entry_opens_without_discovery),
		cmocka_unit_test(offers_follow_named_entries_by_rank_and_no_key_is_listed_twice),
		cmocka_unit_test(a_short_list_is_filled_and_an_empty_one_gets_the_count),
		cmocka_unit_test(opened_with_their_own_versions_only_the_api_1_entries_are_refused),
		cmocka_unit_test(each_cause_has_its_code_and_its_reason),
		cmocka_unit_test(bad_arguments_are_refused),
		cmocka_unit_test(
			an_entry_serves_callers_that_ask_for_less_but_an_exact_one_comes_first),
		cmocka_unit_test(entries_of_one_name_are_tried_in_turn_and_then_the_discovered_one),
		cmocka_unit_test(a_provider_is_finished_with_only_after_the_last_close),
		cmocka_unit_test(ia_handles_are_the_lowest_free_integers_up_to_the_limit),
		cmocka_unit_test(a_query_only_open_holds_the_provider_until_it_is_closed),
		cmocka_unit_test(both_providers_are_asked_whether_they_are_related),
		cmocka_unit_test(a_probe_stops_where_it_is_told_to),
		cmocka_unit_test(threads_open_and_close_at_once_and_each_has_its_own_reason),
	};
	char text[4096];
	char *end = text;

	for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
		end = stpcpy(end, lines[i]);
	use_configuration(text);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
