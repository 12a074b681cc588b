// The IR as text, for people. Values are numbered in the order printed, so equal programs print
// alike whatever passes they have been through.
#include <inttypes.h>

#include "ir/custom_op.h"
#include "ir/ir.h"

enum { TEXT_VERSION = 1, SHOWN_ELEMENTS = 8 };

typedef struct {
  const Program *program;
  Text *out;
  int *numbers; // by node id
  int next_number, depth;
} Printer;

static void print_quoted(Text *out, const char *string) {
  text_puts(out, "\"");
  for (const unsigned char *c = (const unsigned char *)(string ? string : ""); *c; c++)
    if (*c < ' ' || *c == '"' || *c == '\\' || *c == 0x7f)
      text_printf(out, "\\x%02x", *c);
    else
      text_append(out, c, 1);
  text_puts(out, "\"");
}

static void print_list(Text *out, const char *name, const int64_t *values, int count) {
  text_printf(out, " %s=[", name);
  for (int i = 0; i < count; i++)
    text_printf(out, "%s%" PRId64, i ? "," : "", values[i]);
  text_puts(out, "]");
}

static void print_elements(Text *out, Tensor tensor) {
  const int64_t count = shape_count(&tensor.shape);
  text_puts(out, " {");
  for (int64_t i = 0; i < count && i < SHOWN_ELEMENTS; i++) {
    text_puts(out, i ? ", " : "");
    if (dtype_is_float(tensor.dtype))
      text_printf(out, "%.9g", element_as_double(tensor.dtype, tensor.data, i));
    else if (tensor.dtype == DT_U64)
      text_printf(out, "%" PRIu64, ((const uint64_t *)tensor.data)[i]);
    else
      text_printf(out, "%" PRId64, element_as_int(tensor.dtype, tensor.data, i));
  }
  text_puts(out, count > SHOWN_ELEMENTS ? ", ...}" : "}");
}

static void print_window(Text *out, const Node *node) {
  const Window *window = node->as.window;
  const int count = node->shape.rank - 2;
  if (node->op == OP_POOL)
    text_printf(out, " by=%s", op_info((Op)window->combine)->name);
  print_list(out, "size", window->size, count);
  print_list(out, "stride", window->stride, count);
  print_list(out, "dilation", window->dilation, count);
  print_list(out, "before", window->before, count);
  print_list(out, "after", window->after, count);
  if (window->groups > 1)
    text_printf(out, " groups=%" PRId64, window->groups);
  if (window->pad_value)
    text_printf(out, " pad_value=%" PRId64, window->pad_value);
}

static void print_axes(Text *out, const Node *node) {
  int64_t axes[MAX_RANK];
  int count = 0;
  for (int i = 0; i < node->shape.rank; i++)
    if (node->op == OP_TRANSPOSE)
      axes[count++] = node->as.permutation->from[i];
    else if (node->as.reduce.axes & AXIS(i))
      axes[count++] = i;
  print_list(out, "axes", axes, count);
}

static void print_settings(const Printer *p, const Node *node) {
  Text *out = p->out;
  const Attributes as = node->as;
  const int rank = node->shape.rank;
  switch (node->op) {
  case OP_CONST:
    print_elements(out, node_tensor(node));
    break;
  case OP_LOOKUP:
    print_elements(out, *as.table);
    break;
  case OP_SPECIAL:
    text_printf(out, " function=%s", special_name(as.special));
    break;
  case OP_QUANTIZE:
    text_printf(out, " rounding=%s", (const char *[]){"any", "even", "away", "fixed"}[as.rounding]);
    break;
  case OP_TRANSPOSE:
    print_axes(out, node);
    break;
  case OP_SLICE:
    print_list(out, "start", as.slice->start, rank);
    print_list(out, "step", as.slice->step, rank);
    break;
  case OP_PAD:
    print_list(out, "before", as.pad->before, rank);
    print_list(out, "after", as.pad->after, rank);
    print_list(out, "between", as.pad->between, rank);
    break;
  case OP_CONCAT:
    text_printf(out, " axis=%d", as.axis);
    break;
  case OP_REDUCE:
    text_printf(out, " by=%s", op_info(as.reduce.combine)->name);
    print_axes(out, node);
    break;
  case OP_ARG_REDUCE:
  case OP_SCAN:
    text_printf(out, " by=%s axis=%d", op_info(as.fold.combine)->name, as.fold.axis);
    break;
  case OP_ARGSORT:
    text_puts(out, as.descending ? " descending" : " ascending");
    break;
  case OP_CONV:
  case OP_POOL:
    print_window(out, node);
    break;
  case OP_SCATTER:
    text_printf(out, " by=%s", as.combine == OP_NONE ? "replacing" : op_info(as.combine)->name);
    break;
  case OP_SIZES:
    for (int i = 0; i < node_count(node); i++)
      text_printf(out, "%s%s", i ? ", " : " {", dim_string(p->program->ctx, as.dims[i]));
    text_puts(out, "}");
    break;
  case OP_BIND:
    text_printf(out, " size=%s range=[%" PRId64 ",%" PRId64 "]", as.size->text, as.size->low,
                as.size->high);
    break;
  case OP_CALL:
    text_printf(out, " function=%s", as.call->custom->function);
    break;
  case OP_RESULT:
    text_printf(out, " index=%d", as.index);
    break;
  case OP_CHECK:
    text_puts(out, " ");
    print_quoted(out, p->program->errors.items[as.index]);
    break;
  default:
    break;
  }
}

static void print_values(const Printer *p, Node *const *nodes, int count) {
  for (int i = 0; i < count; i++)
    text_printf(p->out, "%s%%%d", i ? ", " : " ", p->numbers[nodes[i]->id]);
}

static void print_region(Printer *p, const Region *region);

static void print_node(Printer *p, const Node *node) {
  p->numbers[node->id] = p->next_number++;
  text_printf(p->out, "%*s%%%d = %s", 2 * p->depth, "", p->numbers[node->id],
              op_info(node->op)->name);
  print_values(p, node->operands, node->operand_count);
  print_settings(p, node);
  if (node->dtype != DT_NONE)
    text_printf(p->out, " : %s", type_string(p->program->ctx, node->dtype, &node->shape));
  for (int i = 0; node->origins && i < node->origins->count; i++) {
    text_puts(p->out, i ? ", " : "  # ");
    print_quoted(p->out, node->origins->items[i]->name);
  }
  text_puts(p->out, "\n");
  for (int i = 0; i < node->region_count; i++)
    print_region(p, node->regions[i]);
}

static void print_region(Printer *p, const Region *region) {
  text_printf(p->out, "%*s{\n", 2 * p->depth++, "");
  for (int i = 0; i < region->params.count; i++)
    print_node(p, region->params.items[i]);
  for (int i = 0; i < region->nodes.count; i++)
    print_node(p, region->nodes.items[i]);
  text_printf(p->out, "%*sreturn", 2 * p->depth, "");
  print_values(p, region->results.items, region->results.count);
  text_printf(p->out, "\n%*s}\n", 2 * --p->depth, "");
}

static void print_port(const Printer *p, const char *role, const Port *port) {
  text_printf(p->out, "%s ", role);
  print_quoted(p->out, port->name);
  text_printf(p->out, " : %s", type_string(p->program->ctx, port->dtype, &port->shape));
  if (port->quantization.scale != 0)
    text_printf(p->out, " scale=%.9g zero_point=%" PRId64, port->quantization.scale,
                port->quantization.zero_point);
  text_puts(p->out, "\n");
}

void program_print(const Program *program, Text *out) {
  Printer p = {program, out, NEW_ARRAY(program->ctx, int, program->id_count), 0, 0};
  text_printf(out, "ingot-ir %d\n", TEXT_VERSION);
  for (int i = 0; i < program->inputs.count; i++)
    print_port(&p, "input", &program->inputs.items[i]);
  for (int i = 0; i < program->outputs.count; i++)
    print_port(&p, "output", &program->outputs.items[i]);
  for (int i = 0; i < program->variables.count; i++) {
    const Variable *variable = &program->variables.items[i];
    print_port(&p, variable->from_caller ? "variable" : "state", &variable->port);
  }
  print_region(&p, program->body);
}
