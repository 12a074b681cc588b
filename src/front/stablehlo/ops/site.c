#include "stablehlo/ops/site.h"

Value hlo_value(const HloSite *s, int place) { return hlo_values(s, place, 1).items[0]; }

Values hlo_values(const HloSite *s, int first, int count) {
  if (count < 0 || first + count > s->inputs.count || !s->inputs.items)
    fail(s->ctx, "expected more than %d inputs", s->inputs.count);
  return (Values){s->inputs.items + first, count, count};
}

Node *hlo_input(const HloSite *s, int place) {
  const Value value = hlo_value(s, place);
  if (value.kind != VALUE_TENSOR)
    fail_as(s->ctx, FAILURE_UNSUPPORTED, "complex numbers are not supported here");
  return value.node;
}

Dims hlo_sizes(const HloSite *s, int place, const char *name) {
  Node *x = hlo_input(s, place);
  expect_range(s->ctx, format(s->ctx, "the length of %s", name), node_count(x), 0,
               MAX_SIZES_IN_A_TENSOR);
  return read_dims(s->b, name, x);
}

HloAttribute *hlo_setting(const HloSite *s, const char *name) {
  static const char *const HOLDERS[] = {"backend_config", "mhlo.backend_config", "mhlo.attributes",
                                        "composite_attributes"};
  HloAttribute *found = hlo_attribute(s->op, name);
  for (int i = 0; !found && i < COUNT_OF(HOLDERS); i++)
    found = hlo_field(hlo_attribute(s->op, HOLDERS[i]), name);
  return found;
}

int64_t hlo_int(const HloSite *s, const char *name) {
  const HloAttribute *attribute = hlo_setting(s, name);
  if (!attribute || attribute->kind != HLO_INTEGER)
    fail(s->ctx, "expected an integer in the attribute '%s'", name);
  return attribute->integer;
}

Ints hlo_ints(const HloSite *s, const char *name) {
  HloAttribute *attribute = hlo_setting(s, name);
  if (!attribute)
    return (Ints){0};
  if (attribute->kind != HLO_TENSOR ||
      !(attribute->type->dtype == DT_I64 || attribute->type->dtype == DT_BOOL))
    fail(s->ctx, "expected integers in the attribute '%s'", name);
  const Tensor tensor = hlo_tensor(s->ctx, attribute);
  const int count =
      (int)expect_range(s->ctx, format(s->ctx, "the length of %s", name),
                        shape_count(&attribute->type->shape), 0, 2 * (int64_t)MAX_RANK);
  int64_t *items = NEW_ARRAY(s->ctx, int64_t, count);
  for (int i = 0; i < count; i++)
    items[i] = element_as_int(tensor.dtype, tensor.data, tensor.shape.rank ? i : 0);
  return (Ints){items, count};
}

int hlo_result_count(const HloSite *s) {
  return s->decoded ? s->decoded->result_count : s->op->outputs.count;
}

const HloType *hlo_result_type(const HloSite *s, int index) {
  if (index >= hlo_result_count(s))
    fail(s->ctx, "expected more than %d results", hlo_result_count(s));
  const HloType *type = s->decoded
                            ? &s->decoded->result_types[index]
                            : s->frame->function->values.items[s->op->outputs.items[index]].type;
  if (type->dtype == DT_NONE || (hlo_is_narrow(type) && !s->row->keeps_narrow))
    fail_as(s->ctx, FAILURE_UNSUPPORTED, "the type %s is not supported here", type->name);
  return type;
}

Shape hlo_result_shape(const HloSite *s) {
  const HloType *type = hlo_result_type(s, 0);
  if (type->is_unranked || !shape_is_known(&type->shape))
    fail(s->ctx, "expected its result to have a fixed shape");
  shape_check(s->ctx, &type->shape);
  return type->shape;
}

void hlo_give(HloSite *s, Node *node) { hlo_give_value(s, tensor_value(node)); }
void hlo_give_value(HloSite *s, Value value) { PUSH(s->ctx, &s->outputs, value); }

void hlo_each_part(HloSite *s) {
  HloSite parts[2] = {*s, *s};
  for (int part = 0; part < 2; part++) {
    parts[part].inputs = (Values){0};
    for (int i = 0; i < s->inputs.count; i++) {
      const Value value = s->inputs.items[i];
      PUSH(s->ctx, &parts[part].inputs,
           tensor_value(part && value.kind == VALUE_COMPLEX ? value.imaginary : value.node));
    }
    s->row->lower(&parts[part]);
  }
  for (int i = 0; i < parts[0].outputs.count; i++)
    hlo_give_value(s,
                   complex_value(parts[0].outputs.items[i].node, parts[1].outputs.items[i].node));
}

int hlo_region_count(const HloSite *s) {
  return s->decoded ? s->decoded->region_count : s->op->regions.count;
}

Values hlo_run_region(const HloSite *s, int region, Values arguments) {
  if (region >= hlo_region_count(s))
    fail(s->ctx, "expected more than %d regions", hlo_region_count(s));
  return s->decoded ? s->decoded->run_region(s->decoded->host, region, arguments)
                    : hlo_run(s->im, s->frame, &s->op->regions.items[region], arguments);
}

Nodes hlo_parts(Context *ctx, Values values) {
  Nodes parts = {0};
  for (int i = 0; i < values.count; i++) {
    PUSH(ctx, &parts, values.items[i].node);
    if (values.items[i].kind == VALUE_COMPLEX)
      PUSH(ctx, &parts, values.items[i].imaginary);
  }
  return parts;
}

Values hlo_from_parts(Context *ctx, Nodes parts, Values like) {
  const int count = hlo_parts(ctx, like).count;
  if (parts.count != count)
    fail(ctx, "expected %d real tensors, found %d", count, parts.count);
  Values values = {0};
  for (int i = 0, next = 0; i < like.count; i++) {
    Node *real = parts.items[next++];
    PUSH(ctx, &values,
         like.items[i].kind == VALUE_COMPLEX ? complex_value(real, parts.items[next++])
                                             : tensor_value(real));
  }
  return values;
}
