# Builds out of tree: make -C <empty folder> -f <this file> [PG_CONFIG=...] [install]

SOURCE := $(patsubst %/,%,$(dir $(abspath $(lastword $(MAKEFILE_LIST)))))
EXTENSION_VERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(SOURCE)/tupletrail.control)

# In the order in which they depend on each other.
SQL_SUBJECTS := access/schemas outbox/outbox capture/capture outbox/segments capture/triggers \
	ddl/schema_log \
	$(addprefix capture/,table_facts table_settings reconcile enable enable_schema) \
	$(addprefix ddl/,guard affected_tables follow) \
	outbox/changes \
	$(addprefix lookback/,table_names row_trail history coverage table_sql spans row_events snapshot) \
	$(addprefix lookback/,as_of_limits as_of revert_plan revert_steps revert) \
	$(addprefix outbox/,maintain forwarder status) \
	$(addprefix access/,privileges uninstall lock_down)
SQL_FILES := $(SQL_SUBJECTS:%=$(SOURCE)/../sql/%.sql)

MODULE_big = tupletrail
EXTENSION = tupletrail
DATA_built = tupletrail--$(EXTENSION_VERSION).sql
OBJS = $(patsubst $(SOURCE)/%.cpp,%.o,$(wildcard $(SOURCE)/*.cpp $(SOURCE)/*/*.cpp))

PG_CONFIG ?= pg_config
PG_CPPFLAGS = -I$(SOURCE) -isystem $(shell $(PG_CONFIG) --includedir-server)
PG_CXXFLAGS = -std=c++20 -fno-exceptions -fno-rtti -fno-semantic-interposition \
	-fvisibility-inlines-hidden -Wall -Wextra -MMD -MP
ifdef WERROR
PG_CXXFLAGS += -Werror
endif
ifdef SANITIZE
PG_CXXFLAGS += -fsanitize=$(SANITIZE) -fno-omit-frame-pointer
SHLIB_LINK += -fsanitize=$(SANITIZE)
endif

# PGXS's bitcode rule ignores PG_CXXFLAGS, and nothing here gains from being inlined by the JIT.
override with_llvm = no
VPATH = $(SOURCE)
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

$(OBJS): | folders
.PHONY: folders
folders:
	@mkdir -p $(sort $(dir $(OBJS)))

$(DATA_built): $(SQL_FILES)
	cat $^ > $@

-include $(OBJS:.o=.d)
