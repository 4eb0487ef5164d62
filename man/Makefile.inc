# Each call in a page's NAME section is installed as a link to that page.
call_pages = \
	man/dat_cno_create.3 \
	man/dat_cr_accept.3 \
	man/dat_csp_create.3 \
	man/dat_ep_connect.3 \
	man/dat_ep_create.3 \
	man/dat_ep_post_rdma_write.3 \
	man/dat_ep_post_send.3 \
	man/dat_ep_set_watermark.3 \
	man/dat_evd_create.3 \
	man/dat_evd_wait.3 \
	man/dat_extension_op.3 \
	man/dat_get_handle_type.3 \
	man/dat_ia_open.3 \
	man/dat_ia_open_failure.3 \
	man/dat_ib_open_query.3 \
	man/dat_ib_post_send_ud.3 \
	man/dat_ib_query_counters.3 \
	man/dat_lmr_create.3 \
	man/dat_provider_describe.3 \
	man/dat_psp_create.3 \
	man/dat_pz_create.3 \
	man/dat_registry_add_provider.3 \
	man/dat_registry_config.3 \
	man/dat_registry_list_providers.3 \
	man/dat_rmr_create.3 \
	man/dat_rsp_create.3 \
	man/dat_setting_read.3 \
	man/dat_srq_create.3 \
	man/dat_strerror.3

dist_man_MANS += $(call_pages) man/dat.7 man/dapl-cma.7 man/dapl-scm.7 man/dapl-shm.7 \
	man/dapl-ucm.7 man/dapl-verbs.7 man/dapl-ng.7 man/dapl-mpi.7

# The other names of dapl-ng.7.
overview_links = udapl.7 libdat2.7

for_each_man_link = for page in $(notdir $(call_pages)); do \
	for call in $$(sed -n '/^\.SH NAME/,/\\-/s/^\(dat[a-z_]*\).*/\1/p' $(srcdir)/man/$$page); do \
		test $$call.3 != $$page || continue; \
		link="$(DESTDIR)$(man3dir)/$$call.3";

install-man-links:
	@$(MKDIR_P) "$(DESTDIR)$(man3dir)" "$(DESTDIR)$(man7dir)"
	@$(for_each_man_link) rm -f "$$link" && $(LN_S) $$page "$$link" || exit; done; done
	@cd "$(DESTDIR)$(man7dir)" && rm -f $(overview_links) && \
		for link in $(overview_links); do $(LN_S) dapl-ng.7 $$link || exit; done

uninstall-man-links:
	@$(for_each_man_link) rm -f "$$link"; done; done
	@for link in $(overview_links); do rm -f "$(DESTDIR)$(man7dir)/$$link"; done

install-data-hook: install-man-links
uninstall-hook: uninstall-man-links
PHONY_TARGETS += install-man-links uninstall-man-links
