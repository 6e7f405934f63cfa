# Builds gpuext-service: src/service/ and the operators, once for each device.

ifeq ($(origin NVCC),undefined)
NVCC := $(firstword $(shell command -v nvcc) $(wildcard /usr/local/cuda/bin/nvcc))
endif

# A .cpp file is built for both devices, unless its name ends in _cpu or it is part of the compiler.
SOURCES = $(wildcard $(addprefix cuda/,*.cpp */*.cpp */*/*.cpp))
SHARED_SOURCES = $(filter-out %_cpu.cpp cuda/jit/%,$(SOURCES))
CPU_OBJS = $(patsubst %,build/cpu/%.o,$(SOURCES))
SERVICE_SOURCES = $(wildcard src/service/*.c src/service/*/*.c)
SERVICE_OBJS = $(patsubst %.c,build/%.o,$(SERVICE_SOURCES))

ifneq ($(NVCC),)
CUDA_HOME := $(realpath $(dir $(realpath $(shell command -v $(NVCC))))..)
THRUST_INCLUDE ?= $(patsubst %/thrust,%,$(firstword $(wildcard $(CUDA_HOME)/include/cccl/thrust $(CUDA_HOME)/include/thrust)))

# Code for sm_80 also runs on 86 and 89, and so on.  The last is kept as PTX too, for newer cards.
ifeq ($(origin CUDA_ARCHS),undefined)
CUDA_ARCHS := $(filter $(patsubst compute_%,%,$(shell $(NVCC) --list-gpu-arch)),75 80 90 100 110 120)
endif
GENCODE = $(foreach arch,$(CUDA_ARCHS),-gencode arch=compute_$(arch),code=sm_$(arch)) \
	-gencode arch=compute_$(lastword $(CUDA_ARCHS)),code=compute_$(lastword $(CUDA_ARCHS))

CUDA_OBJS = $(patsubst %,build/cuda/%.o,$(SHARED_SOURCES) $(wildcard cuda/*/*.cu cuda/*/*/*.cu))
CUDA_LIBS = $(addprefix -L,$(wildcard $(CUDA_HOME)/lib64 $(CUDA_HOME)/lib)) -lcudart_static -lrt
NVRTC := $(firstword $(wildcard $(CUDA_HOME)/lib64/libnvrtc.so.?? $(CUDA_HOME)/lib/libnvrtc.so.?? $(CUDA_HOME)/lib/*/libnvrtc.so.??))
DEVICES = the cuda device (sm $(CUDA_ARCHS)) and the cpu device
else
DEVICES = the cpu device only, without nvcc
endif

ASSERT_FLAG = $(if $(filter 1,$(ASSERTIONS)),,-DNDEBUG)

# Floating point must round as PostgreSQL's does, so nothing is fused.
SERVICE_CFLAGS = -std=gnu11 -D_GNU_SOURCE -O2 -g $(WARNINGS) -Wextra -Isrc -Icuda $(TEST_FLAG) $(ASSERT_FLAG) $(if $(NVCC),-DGPUEXT_WITH_CUDA)
CPU_FLAGS = -std=c++17 -O3 -g1 $(WARNINGS) -Wextra -fopenmp -ffp-contract=off -Icuda $(ASSERT_FLAG) \
	$(addprefix -isystem ,$(filter-out /usr/include,$(THRUST_INCLUDE))) -DTHRUST_DEVICE_SYSTEM=THRUST_DEVICE_SYSTEM_OMP
CUDA_FLAGS = -std=c++17 -O3 -lineinfo --extended-lambda --fmad=false --threads 0 -Icuda $(ASSERT_FLAG) $(GENCODE) \
	$(addprefix -Xcompiler ,$(WARNINGS)) $(if $(WERROR),-Werror all-warnings)

all: gpuext-service
	@echo "gpuext: built $(DEVICES)"

gpuext-service: $(SERVICE_OBJS) $(CPU_OBJS) $(CUDA_OBJS)
	$(CXX) $(SERVICE_EXTRA) -fopenmp -pthread $^ $(CUDA_LIBS) -ldl -o $@

# This file changes only when the options do, and then the service is built again.
OPTIONS = $(NVCC) $(filter-out -Werror,$(CPU_FLAGS)) $(CUDA_ARCHS) $(SERVICE_EXTRA)
build/options: FORCE
	@echo '#include <thrust/version.h>' | $(CXX) $(CPU_FLAGS) -x c++ -E - >/dev/null 2>&1 || \
		{ echo "gpuext: Thrust was not found. Install it (Debian: libthrust-dev) or set THRUST_INCLUDE" >&2; exit 1; }
	@$(call note_options,$(OPTIONS))

# The operators take minutes to build, so only engine.cpp and the sources of cuda/runtime/ see TEST_SETTINGS.
TESTABLE_OBJS = $(filter %/engine.cpp.o build/cpu/cuda/runtime/% build/cuda/cuda/runtime/%,$(CPU_OBJS) $(CUDA_OBJS))
$(TESTABLE_OBJS): build/test_flag
$(TESTABLE_OBJS): private CPU_FLAGS += $(TEST_FLAG)
$(TESTABLE_OBJS): private CUDA_FLAGS += $(TEST_FLAG)

build/src/%.o: src/%.c build/options build/test_flag
	@mkdir -p $(@D)
	$(CC) $(SERVICE_CFLAGS) $(SERVICE_EXTRA) -MMD -MP -c $< -o $@

build/cpu/%.o: % build/options
	@mkdir -p $(@D)
	$(CXX) $(CPU_FLAGS) $(SERVICE_EXTRA) -MMD -MP -c $< -o $@

# The service carries the source of its generated kernels.
build/kernel_source.inc: $(wildcard cuda/engine*.h cuda/expr/*.hpp cuda/fused/*.hpp) build/options
	@for file in $(filter cuda/%,$^); do \
		printf '{"%s", R"header(' "$${file#cuda/}"; cat "$$file"; echo ')header"},'; done >$@

build/cpu/cuda/jit/compiler.cpp.o: build/kernel_source.inc
build/cpu/cuda/jit/compiler.cpp.o: private CPU_FLAGS += -Ibuild \
	$(if $(NVRTC),-DGPUEXT_NVRTC_FOLDER='"$(dir $(NVRTC))"' -DGPUEXT_NVRTC_NAME='"$(notdir $(NVRTC))"')

build/cuda/%.o: % build/options
	@mkdir -p $(@D)
	$(NVCC) $(CUDA_FLAGS) -MMD -MP -x cu -c $< -o $@

# The service's own code under libFuzzer, with the cpu device as it was built.
FUZZ_CC = clang-14
FUZZ_FLAGS = -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
FUZZ_OBJS = $(patsubst %.c,build/fuzz/%.o,t/fuzz/requests.c $(filter-out %/main.c,$(SERVICE_SOURCES)))

build/fuzz/%.o: %.c build/test_flag
	@mkdir -p $(@D)
	$(FUZZ_CC) $(filter-out -DGPUEXT_WITH_CUDA,$(SERVICE_CFLAGS)) -Wno-missing-field-initializers $(FUZZ_FLAGS) -MMD -MP -c $< -o $@

build/fuzz-requests: $(FUZZ_OBJS) $(CPU_OBJS)
	$(FUZZ_CC) $(FUZZ_FLAGS) $^ -l:libgomp.so.1 -lstdc++ -ldl -o $@

install: install-service
install-service: gpuext-service installdirs
	$(INSTALL_PROGRAM) gpuext-service '$(DESTDIR)$(pkglibdir)/gpuext-service'

uninstall: uninstall-service
uninstall-service:
	rm -f '$(DESTDIR)$(pkglibdir)/gpuext-service'

.PHONY: FORCE install-service uninstall-service

-include $(patsubst %.o,%.d,$(SERVICE_OBJS) $(CPU_OBJS) $(CUDA_OBJS) $(FUZZ_OBJS))
