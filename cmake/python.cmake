# The Python package. A wheel takes the component `python`, and tests import it from python/ in the
# build tree, where links stand for the files that are only copied.
option(INGOT_PYTHON "Build the Python package, which needs Python's headers" OFF)
if(NOT INGOT_PYTHON)
  return()
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
set(package ${PROJECT_BINARY_DIR}/python/ingot)
file(GLOB native_sources CONFIGURE_DEPENDS python/native/*.c)
add_library(ingot_python MODULE ${native_sources})
target_include_directories(ingot_python PRIVATE include)
target_link_libraries(ingot_python PRIVATE
  ingot_shared $<IF:$<TARGET_EXISTS:Python::SABIModule>,Python::SABIModule,Python::Module>)
set_target_properties(ingot_python PROPERTIES
  OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${package}
  INSTALL_RPATH $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>)
if(WIN32)
  set_target_properties(ingot_python PROPERTIES SUFFIX .pyd)
endif()

if(SKBUILD)
  # A wheel holds no links, so the library has one name.
  set_property(TARGET ingot_shared PROPERTY VERSION)
  set_property(TARGET ingot_shared PROPERTY SOVERSION)
  add_dependencies(ingot_python ingot)
  install(TARGETS ingot_python ingot_shared
          LIBRARY DESTINATION ingot COMPONENT python RUNTIME DESTINATION ingot COMPONENT python)
  install(TARGETS ingot DESTINATION ingot/bin COMPONENT python)
  install(DIRECTORY include/ingot DESTINATION ingot/include COMPONENT python)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/licenses DESTINATION ${SKBUILD_METADATA_DIR}
          COMPONENT python OPTIONAL)
else()
  file(GLOB parts CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/python/ingot python/ingot/*)
  list(REMOVE_ITEM parts __pycache__)
  file(MAKE_DIRECTORY ${package}/bin)
  foreach(part ${parts})
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/ingot/${part} ${package}/${part} SYMBOLIC)
  endforeach()
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/ingot ${package}/bin/ingot SYMBOLIC)
endif()
