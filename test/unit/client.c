/* SPDX-License-Identifier: BSD-2-Clause */
/* Lists or opens adapters through whichever libdat2 it finds, loaded as an MPI's plug-in loads it.
 */
#include <dat2/dat_diagnostics.h>
#include <dlfcn.h>
#include <err.h>
#include <stdlib.h>
#include <string.h>

#define CALL(function) ((typeof(function) *)dlsym(library, #function))

static void *library;

static void print_name(const char *name)
{
	for (const unsigned char *at = (const unsigned char *)name; *at; at++)
		printf(*at > '~' ? "\\x%02x" : "%c", *at);
}

/* As in: old[u1.2],plain,safe[ts] */
static void list(void)
{
	DAT_PROVIDER_INFO **pointers;
	DAT_PROVIDER_INFO *infos;
	DAT_COUNT count = 0;

	CALL(dat_registry_list_providers)(0, &count, NULL);
	infos = calloc((size_t)count + 1, sizeof(*infos));
	pointers = calloc((size_t)count + 1, sizeof(DAT_PROVIDER_INFO *));
	if (!infos || !pointers)
		err(1, NULL);
	for (DAT_COUNT i = 0; i <= count; i++)
		pointers[i] = &infos[i];
	if (CALL(dat_registry_list_providers)(count + 1, &count, pointers) != DAT_SUCCESS)
		errx(1, "cannot list");

	for (const DAT_PROVIDER_INFO *info = infos; info < infos + count; info++) {
		fputs(info > infos ? "," : "", stdout);
		print_name(info->ia_name);
		if (info->dapl_version_major != 2 || info->dapl_version_minor != 0)
			printf("[u%u.%u]", info->dapl_version_major, info->dapl_version_minor);
		fputs(info->is_thread_safe ? "[ts]" : "", stdout);
	}
	puts(count ? "" : "-");
	free(pointers);
	free(infos);
}

static void open_adapter(char *name)
{
	DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
	const char *subtype;
	const char *type;
	DAT_IA_ATTR attr;
	DAT_IA_HANDLE ia;
	DAT_RETURN status = CALL(dat_ia_openv)(name, 8, &async_evd, &ia, 2, 0, DAT_FALSE);

	if (status != DAT_SUCCESS) {
		CALL(dat_strerror)(status, &type, &subtype);
		printf("%s/%s %s\n", type, subtype, CALL(dat_ia_open_failure)());
		return;
	}
	if (CALL(dat_ia_query)(ia, &async_evd, DAT_IA_FIELD_ALL, &attr, 0, NULL) != DAT_SUCCESS ||
	    CALL(dat_ia_close)(ia, DAT_CLOSE_ABRUPT_FLAG) != DAT_SUCCESS)
		errx(1, "cannot use %s", name);
	printf("opens %s\n", attr.adapter_name);
}

/* As an MPI does: it has room for ten names, and asks for no reasons. It tries @name
 * three times, or with NULL takes the first that opens. */
static void run_job(bool lists, char *name)
{
	DAT_PROVIDER_INFO infos[10];
	DAT_PROVIDER_INFO *pointers[10];
	DAT_COUNT count = 0;

	for (size_t i = 0; i < 10; i++)
		pointers[i] = &infos[i];
	if (lists && CALL(dat_registry_list_providers)(10, &count, pointers) != DAT_SUCCESS)
		errx(1, "cannot list");
	for (DAT_COUNT i = 0; i < (name ? 3 : count); i++) {
		char *tried = name ? name : infos[i].ia_name;
		DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
		DAT_IA_HANDLE ia;

		if (CALL(dat_ia_openv)(tried, 8, &async_evd, &ia, 2, 0, DAT_FALSE) == DAT_SUCCESS) {
			printf("runs on %s\n", CALL(dat_ia_config_entry)(ia)->ia_name);
			CALL(dat_ia_close)(ia, DAT_CLOSE_ABRUPT_FLAG);
			return;
		}
	}
	puts("fails");
}

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(2, "usage: client LIBDAT2 [NAME... | --job [NAME] | --listing-job NAME]");
	/* LeakSanitizer ends a set-user-ID process before stdio is flushed. */
	setlinebuf(stdout);
	library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
	if (!library)
		errx(1, "%s", dlerror());
	if (argc == 2) {
		list();
	} else if (strcmp(argv[2], "--job") == 0 || strcmp(argv[2], "--listing-job") == 0) {
		run_job(argc == 3 || strcmp(argv[2], "--job") != 0, argv[3]);
	} else {
		/* It prints the reasons itself, which the registry learns from this call. */
		if (CALL(dat_ia_open_failure))
			CALL(dat_ia_open_failure)();
		for (int i = 2; i < argc; i++)
			open_adapter(argv[i]);
	}
	return dlclose(library);
}
