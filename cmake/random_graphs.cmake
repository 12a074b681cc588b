# The tester that compares generated code with the reference evaluator on random programs.
if(INGOT_TESTS)
  file(GLOB random_sources CONFIGURE_DEPENDS tests/random/*.c)
  list(FILTER random_sources EXCLUDE REGEX "/(main|execute)\\.c$")
  add_library(ingot_random STATIC ${random_sources})
  target_link_libraries(ingot_random PUBLIC ingot_core)
  add_executable(random_graphs tests/random/main.c tests/random/execute.c)
  target_link_libraries(random_graphs PRIVATE ingot_random)
  target_compile_definitions(ingot_random PUBLIC
                             TARGETS_FOLDER="${PROJECT_SOURCE_DIR}/tests/targets")

  add_test(NAME random_passes COMMAND random_graphs --passes-only --first 1000 --count 500)
  add_test(NAME random_native COMMAND random_graphs --first 0 --count 40)
  # With tiny caches and tasks, small programs are planned as large ones would be.
  add_test(NAME random_tiny_caches COMMAND random_graphs --first 80 --count 40 --cpu native:l1=1:l2=2)
  add_test(NAME random_threads
           COMMAND random_graphs --first 120 --count 40 --cpu native:l1=1:l2=2:task=20 --threads 3)
  add_test(NAME random_tuned COMMAND random_graphs --first 220 --count 12 --cpu native:l1=1:l2=2 --tuned)
  add_test(NAME random_least_arena COMMAND random_graphs --first 200 --count 12 --cpu portable --least-arena)
  add_test(NAME random_portable COMMAND random_graphs --first 160 --count 40 --cpu portable)

  add_test(NAME random_opencl COMMAND random_graphs --device GPU --count 30 --together 30 --cc "cc -O0")
  # PoCL's quickest way to compile.
  set_tests_properties(random_opencl PROPERTIES ENVIRONMENT
    "POCL_CACHE_DIR=${PROJECT_BINARY_DIR}/pocl;POCL_WORK_GROUP_METHOD=loops;POCL_EXTRA_BUILD_FLAGS=-cl-opt-disable")
  add_test(NAME random_cuda_mock COMMAND random_graphs --device CUDA --first 30 --count 3 --cc "cc -O0"
           --nvcc ${PROJECT_SOURCE_DIR}/tests/devices/mock_nvcc)

  add_test(NAME random_sizes_passes COMMAND random_graphs --sizes --passes-only --first 1000 --count 400)
  add_test(NAME random_sizes_native COMMAND random_graphs --sizes --first 0 --count 16 --cc "cc -Wall -Wextra -Werror")
  add_test(NAME random_sizes_threads
           COMMAND random_graphs --sizes --first 25 --count 16 --cpu native:l1=1:l2=2:task=20 --threads 3)
  add_test(NAME random_sizes_portable
           COMMAND random_graphs --sizes --first 50 --count 16 --cpu portable:l1=1:l2=2)
endif()
