# What stands in for a TensorFlow installation: its tools' names, which are links to the command,
# and its include and runtime folders. The build tree has them too, as PREFIX/libexec and
# PREFIX/share would be.
set(drop_ins
  freeze_graph import_pb_to_tensorboard inspect_checkpoint optimize_for_inference
  print_selective_registration_header saved_model_cli strip_unused
  tf2xla_supported_ops tfcompile)

# The links are relative, so that an installation can move.
file(RELATIVE_PATH to_command ${CMAKE_INSTALL_FULL_LIBEXECDIR}/ingot ${CMAKE_INSTALL_FULL_BINDIR}/ingot)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/ingot ${PROJECT_BINARY_DIR}/installed_links)
if(WIN32) # where making a link takes a privilege
  set(drop_ins "")
endif()
foreach(name ${drop_ins})
  file(CREATE_LINK ../../ingot ${PROJECT_BINARY_DIR}/libexec/ingot/${name} SYMBOLIC)
  file(CREATE_LINK ${to_command} ${PROJECT_BINARY_DIR}/installed_links/${name} SYMBOLIC)
endforeach()
install(DIRECTORY ${PROJECT_BINARY_DIR}/installed_links/ DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/ingot)

# The base class's header is the text that generated headers hold.
set(stand_in ${PROJECT_BINARY_DIR}/share/ingot/tensorflow)
file(COPY ${PROJECT_SOURCE_DIR}/share/tensorflow/ DESTINATION ${stand_in})
file(READ ${PROJECT_SOURCE_DIR}/runtime/model_info.h model_types)
file(READ ${PROJECT_SOURCE_DIR}/runtime/compiled_function.h base_class)
file(CONFIGURE OUTPUT ${stand_in}/include/tensorflow/compiler/tf2xla/xla_compiled_cpu_function.h
     @ONLY CONTENT [[
// Stands in for TensorFlow's header. Each class that Ingot generates brings these along too.
#include <stddef.h>
#include <stdint.h>

extern "C" {
@model_types@}

@base_class@]])
install(DIRECTORY ${stand_in} DESTINATION ${CMAKE_INSTALL_DATADIR}/ingot)
