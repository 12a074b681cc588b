# Other people's libraries: the system's if it has them all, and otherwise those of cmake/bundle/.
option(INGOT_BUNDLE "Build the libraries that Ingot uses into it, even if the system has them" OFF)

set(system_libraries protobuf-c snappy zip isal md)
set(system_headers protobuf-c/protobuf-c.h snappy-c.h zip.h isa-l/crc.h sha2.h)
set(bundles ${INGOT_BUNDLE})
foreach(name header IN ZIP_LISTS system_libraries system_headers)
  find_library(${name}_LIBRARY ${name})
  find_path(${name}_INCLUDE_DIR ${header})
  if(NOT ${name}_LIBRARY OR NOT ${name}_INCLUDE_DIR OR WIN32)
    set(bundles ON)
  endif()
endforeach()

if(bundles)
  enable_language(CXX) # for Snappy
  set(CMAKE_CXX_IMPLICIT_LINK_LIBRARIES "") # they are named below, and these would be shared ones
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

# The system's own. `system_libraries` is then all that a client of libingot.a links besides.
set(cxx_library stdc++)
if(WIN32)
  # Windows lacks MinGW's own libraries, and gives a program less stack than the others do.
  target_link_libraries(ingot_core PUBLIC -static -Wl,--stack,8388608)
elseif(APPLE)
  set(cxx_library c++)
  set(c_libraries iconv)
else()
  set(c_libraries m dl pthread)
endif()
if(bundles)
  target_link_libraries(ingot_core PUBLIC ${cxx_library})
endif()
target_link_libraries(ingot_core PUBLIC ${c_libraries})
list(APPEND system_libraries ${cxx_library} ${c_libraries})
