#include "trace/signature.h"

#include "trace/protos.h"

static const AttrValue *attribute_of(const OpDraft *draft, const char *name) {
  return attr_find(draft->attributes, draft->attribute_count, name);
}

static bool is_list(const OpArgument *argument) {
  return argument->count_attribute || argument->is_type_list;
}

static void check_type(Context *ctx, const char *input, DataType expected, DataType found) {
  if (expected != found)
    fail(ctx, "expected input '%s' to be %s, found %s", input, tf_type_name(expected),
         tf_type_name(found));
}

// How many of the inputs each argument takes: as they were added, or else the lists in equal
// shares.
static int *argument_sizes(Context *ctx, const OpDraft *draft) {
  const OpArguments *arguments = &draft->op->inputs;
  int lists = 0;
  bool as_added = draft->groups.count == arguments->count;
  for (int i = 0; i < arguments->count; i++) {
    lists += is_list(&arguments->items[i]);
    as_added = as_added && (is_list(&arguments->items[i]) || draft->groups.items[i] == 1);
  }
  if (as_added)
    return draft->groups.items;
  const int singles = arguments->count - lists, rest = draft->inputs.count - singles;
  if (lists ? rest < 0 || rest % lists : rest != 0)
    fail(ctx, "expected the inputs of (%s), found %d input%s", draft->op->row->signature,
         draft->inputs.count, draft->inputs.count == 1 ? "" : "s");
  int *sizes = NEW_ARRAY(ctx, int, arguments->count);
  for (int i = 0; i < arguments->count; i++)
    sizes[i] = lists && is_list(&arguments->items[i]) ? rest / lists : 1;
  return sizes;
}

static void match_count(Trace *t, OpDraft *draft, const OpArgument *argument, int count) {
  const AttrValue *set = attribute_of(draft, argument->count_attribute);
  if (set && (set->value_case != ATTR_VALUE__VALUE_I || set->i != count))
    fail(t->ctx, "the attribute '%s' does not match the %d inputs of '%s'",
         argument->count_attribute, count, argument->name);
  AttrValue *value = attr_new(t->ctx, ATTR_VALUE__VALUE_I);
  value->i = count;
  op_draft_set(t, draft, argument->count_attribute, value);
}

static AttrValue *new_type_list(Context *ctx, size_t count) {
  AttrValue *value = attr_new(ctx, ATTR_VALUE__VALUE_LIST);
  value->list->type = NEW_ARRAY(ctx, DataType, count);
  value->list->n_type = count;
  return value;
}

static void match_type_list(Trace *t, OpDraft *draft, const OpArgument *argument,
                            const Traced *const *inputs, int count) {
  const AttrValue *set = attribute_of(draft, argument->type_attribute);
  if (set && (set->value_case != ATTR_VALUE__VALUE_LIST || set->list->n_type != (size_t)count))
    fail(t->ctx, "the attribute '%s' does not match the %d inputs of '%s'",
         argument->type_attribute, count, argument->name);
  AttrValue *value = new_type_list(t->ctx, (size_t)count);
  for (int i = 0; i < count; i++) {
    if (set)
      check_type(t->ctx, argument->name, set->list->type[i], inputs[i]->type);
    value->list->type[i] = inputs[i]->type;
  }
  op_draft_set(t, draft, argument->type_attribute, value);
}

static void match_type(Trace *t, OpDraft *draft, const OpArgument *argument, DataType found) {
  const char *name = argument->type_attribute;
  const AttrValue *set = name ? attribute_of(draft, name) : NULL;
  if (set && set->value_case != ATTR_VALUE__VALUE_TYPE)
    fail(t->ctx, "expected a type in the attribute '%s'", name);
  if (name && !set)
    op_draft_set(t, draft, name, attr_of_type(t->ctx, found));
  else
    check_type(t->ctx, argument->name, set ? set->type : argument->fixed_type, found);
}

static void match_inputs(Trace *t, OpDraft *draft) {
  const int *sizes = argument_sizes(t->ctx, draft);
  for (int i = 0, first = 0; i < draft->op->inputs.count; first += sizes[i++]) {
    const OpArgument *argument = &draft->op->inputs.items[i];
    const Traced *const *inputs = sizes[i] ? &draft->inputs.items[first] : NULL;
    if (argument->count_attribute)
      match_count(t, draft, argument, sizes[i]);
    if (argument->is_type_list)
      match_type_list(t, draft, argument, inputs, sizes[i]);
    for (int j = 0; j < sizes[i] && !argument->is_type_list; j++)
      match_type(t, draft, argument, inputs[j]->type);
  }
}

static void match_call(Context *ctx, const OpDef *signature, TracedTensors inputs) {
  if (signature->n_input_arg != (size_t)inputs.count)
    fail(ctx, "expected %zu inputs for '%s', found %d", signature->n_input_arg, signature->name,
         inputs.count);
  for (int i = 0; i < inputs.count; i++)
    check_type(ctx, signature->input_arg[i]->name, signature->input_arg[i]->type,
               inputs.items[i]->type);
}

static void check_results(Context *ctx, const OpDef *signature, const AttrList *types) {
  bool fits = signature->n_output_arg == types->n_type;
  for (size_t i = 0; fits && i < types->n_type; i++)
    fits = signature->output_arg[i]->type == types->type[i];
  if (!fits)
    fail(ctx, "the outputs of '%s' are not of the types that the op gives", signature->name);
}

// An op that runs functions passes each of them its last list, and gives what they give. A
// reducer takes scalars instead.
static void match_function(Trace *t, OpDraft *draft, const char *attribute, const char *name) {
  const TfOp *op = draft->op;
  if (op->inputs.count == 0 || !LAST(op->inputs).is_type_list || op->outputs.count != 1 ||
      string_equal(attribute, "reducer"))
    return;
  const OpDef *signature = tf_model_function(t->model, name)->signature;
  const int count = (int)attribute_of(draft, LAST(op->inputs).type_attribute)->list->n_type;
  const TracedTensors passed = {count ? &LAST(draft->inputs) + 1 - count : NULL, count, count};
  match_call(t->ctx, signature, passed);
  if (string_equal(attribute, "cond"))
    return;
  const char *results = op->outputs.items[0].type_attribute;
  if (!attribute_of(draft, results)) {
    AttrValue *types = new_type_list(t->ctx, signature->n_output_arg);
    for (size_t i = 0; i < signature->n_output_arg; i++)
      types->list->type[i] = signature->output_arg[i]->type;
    op_draft_set(t, draft, results, types);
  }
  if (attribute_of(draft, results)->value_case != ATTR_VALUE__VALUE_LIST)
    fail(t->ctx, "expected a list of types in the attribute '%s'", results);
  check_results(t->ctx, signature, attribute_of(draft, results)->list);
}

static void match_attributes(Trace *t, OpDraft *draft) {
  const OpDraft given = *draft;
  for (size_t i = 0; i < given.attribute_count; i++) {
    const char *name = given.attributes[i]->key;
    const AttrValue *value = given.attributes[i]->value;
    if (name[0] == '_')
      continue;
    if (value->value_case == ATTR_VALUE__VALUE_FUNC)
      match_function(t, draft, name, value->func->name);
    for (size_t j = 0; value->value_case == ATTR_VALUE__VALUE_LIST && j < value->list->n_func; j++)
      match_function(t, draft, name, value->list->func[j]->name);
    if (value->value_case == ATTR_VALUE__VALUE_TENSOR && draft->op->outputs.count == 1)
      match_type(t, draft, &draft->op->outputs.items[0], value->tensor->dtype);
  }
}

void op_draft_complete(Trace *t, OpDraft *draft) {
  if (draft->callee) {
    match_call(t->ctx, draft->callee->signature, draft->inputs);
    return;
  }
  match_inputs(t, draft);
  match_attributes(t, draft);
  for (int i = 0; i < draft->op->attributes.count; i++) {
    const OpAttribute *attribute = &draft->op->attributes.items[i];
    if (!attribute->fallback && !attribute_of(draft, attribute->name))
      fail(t->ctx, "needs the attribute '%s'", attribute->name);
  }
}
