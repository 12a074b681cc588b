# Ingot inside another project, through FetchContent or add_subdirectory. The compiler must run on
# this machine, whatever that project's toolchain and flags, so it gets a build of its own.
include(ExternalProject)
include(${CMAKE_CURRENT_LIST_DIR}/add-model.cmake)

set(INGOT_HOST_CMAKE_ARGS "" CACHE STRING "More arguments for configuring Ingot's own build")
set(host_build ${CMAKE_CURRENT_BINARY_DIR}/host)
set(host_command ${host_build}/ingot)
if(CMAKE_HOST_WIN32)
  string(APPEND host_command .exe)
endif()
set(host_arguments -G ${CMAKE_GENERATOR} -DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}
    -DCMAKE_BUILD_TYPE=Release -DCMAKE_RUNTIME_OUTPUT_DIRECTORY_RELEASE=${host_build}
    -DCMAKE_RUNTIME_OUTPUT_DIRECTORY=${host_build} -DINGOT_TESTS=OFF)
set(host_environment --unset=CFLAGS --unset=LDFLAGS --unset=CMAKE_TOOLCHAIN_FILE)
if(CMAKE_CROSSCOMPILING)
  list(APPEND host_environment --unset=CC)
else()
  list(APPEND host_arguments -DCMAKE_C_COMPILER=${CMAKE_C_COMPILER})
endif()

if(CMAKE_GENERATOR MATCHES Makefiles)
  set(host_build_command "$(MAKE)" ingot) # shares the outer make's jobs
else()
  set(host_build_command ${CMAKE_COMMAND} --build . --config Release --target ingot)
endif()

ExternalProject_Add(ingot_host_build
  SOURCE_DIR ${PROJECT_SOURCE_DIR}
  BINARY_DIR ${host_build}
  CONFIGURE_COMMAND ${CMAKE_COMMAND} -E env ${host_environment}
                    ${CMAKE_COMMAND} ${host_arguments} ${INGOT_HOST_CMAKE_ARGS} <SOURCE_DIR>
  BUILD_COMMAND ${host_build_command}
  BUILD_ALWAYS ON # so that a new Ingot recompiles the models
  BUILD_BYPRODUCTS ${host_command}
  INSTALL_COMMAND ""
  EXCLUDE_FROM_ALL ON)

add_executable(ingot::compiler IMPORTED GLOBAL)
set_target_properties(ingot::compiler PROPERTIES IMPORTED_LOCATION ${host_command})
add_dependencies(ingot::compiler ingot_host_build)
