#include "gpu/printer.h"

#include "base/words.h"
#include "emit/kernel.h"

static Index define_id(Printer *p, const char *name, const char *macro, int64_t count) {
  return count == 1 ? index_constant(0) : define_index_as(p, name, macro, (Bounds){0, count - 1});
}

Index define_group(Printer *p, const Launch *launch) {
  return define_id(p, "group", "GROUP_INDEX", launch->groups);
}

Index define_item(Printer *p, const Launch *launch) {
  return define_id(p, "item", "ITEM_INDEX", launch->items);
}

Index define_point(Printer *p, const Launch *launch) {
  const int64_t points = launch->as.points;
  const Index point =
      define_index_as(p, "point", format(p->ctx, "GROUP_INDEX * %d + ITEM_INDEX", launch->items),
                      (Bounds){0, points - 1});
  if (points < launch->groups * launch->items) {
    line(p->code, "if (point >= " I64 ")", points);
    line(p->code, "  return;");
  }
  return point;
}

const Cursor *point_at(Printer *p, const Cursor *point, Index index, int from, int to) {
  for (int axis = from; axis < to; axis++)
    point =
        point_move(p, point, axis, index_digit(p->ctx, index, p->kernel->extents, from, to, axis));
  return point;
}

Index layout_at(Printer *p, const Layout *layout, Index index) {
  int64_t extents[MAX_MODES];
  for (int i = 0; i < layout->count; i++)
    extents[i] = layout->modes[i].extent;
  Index offset = {0};
  for (int i = 0; i < layout->count; i++)
    offset = index_move(p->ctx, offset, index_digit(p->ctx, index, extents, 0, layout->count, i),
                        layout->modes[i].stride);
  return offset;
}

Index open_unrolled_loop(Printer *p, const char *name, int64_t count) {
  open_block(p->code, "UNROLLED for (int %s = 0; %s < " I64 "; %s++)", name, name, count, name);
  return index_variable(p->ctx, symbol_new(p->ctx, name), (Bounds){0, count - 1});
}

Cursor define_local(Printer *p, DType dtype, const char *name, int64_t count) {
  line(p->code, "LOCAL %s %s[" I64 "];", dtype_c_name(dtype), name, count);
  return (Cursor){.base = symbol_new(p->ctx, name)};
}

void guard_within(Printer *p, Guard *guard, Index index, int64_t count) {
  const Bounds bounds = index_bounds(index);
  if (bounds.least < 0)
    PUSH(p->ctx, guard, format(p->ctx, "%s >= 0", index_text(p->ctx, index)));
  if (bounds.most >= count)
    PUSH(p->ctx, guard, format(p->ctx, "%s < " I64, index_text(p->ctx, index), count));
}

int open_guard(Printer *p, Guard guard) {
  if (guard.count)
    open_block(p->code, "if (%s)", join(p->ctx, guard, " && "));
  return guard.count > 0;
}

int open_if_within(Printer *p, Index index, int64_t count) {
  Guard guard = {0};
  guard_within(p, &guard, index, count);
  return open_guard(p, guard);
}

const char *guarded(Printer *p, Guard guard, const char *value, const char *otherwise) {
  return guard.count ? format(p->ctx, "%s ? %s : %s", join(p->ctx, guard, " && "), value, otherwise)
                     : value;
}

const char *integer_literal(Printer *p, DType dtype, int64_t value) {
  void *element = NEW(p->ctx, uint64_t);
  element_set_int(dtype, element, 0, value);
  return literal(p, dtype, element);
}

// Every kernel has the same parameters, and finds its operands by their offsets.
static void declare_operands(Text *body, const Printer *p) {
  for (int i = 0; i < p->kernel->operands.count; i++) {
    const Operand *operand = &p->kernel->operands.items[i];
    const char *type = format(p->ctx, "GLOBAL %s%s *", i == OPERAND_Y ? "" : "const ",
                              dtype_c_name(operand->dtype));
    if (p->start[i].base->is_used)
      text_printf(body, "  %s%s = (%s)(%s + at.offsets[%d]);\n", type, p->start[i].base->name, type,
                  buffer_of(operand)->storage == IN_WEIGHTS ? "constants" : "arena", i);
  }
}

static const char *print_body(Context *ctx, const Kernel *kernel, const Launch *launch) {
  static void (*const printers[])(Printer *, const Launch *) = {
      [KERNEL_MAP] = print_gpu_map,       [KERNEL_BORDER] = print_gpu_border,
      [KERNEL_REDUCE] = print_gpu_reduce, [KERNEL_TILED] = print_gpu_tiles,
      [KERNEL_ATTEND] = print_gpu_attend, [KERNEL_SLIDE] = print_gpu_sliding,
      [KERNEL_PLAIN] = print_gpu_plain,
  };
  Code code = code_new(ctx, NULL);
  code.depth = 1;
  Cursor *start = NEW_ARRAY(ctx, Cursor, kernel->operands.count);
  for (int i = 0; i < kernel->operands.count; i++) {
    const char *name = kernel->operands.items[i].name; // one of them is a keyword of OpenCL
    start[i].base = symbol_new(ctx, string_equal(name, "constant") ? "given" : name);
  }
  Printer printer = {ctx, &code, kernel, .lanes = 1, .start = start, .has_int_indices = true};
  printers[kernel->kind](&printer, launch);
  Text body = text_new(ctx);
  declare_operands(&body, &printer);
  append_statements(&body, &printer);
  return text_string(&body);
}

int gpu_kernel(GpuKernels *kernels, const Kernel *kernel, const Launch *launch) {
  Code *code = &kernels->code;
  Context *ctx = code->ctx;
  const char *body = print_body(ctx, kernel, launch);
  const char *key = format(ctx, "%d\n%s", launch->items, body);
  const int *known = map_get(&kernels->by_text, key);
  if (known)
    return *known;
  map_put(ctx, &kernels->by_text, key, duplicate(ctx, &kernels->names.count, sizeof(int)));
  PUSH(ctx, &kernels->names, format(ctx, "%s_%d", kernel->name, kernels->names.count));
  comment(code, kernel->origins ? format(ctx, "%s\nFirst for %s", kernel->description,
                                         kernel_sources(ctx, kernel))
                                : kernel->description);
  line(code, "GPU_KERNEL(%s, %d) {\n%s}\n", LAST(kernels->names), launch->items, body);
  return kernels->names.count - 1;
}
