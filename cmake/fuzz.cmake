# The fuzz targets: `fuzz_replay` in any build with tests, and `fuzz` with Clang's libFuzzer.
option(INGOT_FUZZ "Build the libFuzzer program, which needs Clang and INGOT_SANITIZE" OFF)

set(fuzz_sources tests/fuzz/targets.c tests/fuzz/mutate.c)
if(INGOT_FUZZ)
  target_compile_options(ingot_core PUBLIC -fsanitize=fuzzer-no-link)
  target_compile_definitions(ingot_core PUBLIC FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
  add_executable(fuzz ${fuzz_sources} tests/fuzz/libfuzzer.c)
  target_link_libraries(fuzz PRIVATE ingot_core -fsanitize=fuzzer)
elseif(INGOT_TESTS)
  add_executable(fuzz_replay ${fuzz_sources} tests/fuzz/replay.c)
  target_link_libraries(fuzz_replay PRIVATE ingot_core)
endif()
