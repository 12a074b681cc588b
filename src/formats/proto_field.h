// The fields of any message, reached through protobuf-c's descriptors.
#ifndef INGOT_FORMATS_PROTO_FIELD_H
#define INGOT_FORMATS_PROTO_FIELD_H

#include "formats/protobuf.h"

typedef ProtobufCFieldDescriptor FieldType;

bool field_is_repeated(const FieldType *field);

// How many values the field has. As in the binary form, a plain field that is zero has none.
size_t field_count(const ProtobufCMessage *message, const FieldType *field);
// These give the address of a value, in its C type: int64_t, char *, a message pointer...
const void *field_value(const ProtobufCMessage *message, const FieldType *field, size_t index);
// Appends to a list, which only this function may have grown, or marks a single field as set.
void *field_add(Context *ctx, ProtobufCMessage *message, const FieldType *field);

// Two bytes of a file can make a struct of hundreds, so both readers limit the memory that they
// take.
typedef struct {
  Context *ctx;
  uint64_t ceiling;
} ParseBudget;

ParseBudget parse_budget(Context *ctx, Bytes file);
void parse_budget_check(const ParseBudget *budget);

#endif
