# The shared library and the static one. Both show the public API's ingot_ symbols and nothing else,
# except that the static one hides nothing on Windows and macOS.
if(WIN32 OR APPLE)
  set(contents $<TARGET_OBJECTS:ingot_core> $<TARGET_OBJECTS:ingot_common> ${bundled_objects})
else()
  # Internal functions have short names, which would clash with a client's. So the core is linked
  # into one object first, in which they can become local. Their groups go, or the linker would
  # take a client's copy of an inline function of C++ for ours.
  set(contents ${PROJECT_BINARY_DIR}/libingot.o)
  add_custom_command(
    OUTPUT ${contents}
    COMMAND ${CMAKE_C_COMPILER} -r -nostdlib -o ${contents}
            -Wl,--whole-archive $<TARGET_FILE:ingot_core> -Wl,--no-whole-archive
    COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=ingot_* --remove-section=.group
            ${contents}
    DEPENDS ingot_core
    COMMENT "Hiding the library's internal symbols"
    VERBATIM)
endif()

add_library(ingot_static STATIC ${contents})
add_library(ingot_shared SHARED ${contents})
add_dependencies(ingot_shared ingot_static) # or both would make the object at once
set_target_properties(ingot_static ingot_shared PROPERTIES OUTPUT_NAME ingot LINKER_LANGUAGE C)
set_target_properties(ingot_shared PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
if(NOT APPLE) # there, the symbols' visibility is enough
  set(export_list ${PROJECT_SOURCE_DIR}/cmake/package/libingot.map)
  set_target_properties(ingot_shared PROPERTIES LINK_DEPENDS ${export_list})
  target_link_options(ingot_shared PRIVATE LINKER:--version-script=${export_list})
endif()
target_link_libraries(ingot_shared PRIVATE $<TARGET_PROPERTY:ingot_core,INTERFACE_LINK_LIBRARIES>)
