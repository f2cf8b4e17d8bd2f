# A seal runs make with -B, which remakes every target. make reads this file first, through $MAKEFILES.
# It turns the recipes for existing settings, installs and makefiles into no-ops: remaking `.env` would
# overwrite the user's own, and remaking an Automake makefile would never end.
epicgate_kept := $(wildcard .env .env.* *.env .envrc *.local *.local.* local_settings.* \
    node_modules node_modules/.[a-z]* vendor vendor/autoload.php \
    $(foreach env,.venv venv env,$(env)/pyvenv.cfg $(env)/.[a-z]* $(env)/bin/*) .venv venv \
    Makefile Makefile.in configure config.status aclocal.m4)
ifneq ($(epicgate_kept),)
$(epicgate_kept): SHELL := true
endif
# Projects find their own folder with $(firstword $(MAKEFILE_LIST)).
MAKEFILE_LIST := $(filter-out $(lastword $(MAKEFILE_LIST)),$(MAKEFILE_LIST))
