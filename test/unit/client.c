/* SPDX-License-Identifier: BSD-2-Clause */
/* Lists or opens adapters through whichever libdat2 it finds, loaded as an MPI's plug-in loads it.
 */
#include <dat2/dat_diagnostics.h>
#include <dlfcn.h>
#include <err.h>
#include <stdlib.h>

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

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(2, "usage: client LIBDAT2 [NAME]...");
	/* LeakSanitizer ends a set-user-ID process before stdio is flushed. */
	setlinebuf(stdout);
	library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
	if (!library)
		errx(1, "%s", dlerror());
	if (argc == 2)
		list();
	for (int i = 2; i < argc; i++)
		open_adapter(argv[i]);
	return dlclose(library);
}
