#include "ir/custom_op.h"

static void list_called(Context *ctx, const Region *region, CustomOpList *list) {
  for (int i = 0; i < region->nodes.count; i++) {
    const Node *node = region->nodes.items[i];
    for (int k = 0; k < node->region_count; k++)
      list_called(ctx, node->regions[k], list);
    bool is_new = node->op == OP_CALL;
    for (int k = 0; is_new && k < list->count; k++)
      is_new = !string_equal(list->items[k]->function, node->as.call->custom->function);
    if (is_new)
      PUSH(ctx, list, node->as.call->custom);
  }
}

CustomOpList module_custom_ops(const Module *module) {
  CustomOpList list = {0};
  for (int i = 0; i < module->entries.count; i++)
    list_called(module->ctx, module->entries.items[i].program->body, &list);
  return list;
}

ingot_custom_op_v1 *custom_code(Context *ctx, const CustomOp *custom) {
  if (!custom->code)
    fail_as(ctx, FAILURE_USAGE,
            "the model has to be run here, and nothing defines its function %s()\n"
            "hint: name a C file, an object or a shared library that does with --link",
            custom->function);
  return custom->code;
}

int evaluate_call(Context *ctx, const CustomCall *call, const SizeValues *sizes,
                  const void *const *operands, void *const *results) {
  ingot_custom_op_v1 *code = custom_code(ctx, call->custom);
  const int count = call->tensors.count, ports = call->input_count + call->output_count;
  Shape *shapes = blob_allocate(ctx, (size_t)count * sizeof *shapes);
  ingot_operand_v1 *tensors = blob_allocate(ctx, (size_t)count * sizeof *tensors);
  for (int i = 0; i < count; i++) {
    const Port *port = &call->tensors.items[i];
    shapes[i] = shape_when(&port->shape, sizes);
    tensors[i] = (ingot_operand_v1){port->name,
                                    port->dtype == DT_NONE ? "" : dtype_name(port->dtype),
                                    shapes[i].rank,
                                    shapes[i].dims,
                                    .scale = port->quantization.scale,
                                    .zero_point = port->quantization.zero_point};
    if (port_has_elements(port)) {
      tensors[i].count = (size_t)shape_count(&shapes[i]);
      tensors[i].data = call_writes(call, i) ? results[i - call->input_count] : (void *)*operands++;
    }
  }
  const int status =
      code(&(ingot_call_v1){call->op, call->name, call->input_count, call->output_count,
                            count - ports, tensors, tensors + call->input_count, tensors + ports});
  blob_free(ctx, tensors);
  blob_free(ctx, shapes);
  return status;
}
