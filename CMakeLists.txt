cmake_minimum_required(VERSION 3.18)
project(ingot VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Ahead-of-time compiler for TensorFlow, TFLite and ONNX models")

if(NOT CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  include(cmake/package/subproject.cmake)
  return()
endif()

option(INGOT_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(INGOT_WERROR "Treat warnings as errors" OFF)
option(INGOT_TESTS "Build the unit tests, which need cmocka" ON)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes)
add_compile_definitions(_XOPEN_SOURCE=700)
# Asserts stay on: a compiler that stops is better than one that writes wrong code.
string(REPLACE "-DNDEBUG" "" CMAKE_C_FLAGS_RELEASE "${CMAKE_C_FLAGS_RELEASE}")
if(INGOT_WERROR)
  add_compile_options(-Werror)
endif()
if(INGOT_SANITIZE)
  add_compile_definitions(INGOT_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

# What the library and the command each have a copy of. It sees no more than the public API.
file(GLOB_RECURSE common_sources CONFIGURE_DEPENDS src/base/*.c src/command/*.c)
add_library(ingot_common OBJECT ${common_sources})

# Everything but the command line. The unit tests link this, since they call internal functions.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.c)
file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS src/cli/*.c)
list(REMOVE_ITEM core_sources ${cli_sources} ${common_sources})
add_library(ingot_core STATIC ${core_sources} $<TARGET_OBJECTS:ingot_common>)
# A component is included by its own name, whichever stage holds it.
target_include_directories(ingot_core PUBLIC include src src/front src/middle src/back src/tools)

add_executable(ingot ${cli_sources})

# Each fragment adds one thing: generated sources, a library, files to install.
set(CMAKE_INSTALL_LIBDIR lib CACHE STRING "Where libraries go, under the prefix")
include(GNUInstallDirs)
file(GLOB fragments CONFIGURE_DEPENDS cmake/*.cmake)
foreach(fragment ${fragments})
  include(${fragment})
endforeach()

if(INGOT_TESTS)
  enable_testing()
  file(GLOB unit_tests CONFIGURE_DEPENDS tests/unit/*_test.c)
  foreach(source ${unit_tests})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE ingot_core ingot_random cmocka)
    add_test(NAME ${name} COMMAND ${name})
  endforeach()
  set_tests_properties(integer_kernels_test PROPERTIES COST 100) # the longest starts first
endif()
