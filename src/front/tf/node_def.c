#include "tf/node_def.h"

#include <stdlib.h>
#include <string.h>

// As in any protobuf map, the last entry of a key is the one that counts.
const AttrValue *attr_find(AttrEntry *const *entries, size_t count, const char *name) {
  while (count--)
    if (string_equal(entries[count]->key, name))
      return entries[count]->value;
  return NULL;
}

const AttrValue *node_def_attr(const NodeDef *node, const char *name) {
  return attr_find(node->attr, node->n_attr, name);
}

const AttrValue *node_def_attr_of(const NodeDef *node, const char *name,
                                  AttrValue__ValueCase kind) {
  const AttrValue *value = node_def_attr(node, name);
  return value && value->value_case == kind ? value : NULL;
}

TensorName tensor_name_parse(Context *ctx, const char *text) {
  enum { MAX_INDEX_DIGITS = 9 };
  if (text[0] == '^')
    return (TensorName){.node = text + 1, .is_control = true};
  const char *first = strchr(text, ':'), *last = strrchr(text, ':');
  size_t digits = last ? strspn(last + 1, "0123456789") : 0;
  if (!digits || digits > MAX_INDEX_DIGITS || last[1 + digits])
    return (TensorName){.node = text};
  return (TensorName){
      .node = string_from(ctx, text, (size_t)(first - text)),
      .output = first < last ? string_from(ctx, first + 1, (size_t)(last - first - 1)) : NULL,
      .index = (int)strtol(last + 1, NULL, 10)};
}

bool node_def_names_function(const NodeDef *node) {
  for (size_t i = 0; i < node->n_attr; i++) {
    const AttrValue *value = node->attr[i]->value;
    if (value &&
        (value->value_case == ATTR_VALUE__VALUE_FUNC ||
         (value->value_case == ATTR_VALUE__VALUE_LIST && value->list && value->list->n_func)))
      return true;
  }
  return false;
}
