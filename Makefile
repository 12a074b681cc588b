# Shortcuts over CMake. On Debian and Ubuntu each target first installs what it is missing.
#
#   make              build/ingot and the libraries
#   make python       the Python package, in build/python (`pip install .` installs it)
#   make demo         compile a trained model and run a C program that uses it
#   make test         the tests, under the sanitizers (PYTEST_FLAGS='-k conv' picks some)
#   make test-slow    the tests that take too long for every change
#   make lint         every linter
#   make bench        Ingot against other engines (BENCH_FLAGS=--help lists the options)
#   make bench-gpu    on an NVIDIA GPU: the tests of devices, then CUDA against cuDNN and cuBLAS
#   make install      into PREFIX (default /usr/local), under DESTDIR if that is set
#   make package      a .deb and a tarball, in build/

PREFIX ?= /usr/local
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
export INGOT_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/ingot-dev
export INGOT_VENV ?= $(INGOT_CACHE)/venv

PYTHON = "$(INGOT_VENV)/bin/python"
WITH_PYTHON = -DINGOT_PYTHON=ON -DPython_EXECUTABLE=$(PYTHON)
BUILD = MAKEFLAGS=--no-print-directory cmake --build
PYTEST = $(PYTHON) -m pytest -n $(JOBS) --dist loadfile

.NOTPARALLEL:
.PHONY: all python sanitized demo test test-slow lint bench bench-gpu install package clean

all:
	@scripts/setup build
	cmake -S . -B build -DCMAKE_BUILD_TYPE=Release -DINGOT_TESTS=OFF $(CMAKE_FLAGS)
	$(BUILD) build -j $(JOBS)

python: all
	@scripts/setup test
	cmake -S . -B build $(WITH_PYTHON)
	$(BUILD) build -j $(JOBS)

sanitized:
	@scripts/setup build test
	cmake -S . -B build/sanitized -DCMAKE_C_FLAGS='-O1 -g1' -DINGOT_SANITIZE=ON $(WITH_PYTHON) $(CMAKE_FLAGS)
	$(BUILD) build/sanitized -j $(JOBS)

demo: all
	@mkdir -p build/demo
	build/ingot compile examples/digits/model -o build/demo/digits
	$(CC) -O2 -Ibuild/demo examples/digits/main.c build/demo/digits.o -o build/demo/read-digits
	build/demo/read-digits examples/digits/scans.txt

test: python sanitized
	cd build/sanitized && ctest -j $(JOBS) --output-on-failure
	INGOT=build/sanitized/ingot $(PYTEST) $(PYTEST_FLAGS)

test-slow: python sanitized
	@scripts/setup slow
	cd build/sanitized && INGOT_SLOW=1 ctest -j $(JOBS) --output-on-failure
	$(PYTEST) -m slow $(PYTEST_FLAGS)

lint: sanitized
	@scripts/setup lint
	JOBS=$(JOBS) scripts/lint build/sanitized

bench: all
	@scripts/setup bench
	$(PYTHON) -m bench $(BENCH_FLAGS)

bench-gpu: all
	@scripts/setup test
	cmake -S . -B build -DINGOT_TESTS=ON
	$(BUILD) build -j $(JOBS) --target random_graphs
	INGOT_GPU=$(or $(CUDA_VISIBLE_DEVICES),0) $(PYTHON) -m pytest tests/devices -m 'slow or not slow'
	build/random_graphs --device CUDA --count 2000 --together 50 --nvcc 'nvcc -arch=native'
	$(PYTHON) -m bench.gpu

install: all
	cmake --install build --prefix "$(PREFIX)"

package: all
	@scripts/setup package
	cd build && cpack

clean:
	rm -rf build
