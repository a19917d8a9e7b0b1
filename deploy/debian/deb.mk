# `make deb`: a package for the release of Debian or Ubuntu that builds it.
DEB := $(BUILD)/mixstack.deb

.PHONY: deb
deb:
	@scripts/install-packages package
	@$(MAKE) $(SUBMAKE_FLAGS) $(DEB)

$(DEB): $(BUILD)/mixstack $(BUILD)/mixstack.1 deploy/install.mk deploy/mixstack.conf \
		deploy/mixstack.bash LICENSE $(DOCS) $(DOC_IMAGES) \
		$(wildcard deploy/debian/* deploy/systemd/*)
	$(RM) -r $(BUILD)/deb
	$(MAKE) --silent install DESTDIR='$(abspath $(BUILD))/deb/debian/mixstack' PREFIX=/usr >/dev/null
	deploy/debian/pack $(BUILD)/deb $@
