// Reading a NodeDef: its attributes as the file has them, and the names of its inputs.
#ifndef INGOT_TF_NODE_DEF_H
#define INGOT_TF_NODE_DEF_H

#include "formats/tensor_proto.h"

// Null if there is no such attribute. `value_case` says which member is set.
const AttrValue *attr_find(AttrEntry *const *entries, size_t count, const char *name);
const AttrValue *node_def_attr(const NodeDef *node, const char *name);
// Null also if the attribute is of another kind, such as ATTR_VALUE__VALUE_TENSOR.
const AttrValue *node_def_attr_of(const NodeDef *node, const char *name, AttrValue__ValueCase kind);

// An input: "node", "node:1" or "^node", and in a function's body "node:output:1".
typedef struct {
  const char *node;
  const char *output; // null outside functions
  int index;
  bool is_control;
} TensorName;

// Text that has none of those forms is all taken as the node's name.
TensorName tensor_name_parse(Context *ctx, const char *text);
bool node_def_names_function(const NodeDef *node); // in any attribute

#endif
