# The structs and descriptors that protobuf-c reads src/formats/proto/ into. Its own generator,
# protoc-c, cannot be had without building all of Google's C++ protobuf for the build machine. The
# schemas use little of the language: messages, enums, oneofs and imports, but no package or map.
set(schema_output ${PROJECT_BINARY_DIR}/schema)

# A scalar type's C type, by its name in a schema.
set(scalar_types int32 int64 sint32 sint64 uint32 uint64 fixed32 fixed64 float double
    bool string bytes)
set(scalar_c_types int32_t int64_t int32_t int64_t uint32_t uint64_t uint32_t uint64_t float double
    protobuf_c_boolean "char *" ProtobufCBinaryData)

# Records what a schema declares. A type goes by its C name, such as Outer__Inner:
#   SCHEMA.types, .imports, .syntax
#   TYPE.kind     MESSAGE or ENUM
#   TYPE.members  NUMBER:NAME in an enum; NUMBER:NAME:LABEL:TYPE:ONEOF:PACKED in a message
macro(read_schema schema path)
  file(READ ${path} text)
  string(REGEX REPLACE "//[^\n]*" "" text "${text}")
  string(REGEX REPLACE "[ \r\n]+" " " text "${text}")
  string(REPLACE "[packed = true]" "packed" text "${text}")
  string(REGEX REPLACE "[{}]" "\\0;" statements "${text}")
  set(scope "")
  set(oneof -)
  foreach(statement ${statements})
    string(STRIP "${statement}" statement)
    if(statement MATCHES "^syntax = \"(proto[23])\"$")
      set(${schema}.syntax ${CMAKE_MATCH_1})
    elseif(statement MATCHES "^import \"(.+)\\.proto\"$")
      list(APPEND ${schema}.imports ${CMAKE_MATCH_1})
    elseif(statement MATCHES "^(message|enum) ([A-Za-z0-9]+) {$")
      list(APPEND scope ${CMAKE_MATCH_2})
      list(JOIN scope __ type)
      string(TOUPPER ${CMAKE_MATCH_1} ${type}.kind)
      list(APPEND ${schema}.types ${type})
    elseif(statement MATCHES "^oneof ([a-z_]+) {$")
      set(oneof ${CMAKE_MATCH_1})
    elseif(statement STREQUAL "}" AND NOT oneof STREQUAL "-")
      set(oneof -)
    elseif(statement STREQUAL "}")
      list(POP_BACK scope)
      list(JOIN scope __ type)
    elseif(statement MATCHES "^([A-Za-z0-9_]+) = ([0-9]+)$")
      list(APPEND ${type}.members ${CMAKE_MATCH_2}:${CMAKE_MATCH_1})
    elseif(statement MATCHES "^(repeated |optional |)([A-Za-z0-9.]+) ([A-Za-z0-9_]+) = ([0-9]+)( packed|)$")
      string(STRIP "${CMAKE_MATCH_1}" label)
      string(REPLACE . __ held ${CMAKE_MATCH_2})
      list(APPEND ${type}.members
           "${CMAKE_MATCH_4}:${CMAKE_MATCH_3}:${label}:${held}:${oneof}:${CMAKE_MATCH_5}")
    elseif(statement)
      message(FATAL_ERROR "${path}: cmake/schemas.cmake cannot translate '${statement}'")
    endif()
  endforeach()
endmacro()

# Outer__InnerName gives outer__inner_name and OUTER__INNER_NAME.
function(snake_cases name lower upper)
  string(REGEX REPLACE "([a-z0-9])([A-Z])" "\\1_\\2" name ${name})
  string(TOLOWER ${name} lower_case)
  string(TOUPPER ${name} upper_case)
  set(${lower} ${lower_case} PARENT_SCOPE)
  set(${upper} ${upper_case} PARENT_SCOPE)
endfunction()

# The type that a name means inside a message: the innermost scope that has it.
function(resolve_type scope name result)
  string(REPLACE __ ";" scopes ${scope})
  foreach(level ${scopes} top)
    string(JOIN __ candidate ${scopes} ${name})
    if(DEFINED ${candidate}.kind)
      set(${result} ${candidate} PARENT_SCOPE)
      return()
    endif()
    list(POP_BACK scopes)
  endforeach()
  message(FATAL_ERROR "the message ${scope} has a field of the unknown type ${name}")
endfunction()

# protobuf-c searches two tables for a member: `ranges`, here one to a number, and `by_name`.
# `members` must be sorted by number. `row` is what a name and an index add to the second.
function(lookup_tables members row)
  set(index 0)
  foreach(member ${members})
    string(REGEX MATCH "^([0-9]+):([^:]+)" matched ${member})
    string(APPEND range_rows "{${CMAKE_MATCH_1}, ${index}}, ")
    list(APPEND names "${CMAKE_MATCH_2} ${index}")
    math(EXPR index "${index} + 1")
  endforeach()
  list(SORT names)
  list(TRANSFORM names REPLACE "(.+) (.+)" "${row}")
  list(JOIN names ", " names)
  set(count ${index} PARENT_SCOPE)
  set(ranges "(const ProtobufCIntRange[]){${range_rows}{0, ${index}}}" PARENT_SCOPE)
  set(by_name "${names}" PARENT_SCOPE)
endfunction()

# These two add to the caller's `declarations`, `structs` and `definitions`.
function(translate_enum type)
  snake_cases(${type} lower upper)
  list(SORT ${type}.members COMPARE NATURAL)
  foreach(member ${${type}.members})
    string(REGEX MATCH "(.+):(.+)" matched ${member})
    string(APPEND constants "  ${upper}__${CMAKE_MATCH_2} = ${CMAKE_MATCH_1},\n")
    string(APPEND values "    {\"${CMAKE_MATCH_2}\", \"\", ${CMAKE_MATCH_1}},\n")
  endforeach()
  lookup_tables("${${type}.members}" "{\"\\1\", \\2}")
  set(declarations "${declarations}typedef enum {\n${constants}  ${upper}_IS_INT = INT_MAX\n} ${type};
extern const ProtobufCEnumDescriptor ${lower}__descriptor;\n" PARENT_SCOPE)
  set(definitions "${definitions}
const ProtobufCEnumDescriptor ${lower}__descriptor = {
  .magic = PROTOBUF_C__ENUM_DESCRIPTOR_MAGIC, ${descriptor_names},
  .n_values = ${count}, .n_value_names = ${count}, .n_value_ranges = ${count},
  .values = (const ProtobufCEnumValue[]){\n${values}  },
  .values_by_name = (const ProtobufCEnumValueIndex[]){${by_name}},
  .value_ranges = ${ranges}};\n" PARENT_SCOPE)
endfunction()

# Sets `member`, its declaration, and `descriptor`. `quantifier` says whether and how often it is set.
function(translate_field type number name label held oneof packed)
  list(FIND scalar_types ${held} scalar)
  if(scalar EQUAL -1)
    resolve_type(${type} ${held} c_type)
    set(kind ${${c_type}.kind})
    snake_cases(${c_type} lower upper)
    set(details ", .descriptor = &${lower}__descriptor")
    if(kind STREQUAL "MESSAGE")
      string(APPEND c_type " *")
    endif()
  else()
    list(GET scalar_c_types ${scalar} c_type)
    string(TOUPPER ${held} kind)
  endif()
  string(TOLOWER ${name} c_name)
  set(member "${c_type} ${c_name};")
  if(label STREQUAL "repeated")
    set(quantifier n_${c_name})
    set(member "size_t ${quantifier}; ${c_type} *${c_name};")
    if((packed OR syntax STREQUAL "proto3") AND NOT kind MATCHES "STRING|BYTES|MESSAGE")
      string(APPEND details ", .flags = PROTOBUF_C_FIELD_FLAG_PACKED")
    endif()
  elseif(NOT oneof STREQUAL "-")
    set(quantifier ${oneof}_case)
    string(APPEND details ", .flags = PROTOBUF_C_FIELD_FLAG_ONEOF")
  elseif(label AND NOT kind MATCHES "STRING|MESSAGE")
    set(quantifier has_${c_name})
    set(member "protobuf_c_boolean ${quantifier}; ${member}")
  endif()
  if(NOT label AND kind STREQUAL "STRING")
    string(APPEND details ", .default_value = protobuf_c_empty_string")
    if(NOT quantifier)
      set(initial "${initial}, .${c_name} = (char *)protobuf_c_empty_string" PARENT_SCOPE)
    endif()
  endif()
  if(quantifier)
    string(APPEND details ", .quantifier_offset = offsetof(${type}, ${quantifier})")
  endif()
  string(REGEX REPLACE "^PROTOBUF_C_LABEL_$" "\\0none" label PROTOBUF_C_LABEL_${label})
  string(TOUPPER ${label} label)
  set(member "${member}" PARENT_SCOPE)
  set(descriptor "{\"${name}\", ${number}, ${label}, PROTOBUF_C_TYPE_${kind},
     .offset = offsetof(${type}, ${c_name})${details}}" PARENT_SCOPE)
endfunction()

function(translate_message type)
  snake_cases(${type} lower upper)
  list(SORT ${type}.members COMPARE NATURAL)
  foreach(field ${${type}.members})
    string(REGEX MATCH "(.+):(.+):(.*):(.+):(.+):(.*)" matched "${field}")
    set(oneof ${CMAKE_MATCH_5})
    string(TOUPPER "${upper}__${oneof}_${CMAKE_MATCH_2} = ${CMAKE_MATCH_1}" case)
    translate_field(${type} ${CMAKE_MATCH_1} ${CMAKE_MATCH_2} "${CMAKE_MATCH_3}" ${CMAKE_MATCH_4}
                    ${oneof} "${CMAKE_MATCH_6}")
    string(APPEND fields "    ${descriptor},\n")
    string(APPEND members_of_${oneof} "  ${member}\n")
    string(APPEND cases_of_${oneof} "  ${case},\n")
    list(APPEND oneofs ${oneof})
  endforeach()

  list(REMOVE_DUPLICATES oneofs)
  list(REMOVE_ITEM oneofs -)
  foreach(oneof ${oneofs})
    string(TOUPPER ${oneof} loud)
    string(REGEX MATCHALL "[^_]+" words ${oneof})
    set(case_type ${type}__)
    foreach(word ${words} case)
      string(REGEX MATCH "(.)(.*)" matched ${word})
      string(TOUPPER ${CMAKE_MATCH_1} capital)
      string(APPEND case_type ${capital}${CMAKE_MATCH_2})
    endforeach()
    string(APPEND declarations "typedef enum {\n  ${upper}__${loud}__NOT_SET,\n${cases_of_${oneof}}"
           "  ${upper}__${loud}_IS_INT = INT_MAX\n} ${case_type};\n")
    string(APPEND members_of_- "  ${case_type} ${oneof}_case;\n  union {\n${members_of_${oneof}}  };\n")
  endforeach()

  lookup_tables("${${type}.members}" "\\2")
  if(count)
    set(tables "
  .n_fields = ${count}, .n_field_ranges = ${count},
  .fields = (const ProtobufCFieldDescriptor[]){\n${fields}  },
  .fields_sorted_by_name = (const unsigned[]){${by_name}},
  .field_ranges = ${ranges}")
  endif()
  set(declarations "${declarations}typedef struct ${type} ${type};
extern const ProtobufCMessageDescriptor ${lower}__descriptor;\n" PARENT_SCOPE)
  set(structs "${structs}\nstruct ${type} {\n  ProtobufCMessage base;\n${members_of_-}};
#define ${upper}__INIT {.base = PROTOBUF_C_MESSAGE_INIT(&${lower}__descriptor)${initial}}\n" PARENT_SCOPE)
  set(definitions "${definitions}
static void ${lower}__init(ProtobufCMessage *message) {
  static const ${type} empty = ${upper}__INIT;
  *(${type} *)message = empty;
}
const ProtobufCMessageDescriptor ${lower}__descriptor = {
  .magic = PROTOBUF_C__MESSAGE_DESCRIPTOR_MAGIC, ${descriptor_names},
  .sizeof_message = sizeof(${type}), .message_init = ${lower}__init,${tables}};\n" PARENT_SCOPE)
endfunction()

function(translate_schema schema)
  set(syntax ${${schema}.syntax})
  foreach(import ${${schema}.imports})
    string(APPEND declarations "#include \"${import}.pb-c.h\"\n")
  endforeach()
  foreach(type ${${schema}.types})
    string(REPLACE __ . dotted ${type})
    string(REGEX MATCH "[^_]+$" short ${type})
    set(descriptor_names ".name = \"${dotted}\", .short_name = \"${short}\"")
    cmake_language(CALL translate_${${type}.kind} ${type})
  endforeach()
  file(CONFIGURE OUTPUT ${schema_output}/${schema}.pb-c.h @ONLY
       CONTENT "#pragma once\n#include <protobuf-c/protobuf-c.h>\n@declarations@@structs@")
  file(CONFIGURE OUTPUT ${schema_output}/${schema}.pb-c.c @ONLY
       CONTENT "#include \"@schema@.pb-c.h\"\n@definitions@")
  target_sources(ingot_core PRIVATE ${schema_output}/${schema}.pb-c.c)
endfunction()

function(translate_schemas pattern)
  file(GLOB paths CONFIGURE_DEPENDS ${pattern})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${paths})
  foreach(path ${paths})
    get_filename_component(schema ${path} NAME_WE)
    read_schema(${schema} ${path})
    list(APPEND schemas ${schema})
  endforeach()
  foreach(schema ${schemas})
    translate_schema(${schema})
  endforeach()
endfunction()

translate_schemas(${PROJECT_SOURCE_DIR}/src/formats/proto/*.proto)
target_include_directories(ingot_core SYSTEM PUBLIC ${schema_output})
