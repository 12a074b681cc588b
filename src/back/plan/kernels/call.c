// A call of the user's function. Its operands are where the status goes, and then each of its
// tensors that has elements, dense at the live size.
#include "ir/custom_op.h"
#include "plan/planner.h"

void plan_call(Planner *planner, const Node *node) {
  Context *ctx = planner->ctx;
  const CustomCall *call = node->as.call;
  Access *written = NEW_ARRAY(ctx, Access, 1 + call->output_count);
  written[0] = new_tensor(planner, DT_I32, 1);
  Draft draft = draft_new(planner, KERNEL_PLAIN, "call", cuts_new(1, 1));
  draft_output(&draft, written[0]);
  Node *const *read = node->operands;
  for (int i = 0; i < call->tensors.count; i++) {
    const Port *port = &call->tensors.items[i];
    if (!port_has_elements(port))
      continue;
    if (call_writes(call, i)) {
      Access *output = &written[1 + i - call->input_count];
      *output = new_tensor(planner, port->dtype, shape_count(&port->shape));
      const int operand = draft_operand(&draft, "result", *output);
      draft.kernel->operands.items[operand].is_written = true;
    } else {
      draft_operand(&draft, "input", packed_access(planner, *read++));
    }
  }
  draft.kernel->as.plain.node = node;
  draft.kernel->lanes = 1;
  draft.kernel->description = format(ctx, "call %s", call->custom->function);
  draft_finish(&draft);
  LAST(*planner->block)->kind = STEP_CUSTOM;

  for (int i = 0; i < call->output_count; i++)
    if (port_has_elements(call_output(call, i)))
      written[1 + i] = unpacked_access(planner, written[1 + i], &call_output(call, i)->shape);
  fate_of(planner, node)->home = written;
}
