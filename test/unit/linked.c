/* SPDX-License-Identifier: BSD-2-Clause */
/* A provider that the program links and registers itself needs no configuration. */
#include "test/unit/unit.h"

#include <dat2/dat_diagnostics.h>
#include <dat2/dat_registry.h>

static DAT_PROVIDER_INFO info = { "mine", 2, 0, DAT_FALSE };

TEST(it_opens_before_any_file_is_read_and_is_not_listed)
{
	DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
	DAT_IA_HANDLE ia;
	DAT_COUNT count;

	use_configuration("");
	dat_provider_init(&info, "mlx5_0");
	assert_success(dat_ia_open("mine", 8, &async_evd, &ia));
	assert_null(dat_ia_config_entry(ia));

	use_configuration("other u2.0 nonthreadsafe default libdatgone.so dapl.2.0 \"\" \"\"\n");
	dat_registry_list_providers(0, &count, NULL);
	assert_int_equal(count, 1);
	assert_string_equal(dat_registry_config()->entries->ia_name, "other");
	assert_success(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
	dat_provider_fini(&info);
}

TEST(it_stays_registered_until_the_program_removes_it)
{
	DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
	const DAT_PROVIDER table = {};
	DAT_IA_HANDLE ia;

	dat_provider_init(&info, "mlx5_0");
	assert_success(dat_ia_open("mine", 8, &async_evd, &ia));
	assert_failure(dat_registry_remove_provider(&table, &info), DAT_PROVIDER_IN_USE, 0);
	assert_success(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
	assert_failure(dat_registry_add_provider(&table, &info), DAT_PROVIDER_ALREADY_REGISTERED,
		       0);
	dat_provider_fini(&info);
	assert_failure(dat_registry_remove_provider(&table, &info), DAT_PROVIDER_NOT_FOUND,
		       DAT_NAME_NOT_REGISTERED);
	assert_failure(dat_registry_add_provider(NULL, &info), DAT_INVALID_PARAMETER,
		       DAT_INVALID_ARG1);
	assert_failure(dat_registry_remove_provider(&table, NULL), DAT_INVALID_PARAMETER,
		       DAT_INVALID_ARG2);
}

TEST(its_failures_have_reasons)
{
	DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
	DAT_IA_HANDLE ia;

	dat_provider_init(&info, "absent0");
	assert_failure(dat_ia_open("mine", 8, &async_evd, &ia), DAT_INVALID_ADDRESS, 0);
	assert_string_equal(dat_ia_open_failure(), "no device absent0");
	assert_failure(dat_ia_openv("mine", 8, &async_evd, &ia, 2, 0, DAT_TRUE),
		       DAT_PROVIDER_NOT_FOUND, DAT_THREAD_SAFETY_NOT_FOUND);
	dat_provider_fini(&info);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_opens_before_any_file_is_read_and_is_not_listed),
		cmocka_unit_test(it_stays_registered_until_the_program_removes_it),
		cmocka_unit_test(its_failures_have_reasons),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
