# `make install`, `make uninstall` and `make deb`. docs/install.md describes the tree.

PREFIX ?= /usr/local

# What goes into lib/kgauge, named as in the build directory.
HOME_FILES := kgauge workloads/kg-shim $(patsubst $(BUILD)/%,%,$(WORKLOADS) $(DATA))

.PHONY: install uninstall deb

# In the environment, a path needs no quoting, whatever it holds.
install uninstall: export INSTALL_PREFIX = $(PREFIX)
install uninstall: export INSTALL_DESTDIR = $(DESTDIR)

install: all
	@scripts/install-tree add "$$INSTALL_DESTDIR" "$$INSTALL_PREFIX" $(BUILD) $(HOME_FILES)

uninstall:
	@scripts/install-tree remove "$$INSTALL_DESTDIR" "$$INSTALL_PREFIX"

deb: export DEB_DIRECTORY = $(or $(DEB_DIR),$(BUILD))
deb: all
	@scripts/install-deps --check deb
	@scripts/make-deb "$$DEB_DIRECTORY" $(VERSION) $(BUILD) $(HOME_FILES)
