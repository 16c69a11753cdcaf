# A thin front for CMake. Each target installs the Debian packages that it needs.
JOBS ?= $(shell nproc)
CTEST = ctest --output-on-failure --no-tests=error --test-dir

# The builds for checks compile files in batches, so headers are read less often. The main one shows that each of src stands alone.
BATCHED = -DFARSIDE_TESTS=ON -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=16

# $(call compile,DIRECTORY,OPTIONS)
compile = cmake -G Ninja -B $(1) $(2) && cmake --build $(1) --parallel $(JOBS)

.PHONY: build demo test test-all test-sanitized test-aarch64 test-rdma test-rdma-short test-packages test-sites \
    test-scale soak deb fuzz lint format compare compare-clients compare-programs compare-sweep compare-ucx clean
.NOTPARALLEL:

build:
	scripts/install-packages build
	$(call compile,build,-DFARSIDE_TESTS=OFF)

demo: build
	@printf 'Open MPI alone: ' && scripts/mpi-run ompi4 2 build/examples/histogram_openmpi
	@printf 'On Farside:     ' && scripts/mpi-run ompi4 2 build/bin/farside run build/examples/histogram_openmpi

test:
	scripts/install-packages build test
	$(call compile,build,-DFARSIDE_TESTS=ON -DFARSIDE_HOSTS='ompi4;mpich4')
	$(CTEST) build

test-all:
	scripts/install-packages build test
	scripts/install-hosts build/hosts
	$(call compile,build,-DFARSIDE_TESTS=ON -DFARSIDE_HOSTS='ompi4;mpich4;ompi5;mpich5;mpich5abi;impi' \
	    -DFARSIDE_STANDARD_MPI=$(CURDIR)/build/hosts/mpich5)
	$(CTEST) build

test-sanitized:
	scripts/install-packages build test
	$(call compile,build/address,$(BATCHED) -DFARSIDE_SANITIZE='address$(COMMA)undefined' -DFARSIDE_ABIS=mpich -DFARSIDE_HOSTS=mpich4)
	$(CTEST) build/address
	$(call compile,build/thread,$(BATCHED) -DFARSIDE_SANITIZE=thread -DFARSIDE_ABIS=openmpi -DFARSIDE_HOSTS=ompi4)
	$(CTEST) build/thread

# A build type of its own, since -O2 and link-time optimization would take most of the time. At -O1 one warning misfires.
test-aarch64:
	scripts/install-packages build aarch64
	scripts/unpack-packages build/aarch64/packages arm64 libfmt-dev libfmt9 libsodium-dev libsodium23 libgtest-dev libgmock-dev
	cmake -G Ninja -B build/aarch64 --toolchain cmake/aarch64.cmake $(BATCHED) -DFARSIDE_ABIS= -DFARSIDE_HOSTS= \
	    -DCMAKE_BUILD_TYPE=Quick -DCMAKE_CXX_FLAGS_QUICK='-O1 -Wno-maybe-uninitialized' \
	    -DCMAKE_INTERPROCEDURAL_OPTIMIZATION_QUICK=OFF
	cmake --build build/aarch64 --parallel $(JOBS) --target native_tests
	$(CTEST) build/aarch64 --parallel $(JOBS) -R '^(codegen|emulated)/'

# $(call in_guest,OPTIONS,FORM)
in_guest = cd build && RDMA_VM_TIMEOUT=3600 ../scripts/rdma-vm $(1) ../tests/rdma/in-guest . $(2)

test-rdma-short:
	scripts/install-packages build test rdma
	$(call compile,build,-DFARSIDE_TESTS=ON -DFARSIDE_HOSTS='ompi4;mpich4')
	$(call in_guest,,short)

test-rdma:
	scripts/install-packages build test rdma
	$(call compile,build,-DFARSIDE_TESTS=ON -DFARSIDE_HOSTS='ompi4;mpich4')
	$(CTEST) build -C full -R '^ofi/'
	$(call in_guest,,full)
	$(call in_guest,--siw,full)

test-packages:
	scripts/install-packages build test deb fuzz
	$(call compile,build,-DFARSIDE_TESTS=ON -DFARSIDE_HOSTS='ompi4;mpich4')
	tests/packages/check build

test-sites:
	scripts/install-packages build test slurm
	$(call compile,build,-DFARSIDE_TESTS=ON -DFARSIDE_HOSTS='ompi4;mpich4')
	tests/sites/check build

test-scale:
	scripts/install-packages build test
	$(call compile,build,-DFARSIDE_TESTS=ON -DFARSIDE_HOSTS='ompi4;mpich4')
	$(CTEST) build -C full -R '/scale/' --verbose

SOAK_SECONDS ?= 1200
soak:
	scripts/install-packages build test
	$(call compile,build,-DFARSIDE_TESTS=ON -DFARSIDE_HOSTS='ompi4;mpich4')
	TEST_SECONDS=$(SOAK_SECONDS) MPI_RUN_SECONDS=$$(($(SOAK_SECONDS) + 120)) MPI_RUN_WRAPPER=$(CURDIR)/tests/tools/disturb \
	    scripts/mpi-run --hosts 2 --rails fast,fast,fast ompi4 4 $(CURDIR)/build/bin/farside run \
	    $(CURDIR)/build/tests/mpi_tests_openmpi --gtest_also_run_disabled_tests --gtest_filter='Soak.*'

deb: build
	scripts/install-packages deb
	cpack --config build/CPackConfig.cmake -B build

FUZZ_RUNS ?= 40000
fuzz:
	scripts/install-packages build test fuzz
	cmake -G Ninja -B build/fuzz -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_C_COMPILER=clang -DFARSIDE_ABIS= -DFARSIDE_HOSTS= \
	    $(BATCHED) -DFARSIDE_SANITIZE=address,undefined,fuzzer-no-link
	cmake --build build/fuzz --parallel $(JOBS) --target wire_fuzzer write_seeds
	cd build/fuzz/tests/fuzz && rm -rf corpus && ./write_seeds corpus && \
	    ./wire_fuzzer -seed=1 -runs=$(FUZZ_RUNS) -max_len=2048 -timeout=20 -verbosity=0 -print_funcs=0 -print_final_stats=1 corpus

lint:
	scripts/install-packages build test lint
	scripts/lint

format:
	scripts/install-packages lint
	scripts/lint --format

compare: build
	scripts/install-hosts build/hosts
	scripts/compare-hosts $(COMPARE)

compare-clients: build
	scripts/install-packages test petsc
	scripts/install-hosts build/hosts
	scripts/compare-clients $(CURDIR)/build/bin/farside $(COMPARE)

compare-programs: build
	scripts/install-packages test
	scripts/install-hosts build/hosts
	scripts/compare-programs $(CURDIR)/build/bin/farside $(COMPARE)

compare-sweep: build
	scripts/install-hosts build/hosts
	scripts/compare-sweep $(COMPARE)

compare-ucx: build
	scripts/install-packages ucx
	scripts/install-hosts build/hosts
	scripts/compare-ucx $(COMPARE)

clean:
	rm -rf build

COMMA := ,
