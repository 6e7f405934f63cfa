# make && make install, or make deb for a Debian package, or make dist for PGXN's archive of the last commit
#
#   PG_CONFIG=path      the PostgreSQL to build for
#   NVCC=path           the CUDA compiler; empty builds the cpu device alone
#   CUDA_ARCHS="80 90"  the GPUs to build for; the default is every generation from sm_75
#   THRUST_INCLUDE=dir  Thrust's headers, if neither the CUDA toolkit nor the system has them
#   WERROR=1            warnings are errors
#   TEST_SETTINGS=1     adds the settings and faults that the tests need; never for a real server
#   ASSERTIONS=1        checks invariants in the library and the service, with any server
#   SERVICE_EXTRA=flags further compiler flags for the service's host code, such as -fsanitize=address
#   PG_EXTRA=flags      the same for the library

EXTENSION = gpuext
MODULE_big = gpuext
DATA = $(wildcard sql/gpuext--*.sql)
OBJS = $(patsubst %.c,%.o,$(filter-out src/service/%,$(wildcard src/*.c src/*/*.c src/*/*/*.c)))

# These need a server that preloads a gpuext built with TEST_SETTINGS=1.  scripts/test provides one.
REGRESS = setup $(filter-out setup gpuext--%,$(sort $(basename $(notdir $(wildcard sql/*.sql)))))
REGRESS_OPTS = --encoding=UTF8 --no-locale
ISOLATION = $(sort $(basename $(notdir $(wildcard specs/*.spec))))
ISOLATION_OPTS = --load-extension=gpuext --load-extension=fuzzystrmatch --load-extension=pg_trgm
TAP_TESTS = 1

WARNINGS = -Wall $(if $(WERROR),-Werror)
TEST_FLAG = $(if $(filter 1,$(TEST_SETTINGS)),-DGPUEXT_TEST_SETTINGS)
PG_CPPFLAGS = -Isrc -Icuda $(TEST_FLAG) $(if $(filter 1,$(ASSERTIONS)),-DUSE_ASSERT_CHECKING)
PG_CFLAGS = $(WARNINGS) -ffp-contract=off -fno-semantic-interposition -MMD -MP $(PG_EXTRA)
SHLIB_LINK = -ldl -Wl,--version-script=gpuext.map
EXTRA_CLEAN = build gpuext-service $(OBJS:.o=.d)

# The server's JIT would want bitcode, and gains nothing from ours.
override with_llvm = no

note_options = mkdir -p $(@D) && echo '$(1)' | cmp -s - $@ || echo '$(1)' >$@

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(wildcard $(PGXS)),)
$(error PGXS was not found. Install the server's headers (Debian: postgresql-server-dev-NN) or set PG_CONFIG)
endif
include $(PGXS)

# A server may name a compiler that only its packager has, and a header that only an old C library has.
ifeq ($(shell command -v $(firstword $(CC))),)
CC = gcc
override CFLAGS := $(filter-out -Wmissing-variable-declarations,$(CFLAGS))
endif
ifeq ($(shell command -v $(firstword $(CXX))),)
CXX = g++
endif
override CPPFLAGS += -idirafter build/include

# The second file changes only when the server does, and then the library is built again.
build/include/xlocale.h:
	@mkdir -p $(@D) && echo '#include <locale.h>' >$@
build/server: build/include/xlocale.h FORCE
	@$(call note_options,$(includedir_server) $(PG_EXTRA) $(ASSERTIONS))
$(OBJS): build/server build/test_flag
src/cache/deform.o src/cache/pack.o: override CFLAGS += $(CFLAGS_VECTORIZE)

# This file changes only when TEST_SETTINGS does.
build/test_flag: FORCE
	@$(call note_options,$(TEST_FLAG))

include cuda/service.mk

RELEASE = $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" gpuext.control)

dist:
	@mkdir -p build
	git archive --prefix=gpuext-$(RELEASE)/ --output=build/gpuext-$(RELEASE).zip HEAD

# dpkg-buildpackage cleans its tree and writes beside it, so it gets a copy.  -d allows a Thrust that is not Debian's.
deb:
	rm -rf build/deb && mkdir -p build/deb/source
	tar --exclude='*.[od]' -c Makefile gpuext.control gpuext.map *.md cuda debian docs sql src | tar -C build/deb/source -x
	cd build/deb/source && PG_SUPPORTED_VERSIONS=$(MAJORVERSION) PG_UPDATECONTROL=yes \
		DEB_BUILD_OPTIONS="noautodbgsym $$DEB_BUILD_OPTIONS" dpkg-buildpackage -b -d --no-sign
	rm -f build/*.deb && mv build/deb/*.deb build

.PHONY: dist deb

-include $(OBJS:.o=.d)
