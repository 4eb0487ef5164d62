dist_pkgdata_DATA = etc/dat.conf
dist_man_MANS += man/dat.conf.5

# Configuration belongs to the administrator: it is installed only where there is none, and
# uninstalled only if it is unedited. The originals are in $(pkgdatadir).
for_each_config_file = for file in etc/dat.conf $(dist_dropin_DATA); do \
	case $$file in etc/dat.conf) folder=;; *) folder=/dat.conf.d;; esac; \
	installed="$(DESTDIR)$(sysconfdir)$$folder/$${file\#\#*/}";

install-config:
	$(MKDIR_P) "$(DESTDIR)$(sysconfdir)/dat.conf.d"
	@$(for_each_config_file) \
		if test -e "$$installed" || test -L "$$installed"; then \
			echo " keeping $$installed"; \
		else \
			echo " $(INSTALL_DATA) $$file $$installed"; \
			$(INSTALL_DATA) "$(srcdir)/$$file" "$$installed" || exit; \
		fi; \
	done

uninstall-config:
	@$(for_each_config_file) \
		if cmp -s "$(srcdir)/$$file" "$$installed"; then rm -f "$$installed"; fi; \
	done

install-data-local: install-config
uninstall-local: uninstall-config
PHONY_TARGETS += install-config uninstall-config
