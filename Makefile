# A thin front for CMake. Each target installs the Debian packages that it needs.
JOBS ?= $(shell nproc)
CTEST = ctest --output-on-failure --no-tests=error --test-dir

# $(call compile,DIRECTORY,OPTIONS)
compile = cmake -G Ninja -B $(1) $(2) && cmake --build $(1) --parallel $(JOBS)

.PHONY: build demo test test-all test-sanitized lint format compare clean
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
	$(call compile,build,-DFARSIDE_TESTS=ON -DFARSIDE_HOSTS='ompi4;mpich4;ompi5;mpich5;impi')
	$(CTEST) build

test-sanitized:
	scripts/install-packages build test
	$(call compile,build/address,-DFARSIDE_SANITIZE='address$(COMMA)undefined' -DFARSIDE_ABIS=mpich -DFARSIDE_HOSTS=mpich4)
	$(CTEST) build/address
	$(call compile,build/thread,-DFARSIDE_SANITIZE=thread -DFARSIDE_ABIS=openmpi -DFARSIDE_HOSTS=ompi4)
	$(CTEST) build/thread

lint:
	scripts/install-packages build test lint
	scripts/lint

format:
	scripts/install-packages lint
	scripts/lint --format

compare: build
	scripts/install-hosts build/hosts
	scripts/compare-hosts

clean:
	rm -rf build

COMMA := ,
