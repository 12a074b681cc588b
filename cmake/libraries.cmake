# Other people's libraries: the system's if it has them all, and otherwise those of cmake/bundle/.
option(INGOT_BUNDLE "Build the libraries that Ingot uses into it, even if the system has them" OFF)

set(system_libraries protobuf-c zip isal md)
set(system_headers protobuf-c/protobuf-c.h zip.h isa-l/crc.h sha2.h)
set(bundles ${INGOT_BUNDLE})
foreach(name header IN ZIP_LISTS system_libraries system_headers)
  find_library(${name}_LIBRARY ${name})
  find_path(${name}_INCLUDE_DIR ${header})
  if(NOT ${name}_LIBRARY OR NOT ${name}_INCLUDE_DIR OR WIN32)
    set(bundles ON)
  endif()
endforeach()

if(bundles)
  add_subdirectory(cmake/bundle EXCLUDE_FROM_ALL)
  target_sources(ingot_core PRIVATE ${bundled_objects})
  # The command's own copy of base/ cannot reach what the library hides.
  add_library(ingot_bundle STATIC ${bundled_objects})
  target_link_libraries(ingot_common PUBLIC ingot_bundle)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/licenses TYPE DOC)
  set(system_libraries "")
endif()
foreach(name ${system_libraries})
  target_include_directories(ingot_common SYSTEM PUBLIC ${${name}_INCLUDE_DIR})
  target_include_directories(ingot_core SYSTEM PUBLIC ${${name}_INCLUDE_DIR})
  target_link_libraries(ingot_core PUBLIC ${${name}_LIBRARY})
endforeach()

# What a client of libingot.a links besides.
list(APPEND system_libraries m ${CMAKE_DL_LIBS})
if(NOT WIN32)
  list(APPEND system_libraries pthread)
endif()
