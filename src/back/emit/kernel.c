#include "emit/kernel.h"

#include "emit/printer.h"

typedef struct {
  const char *type;
  Symbol *symbol;
} Parameter;

typedef Array(Parameter) Parameters;

static Symbol *add_parameter(Context *ctx, Parameters *parameters, const char *type,
                             const char *name) {
  PUSH(ctx, parameters, (Parameter){type, symbol_new(ctx, name)});
  return LAST(*parameters).symbol;
}

static Index add_index_parameter(Context *ctx, Parameters *parameters, const char *name,
                                 Bounds bounds) {
  return index_variable(ctx, add_parameter(ctx, parameters, "ptrdiff_t ", name), bounds);
}

// Lists the function's parameters, and tells the printer what they stand for.
static Parameters declare_parameters(Printer *p) {
  Context *ctx = p->ctx;
  const Kernel *kernel = p->kernel;
  Parameters parameters = {0};
  Cursor *start = NEW_ARRAY(ctx, Cursor, kernel->operands.count);
  for (int i = 0; i < kernel->operands.count; i++) {
    const Operand *operand = &kernel->operands.items[i];
    const Buffer *buffer = buffer_of(operand);
    // Otherwise each byte that is stored has the scales loaded again.
    const bool is_apart = buffer->storage == IN_WEIGHTS && p->code->cpu->is_microcontroller;
    const char *type = format(ctx, "%s%s *%s", i == OPERAND_Y ? "" : "const ",
                              dtype_c_name(operand->dtype), is_apart ? "restrict " : "");
    start[i].base = add_parameter(ctx, &parameters, type, operand->name);
    if (buffer->band)
      start[i].index = add_index_parameter(ctx, &parameters, format(ctx, "%s_shift", operand->name),
                                           (Bounds){-buffer->count, buffer->count});
  }
  p->start = start;
  Index *sizes = NEW_ARRAY(ctx, Index, kernel->sizes.count);
  for (int i = 0; i < kernel->sizes.count; i++) {
    const Dim size = kernel->sizes.items[i];
    sizes[i] = add_index_parameter(ctx, &parameters, format(ctx, "live%d", i),
                                   (Bounds){dim_low(size), size.bound});
  }
  p->sizes = sizes;
  for (int axis = 0; axis < kernel->rank; axis++)
    p->extents[axis] = size_index(p, kernel_live(kernel, axis));
  p->range.end = index_constant(kernel->range);
  if (kernel->ranged) {
    p->range.first = add_index_parameter(ctx, &parameters, "begin", (Bounds){0, kernel->range});
    p->range.end = add_index_parameter(ctx, &parameters, "end", (Bounds){0, kernel->range});
  }
  return parameters;
}

typedef struct {
  const char *parameters, *body;
} Definition;

// An index goes unread where its bounds decide it, or where every stride that it moves by is 0.
void append_statements(Text *body, const Printer *p) {
  const char *statements = text_string(&p->code->text);
  size_t done = 0;
  for (int i = 0; i < p->named_indices.count; i++) {
    const NamedIndex *index = &p->named_indices.items[i];
    if (index->symbol->is_used)
      continue;
    text_append(body, statements + done, index->end - done);
    text_printf(body, "%*s(void)%s;\n", 2 * index->depth, "", index->symbol->name);
    done = index->end;
  }
  text_puts(body, statements + done);
}

static Definition print_definition(const Code *outer, const Kernel *kernel) {
  static void (*const printers[])(Printer *) = {
      [KERNEL_MAP] = print_map,
      [KERNEL_MOVE] = print_move,
      [KERNEL_BORDER] = print_border,
      [KERNEL_REDUCE] = print_reduce,
      [KERNEL_CONTRACT] = print_contraction,
      [KERNEL_SURVEY] = print_survey,
      [KERNEL_BALANCE] = print_balance,
      [KERNEL_ATTEND] = print_attend,
      [KERNEL_SLIDE] = print_sliding,
      [KERNEL_WINOGRAD_IN] = print_winograd_in,
      [KERNEL_WINOGRAD_OUT] = print_winograd_out,
      [KERNEL_WINOGRAD_FILTER] = print_winograd_filter,
      [KERNEL_REWIND] = print_rewind,
      [KERNEL_PLAIN] = print_plain,
  };
  Context *ctx = outer->ctx;
  Code code = code_new(ctx, outer->cpu);
  code.depth = 1;
  Printer printer = {ctx, &code, kernel, kernel->lanes,
                     .pointers = NEW_ARRAY(ctx, int, kernel->operands.count)};
  Parameters parameters = declare_parameters(&printer);
  printers[kernel->kind](&printer);

  Text list = text_new(ctx), body = text_new(ctx);
  for (int i = 0; i < parameters.count; i++) {
    const Symbol *symbol = parameters.items[i].symbol;
    text_printf(&list, "%s%s%s", i ? ", " : "", parameters.items[i].type, symbol->name);
    // An operand can go unread, as when every tap of a window falls in the padding.
    if (!symbol->is_used)
      text_printf(&body, "  (void)%s;\n", symbol->name);
  }
  append_statements(&body, &printer);
  return (Definition){text_string(&list), text_string(&body)};
}

const char *emit_kernel(KernelSet *set, const Kernel *kernel) {
  Code *code = set->code;
  Mark mark = memory_mark(code->ctx);
  Definition definition = print_definition(code, kernel);
  const char *key = format(code->ctx, "%s\n%s", definition.parameters, definition.body);
  const char *name = map_get(&set->by_text, key);
  if (name) {
    memory_rewind(code->ctx, mark);
    return name;
  }
  name = format(code->ctx, "%s%s_%d", set->prefix, kernel->name, set->count++);
  map_put(code->ctx, &set->by_text, key, name);
  comment(code, kernel->origins ? format(code->ctx, "%s\nFirst for %s", kernel->description,
                                         kernel_sources(code->ctx, kernel))
                                : kernel->description);
  list_line(code, "KERNEL void %s(%s) {", name, definition.parameters);
  text_printf(&code->text, "%s}\n", definition.body);
  blank_line(code);
  return name;
}
