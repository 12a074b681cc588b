# ingot_add_model(NAME MODEL path ...) makes a static library NAME, whose users can include NAME.h.
# docs/install.md lists the arguments.
#
# Ingot writes C and the project's own compiler builds it, so the object has the project's ABI,
# sysroot and sanitizers, also when cross-compiling.
include_guard(GLOBAL)
cmake_policy(VERSION 3.18)

# A macro, since a project in C++ alone can enable C only from outside a function.
macro(ingot_add_model)
  if(NOT CMAKE_C_COMPILER_LOADED)
    enable_language(C)
  endif()
  _ingot_add_model(${ARGV})
endmacro()

# The triple that the project's C compiler builds for.
function(_ingot_triple result)
  if(CMAKE_C_COMPILER_TARGET)
    set(triple ${CMAKE_C_COMPILER_TARGET})
  else()
    separate_arguments(flags NATIVE_COMMAND "${CMAKE_C_COMPILER_ARG1} ${CMAKE_C_FLAGS}")
    execute_process(COMMAND ${CMAKE_C_COMPILER} ${flags} -dumpmachine
                    OUTPUT_VARIABLE triple OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  endif()
  if(NOT triple)
    message(FATAL_ERROR "ingot_add_model: ${CMAKE_C_COMPILER} names no target; give TARGET")
  endif()
  # gcc names its default target, even under -m32 or -mcpu.
  if(CMAKE_SIZEOF_VOID_P EQUAL 4 AND NOT triple MATCHES "x32$")
    string(REGEX REPLACE "^x86_64" "i686" triple ${triple})
    string(REGEX REPLACE "^riscv64" "riscv32" triple ${triple})
  endif()
  set(${result} ${triple} PARENT_SCOPE)
endfunction()

# The files that may be read for a model or checkpoint at `path`.
function(_ingot_files result path)
  if(path MATCHES "/saved_model\\.pb(txt)?$")
    get_filename_component(path "${path}" DIRECTORY)
  endif()
  if(IS_DIRECTORY "${path}")
    file(GLOB_RECURSE files CONFIGURE_DEPENDS "${path}/*")
  else()
    string(REGEX REPLACE "\\.(meta|index|data-[0-9]+-of-[0-9]+)$" "" prefix "${path}")
    file(GLOB files CONFIGURE_DEPENDS "${prefix}.index" "${prefix}.data-*")
    file(GLOB external_data CONFIGURE_DEPENDS "${path}[._]data")
    if(NOT files OR EXISTS "${path}")
      list(APPEND files "${path}") # which another rule may have yet to make
    endif()
    list(APPEND files ${external_data})
  endif()
  set(${result} ${files} PARENT_SCOPE)
endfunction()

function(_ingot_add_model name)
  set(paths CONFIG CHECKPOINT TUNING)
  set(words CPP_CLASS TARGET THREADS SEED QUANTIZE QUANTIZE_IO)
  set(comma_lists TAGS BATCH VARIABLES CPU DEVICES)
  set(repeated SIGNATURE FEED DIM FETCH KEEP_FLOAT CUSTOM_OP)
  cmake_parse_arguments(PARSE_ARGV 1 arg WEIGHTS_FILE "MODEL;${paths};${words}"
                        "${comma_lists};${repeated};CONST;CALIBRATION;LINK;FLAGS;DEPENDS")
  if(DEFINED arg_UNPARSED_ARGUMENTS OR arg_KEYWORDS_MISSING_VALUES OR NOT DEFINED arg_MODEL)
    message(FATAL_ERROR "usage: ingot_add_model(NAME MODEL path [KEYWORD value...])\n"
                        "found: ${ARGV}")
  endif()

  if(NOT CMAKE_C_COMPILER_ID MATCHES "GNU|Clang" OR MSVC)
    set(arg_CPU portable)
  elseif(NOT DEFINED arg_TARGET)
    _ingot_triple(arg_TARGET)
  endif()
  string(TOUPPER "${arg_DEVICES}" devices)
  if(NOT DEFINED arg_CPU AND NOT devices) # which take one CPU
    set(arg_CPU auto)
  endif()

  # The command takes one value for each of these, so one among FLAGS replaces ours.
  foreach(key CPU TARGET)
    string(TOLOWER ${key} flag)
    if("${arg_FLAGS}" MATCHES "(^|;)--?${flag}[=;]([^;]*)")
      set(arg_${key} "${CMAKE_MATCH_2}")
    endif()
  endforeach()

  set(inputs ${arg_DEPENDS})
  foreach(key MODEL ${paths})
    if(DEFINED arg_${key})
      get_filename_component(arg_${key} "${arg_${key}}" ABSOLUTE)
      _ingot_files(files "${arg_${key}}")
      list(APPEND inputs ${files})
    endif()
  endforeach()

  set(flags)
  foreach(path IN LISTS arg_CALIBRATION)
    get_filename_component(path "${path}" ABSOLUTE)
    list(APPEND inputs "${path}")
    list(APPEND flags "--calibration=${path}")
  endforeach()
  set(sources)
  foreach(path IN LISTS arg_LINK)
    get_filename_component(path "${path}" ABSOLUTE)
    list(APPEND sources "${path}")
    if(DEFINED arg_CALIBRATION) # which runs the model
      list(APPEND inputs "${path}")
      list(APPEND flags "--link=${path}")
    endif()
  endforeach()
  foreach(constant IN LISTS arg_CONST)
    if(NOT constant MATCHES "^([^=]+)=(.+)$")
      message(FATAL_ERROR "ingot_add_model: expected CONST NAME=FILE.npy, found ${constant}")
    endif()
    get_filename_component(file "${CMAKE_MATCH_2}" ABSOLUTE)
    list(APPEND inputs "${file}")
    list(APPEND flags "--const=${CMAKE_MATCH_1}=${file}")
  endforeach()
  foreach(key ${paths} ${words} ${comma_lists} ${repeated})
    if(DEFINED arg_${key})
      if(key IN_LIST comma_lists)
        list(JOIN arg_${key} "," arg_${key})
      endif()
      string(REPLACE "_" "-" flag ${key})
      string(TOLOWER ${flag} flag)
      list(TRANSFORM arg_${key} PREPEND "--${flag}=" OUTPUT_VARIABLE settings)
      list(APPEND flags ${settings})
    endif()
  endforeach()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}.ingot")
  set(weights)
  if(arg_WEIGHTS_FILE OR "--weights-file" IN_LIST arg_FLAGS)
    set(weights "${folder}/${name}.weights")
    list(APPEND flags --weights-file)
  endif()
  set(cuda)
  set(emptying)
  if("CUDA" IN_LIST devices)
    set(cuda "${folder}/${name}.cu") # stays empty if nothing is placed there
    set(emptying COMMAND ${CMAKE_COMMAND} -E rm -f "${cuda}" COMMAND ${CMAKE_COMMAND} -E touch "${cuda}")
  endif()
  add_custom_command(
    OUTPUT "${folder}/${name}.c" "${folder}/${name}.h" ${weights} ${cuda}
    COMMAND ${CMAKE_COMMAND} -E make_directory "${folder}" ${emptying}
    COMMAND ingot::compiler compile "${arg_MODEL}" -o "${folder}/${name}" --emit c
            ${flags} ${arg_FLAGS}
    DEPENDS ingot::compiler "$<TARGET_FILE:ingot::compiler>" ${inputs}
    COMMENT "Compiling the model ${name}"
    VERBATIM)

  add_library(${name} STATIC "${folder}/${name}.c" "${folder}/${name}.h" ${sources})
  if(DEFINED arg_CUSTOM_OP) # so that their code needs no headers of an installed Ingot
    file(GENERATE OUTPUT "${folder}/ingot/custom_op.h" CONTENT "#include \"../${name}.h\"\n")
  endif()
  target_include_directories(${name} PUBLIC "$<BUILD_INTERFACE:${folder}>")
  # The assembler finds large weights by this path, since flags such as -ffile-prefix-map rewrite
  # __FILE__. Link-time code could not find them at all.
  target_compile_definitions(${name} PRIVATE "INGOT_SOURCE_PATH=\"${folder}/${name}.c\"")
  set_target_properties(${name} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF
                                           INGOT_WEIGHTS_FILE "${weights}")
  if(NOT arg_CPU STREQUAL "portable")
    target_compile_features(${name} PRIVATE c_std_11)
  endif()
  if(CMAKE_C_COMPILER_ID MATCHES "GNU|Clang" AND NOT MSVC)
    # The kernels are tuned for -O2, and their results need IEEE arithmetic.
    target_compile_options(${name} PRIVATE -O2 -fno-fast-math -ffp-contract=off -fno-lto)
    if(arg_TARGET MATCHES "^i[3-6]86")
      target_compile_options(${name} PRIVATE -msse2 -mfpmath=sse)
    endif()
  endif()
  if("GPU" IN_LIST devices)
    find_package(OpenCL REQUIRED)
    target_link_libraries(${name} PRIVATE OpenCL::OpenCL)
  elseif(cuda)
    if(NOT CMAKE_CUDA_COMPILER_LOADED)
      message(FATAL_ERROR "ingot_add_model: DEVICES CUDA needs CUDA among the project's languages")
    endif()
    add_library(${name}_kernels OBJECT "${cuda}") # which the C compiler's flags must not reach
    target_link_libraries(${name} PRIVATE ${name}_kernels)
  endif()
  if(UNIX)
    target_link_libraries(${name} PRIVATE m)
  endif()
  if(UNIX AND NOT ANDROID AND arg_THREADS GREATER 1)
    target_link_libraries(${name} PRIVATE pthread)
  endif()
endfunction()
