#include "emit/custom.h"

#include "base/words.h"
#include "emit/names.h"

void emit_custom_declarations(Code *code, const Unit *unit) {
  const CustomOpList called = module_custom_ops(unit->module);
  if (called.count == 0)
    return;
  line(code, "%s", custom_op_header("custom_op.h"));
  for (int i = 0; i < called.count; i++) {
    const CustomOp *custom = called.items[i];
    comment(code, format(unit->ctx, "The model calls this for '%s'. Define it.", custom->op));
    line(code,
         unit->is_loaded ? "extern ingot_custom_op_v1 *%s;\n"
                         : "int %s(const ingot_call_v1 *call);\n",
         custom->function);
  }
}

void emit_custom_pointers(Code *code, const Unit *unit) {
  const CustomOpList called = module_custom_ops(unit->module);
  for (int i = 0; unit->is_loaded && i < called.count; i++)
    line(code, "ingot_custom_op_v1 *%s;\n", called.items[i]->function);
}

// Each array has a last element to spare, since C has no empty ones.
static void print_dims(Code *code, const CustomCall *call, const DimSpelling *spelling) {
  Strings dims = {0};
  for (int i = 0; i < call->tensors.count; i++)
    for (int axis = 0; axis < call->tensors.items[i].shape.rank; axis++)
      PUSH(code->ctx, &dims,
           dim_spell(code->ctx, shape_dim(&call->tensors.items[i].shape, axis), spelling));
  PUSH(code->ctx, &dims, "0");
  list_line(code, "const int64_t call_dims[] = {%s};", join(code->ctx, dims, ", "));
}

static void print_tensors(Code *code, const CustomCall *call, Strings pointers,
                          const DimSpelling *spelling) {
  Context *ctx = code->ctx;
  line(code, "const ingot_operand_v1 call_tensors[] = {");
  for (int i = 0, first_dim = 0, operand = 1; i < call->tensors.count; i++) {
    const Port *port = &call->tensors.items[i];
    const Dim count = shape_span(ctx, &port->shape, 0, port->shape.rank);
    const char *elements = port_has_elements(port)
                               ? format(ctx, "(size_t)(%s), (void *)(%s)",
                                        dim_spell(ctx, count, spelling), pointers.items[operand++])
                               : "0, NULL";
    line(code, "    {%s, \"%s\", %d, call_dims + %d, %s, %s, %lld},",
         string_literal(ctx, port->name), port->dtype == DT_NONE ? "" : dtype_name(port->dtype),
         port->shape.rank, first_dim, elements, real_literal(ctx, port->quantization.scale, 17),
         (long long)port->quantization.zero_point);
    first_dim += port->shape.rank;
  }
  line(code, "    {NULL, NULL, 0, call_dims, 0, NULL, 0, 0},");
  line(code, "};");
}

void emit_custom_call(Code *code, const CustomCall *call, Strings pointers,
                      const DimSpelling *spelling) {
  Context *ctx = code->ctx;
  const int ports = call->input_count + call->output_count;
  line(code, "{");
  code->depth++;
  print_dims(code, call, spelling);
  print_tensors(code, call, pointers, spelling);
  line(code, "const ingot_call_v1 call_arguments = {");
  line(code, "    %s, %s,", string_literal(ctx, call->op), string_literal(ctx, call->name));
  line(code, "    %d, %d, %d, call_tensors, call_tensors + %d, call_tensors + %d};",
       call->input_count, call->output_count, call->tensors.count - ports, call->input_count,
       ports);
  line(code, "*(%s) = %s(&call_arguments);", pointers.items[0], call->custom->function);
  close_block(code);
}
