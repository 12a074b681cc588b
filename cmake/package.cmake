# What `cmake --install` puts where, and the packages that `cpack` makes of it. Nothing installed
# names the prefix, so the tree can be moved.
include(CMakePackageConfigHelpers)
set(package_source ${PROJECT_SOURCE_DIR}/cmake/package)
set(package_output ${PROJECT_BINARY_DIR}/package)
set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/ingot)
set(data_folder ${CMAKE_INSTALL_DATADIR}/ingot)

install(TARGETS ingot ingot_static ingot_shared)
install(DIRECTORY include/ingot TYPE INCLUDE)
install(DIRECTORY examples DESTINATION ${data_folder})
install(DIRECTORY docs TYPE DOC)
install(FILES README.md LICENSE TYPE DOC)

file(RELATIVE_PATH pkgconfig_to_prefix /prefix/${CMAKE_INSTALL_LIBDIR}/pkgconfig /prefix)
list(JOIN system_libraries " -l" pkgconfig_libraries)
configure_file(${package_source}/ingot.pc.in ${package_output}/ingot.pc @ONLY)
install(FILES ${package_output}/ingot.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(shared_file ${CMAKE_INSTALL_LIBDIR}/libingot.so.${PROJECT_VERSION})
set(shared_link "IMPORTED_SONAME libingot.so.${PROJECT_VERSION_MAJOR}")
if(WIN32)
  set(shared_file ${CMAKE_INSTALL_BINDIR}/libingot.dll)
  set(shared_link "IMPORTED_IMPLIB \"\${PACKAGE_PREFIX_DIR}/${CMAKE_INSTALL_LIBDIR}/libingot.dll.a\"")
elseif(APPLE)
  set(shared_file ${CMAKE_INSTALL_LIBDIR}/libingot.${PROJECT_VERSION}.dylib)
  set(shared_link "IMPORTED_SONAME @rpath/libingot.${PROJECT_VERSION_MAJOR}.dylib")
endif()
configure_package_config_file(
  ${package_source}/ingot-config.cmake.in ${package_output}/ingot-config.cmake
  INSTALL_DESTINATION ${cmake_folder}
  PATH_VARS shared_file CMAKE_INSTALL_BINDIR CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR
  NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
# A project for any target may use the compiler, so the version file ignores pointer sizes.
write_basic_package_version_file(${package_output}/ingot-config-version.cmake
  COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES ${package_output}/ingot-config.cmake ${package_output}/ingot-config-version.cmake
              ${package_source}/add-model.cmake
        DESTINATION ${cmake_folder})

# A Bazel repository. The drop-in names in it lead to the installed command.
install(DIRECTORY bazel DESTINATION ${data_folder})
file(RELATIVE_PATH bazel_to_command /prefix/${data_folder}/bazel /prefix/${CMAKE_INSTALL_BINDIR}/ingot)
file(MAKE_DIRECTORY ${package_output}/bazel)
foreach(tool freeze_graph saved_model_cli tfcompile)
  if(NOT WIN32)
    file(CREATE_LINK ${bazel_to_command} ${package_output}/bazel/${tool} SYMBOLIC)
  endif()
endforeach()
install(DIRECTORY ${package_output}/bazel DESTINATION ${data_folder})

set(CPACK_GENERATOR DEB TGZ)
string(TOLOWER ingot-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}
       CPACK_PACKAGE_FILE_NAME)
set(CPACK_PACKAGE_CONTACT "The Ingot project")
set(CPACK_STRIP_FILES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Ingot turns a model into a header, readable C and an object file that need\n"
    "no runtime and no heap. It can stand in for TensorFlow's tfcompile.")
string(CONCAT CPACK_DEBIAN_PACKAGE_DESCRIPTION ${CPACK_DEBIAN_PACKAGE_DESCRIPTION})
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "gcc | clang, libc6-dev")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
    "clang, libisal-dev, libmd-dev, libprotobuf-c-dev, libsnappy-dev, libzip-dev")
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
include(CPack)
