// A kernel under construction: its operands, its expression and the loops that suit them all.
#include "plan/planner.h"

#include <string.h>

Draft draft_new(Planner *planner, KernelKind kind, const char *name, Cuts cuts) {
  Kernel *kernel = NEW(planner->ctx, Kernel);
  *kernel = (Kernel){.kind = kind,
                     .name = name,
                     .lanes = planner->cpu->lanes,
                     .range = 1,
                     .origins = planner->origins};
  Draft draft = {.planner = planner, .kernel = kernel, .cuts = cuts, .inner = 1, .repeat = 1};
  draft.layouts = planner->spare_layouts;
  draft.layouts.count = 0;
  planner->spare_layouts = (Layouts){0};
  PUSH(planner->ctx, &kernel->operands, (Operand){.name = "output"});
  PUSH(planner->ctx, &draft.layouts, (Layout){0});
  return draft;
}

void draft_repeat(Draft *draft, int64_t inner, int64_t repeat) {
  draft->inner = inner;
  draft->repeat = repeat;
}

// Restates a tensor's layout over the kernel's space, if the loops can be made to walk it.
static bool admit(Draft *draft, Layout *layout) {
  Layout spread = *layout, inner;
  if (draft->repeat > 1) {
    if (!layout_part(layout, draft->inner, layout_count(layout) / draft->inner, &spread) ||
        !layout_part(layout, 1, draft->inner, &inner))
      return false;
    layout_push(&spread, draft->repeat, 0);
    layout_append(&spread, &inner);
    spread.offset = layout->offset;
  }
  if (!cuts_admit(&draft->cuts, &spread))
    return false;
  *layout = spread;
  return true;
}

static Operand operand_at(const char *name, Access access) {
  return (Operand){.name = name,
                   .buffer = access.buffer,
                   .dtype = access.buffer->dtype,
                   .offset = access.layout.offset};
}

void draft_live(Draft *draft, Stretches live) {
  draft->live = live;
  for (int i = 0; i < live.count; i++)
    cuts_add(&draft->cuts, live.items[i].end);
}

void draft_output(Draft *draft, Access home) {
  if (draft->kernel->kind != KERNEL_REDUCE)
    draft_live(draft, home.layout.live);
  if (!admit(draft, &home.layout)) {
    draft->home = home;
    home = new_tensor(draft->planner, home.buffer->dtype, layout_count(&home.layout));
    admit(draft, &home.layout);
  }
  draft->kernel->operands.items[OPERAND_Y] = operand_at("output", home);
  draft->layouts.items[OPERAND_Y] = home.layout;
}

int draft_operand(Draft *draft, const char *name, Access access) {
  Context *ctx = draft->planner->ctx;
  int index = draft->kernel->operands.count;
  PUSH(ctx, &draft->kernel->operands, operand_at(name, access));
  PUSH(ctx, &draft->layouts, access.layout);
  return index;
}

static Term *new_term(Draft *draft, TermKind kind, DType dtype) {
  Term *term = NEW(draft->planner->ctx, Term);
  *term = (Term){.kind = kind, .dtype = dtype, .id = draft->kernel->term_count++};
  return term;
}

Term *draft_constant(Draft *draft, DType dtype, const void *element) {
  Term *term = new_term(draft, TERM_CONSTANT, dtype);
  term->constant = element;
  return term;
}

// Small constants, such as each channel's shift, take a quarter of a microcontroller's flash so.
static Buffer *as_bytes(Planner *planner, const Buffer *buffer) {
  enum { FEWEST = 8, MOST = 1 << 12 };
  if (!planner->cpu->is_microcontroller || !buffer->data || buffer->trained_from ||
      buffer->dtype != DT_I32 || buffer->count < FEWEST || buffer->count > MOST)
    return NULL;
  const int32_t *words = buffer->data;
  int8_t *bytes = NEW_ARRAY(planner->ctx, int8_t, buffer->count);
  for (int64_t i = 0; i < buffer->count; i++)
    if ((bytes[i] = (int8_t)words[i]) != words[i])
      return NULL;
  return constant_access(planner, DT_I8, buffer->count, bytes).buffer;
}

Term *draft_load(Draft *draft, Access access) {
  const Buffer *buffer = access.buffer;
  if (buffer->data && buffer->count == 1 && !buffer->trained_from)
    return draft_constant(draft, buffer->dtype, buffer->data);
  Buffer *narrow = as_bytes(draft->planner, buffer);
  if (narrow)
    return draft_apply(draft, OP_CONVERT, DT_I32,
                       draft_load(draft, (Access){narrow, access.layout}), NULL);
  if (!admit(draft, &access.layout)) {
    access = dense_copy(draft->planner, access);
    admit(draft, &access.layout);
  }
  Term *term = new_term(draft, TERM_LOAD, buffer->dtype);
  term->operand = draft_operand(draft, NULL, access);
  return term;
}

Term *draft_folded(Draft *draft, DType dtype) {
  draft->kernel->fold_dtype = dtype;
  draft->folded = new_term(draft, TERM_FOLDED, dtype);
  return draft->folded;
}

Term *draft_apply(Draft *draft, Op op, DType dtype, Term *a, Term *b) {
  Term *term = new_term(draft, TERM_OPERATION, dtype);
  term->op = op;
  term->arguments[0] = a;
  term->arguments[1] = b;
  return term;
}

static int table_operand(Draft *draft, const Tensor *table) {
  Access access =
      constant_access(draft->planner, table->dtype, shape_count(&table->shape), table->data);
  access.layout = (Layout){0};
  return draft_operand(draft, "table", access);
}

static Term *draft_operation(Draft *draft, const Group *group, const Node *node) {
  Term *term = new_term(draft, TERM_OPERATION, node->dtype);
  term->op = node->op;
  term->as = node->as;
  for (int i = 0; i < node->operand_count; i++)
    term->arguments[i] = draft_expression(draft, group, node->operands[i]);
  if (node->op == OP_LOOKUP)
    term->operand = table_operand(draft, node->as.table);
  Kernel *kernel = draft->kernel;
  kernel->origins = origins_union(draft->planner->ctx, kernel->origins, node->origins);
  return term;
}

static bool are_all_below(const Node *indices, int64_t limit) {
  bool holds = indices->op == OP_CONST && !indices->trained_from;
  for (int64_t i = 0; holds && i < node_count(indices); i++) {
    const int32_t index = ((const int32_t *)indices->as.data)[i];
    holds = index >= 0 && index < limit;
  }
  return holds;
}

// Lanes must lie within a row, which in a reduction they need not.
static Term *draft_gather(Draft *draft, const Node *node) {
  Planner *planner = draft->planner;
  const int64_t *dims = node->shape.dims, row_count = node->operands[0]->shape.dims[2];
  Layout table = {0}, rows = {0};
  layout_push(&table, dims[0] * dims[1], row_count * dims[3]);
  layout_push(&table, dims[2], 0);
  layout_push(&table, dims[3], 1);
  const int64_t row_strides[] = {dims[2], 0, 1, 0};
  for (int axis = 0; axis < COUNT_OF(row_strides); axis++)
    layout_push(&rows, dims[axis], row_strides[axis]);
  if (draft->kernel->kind == KERNEL_REDUCE || !admit(draft, &table) || !admit(draft, &rows)) {
    plan_plain(planner, node);
    return draft_load(draft, home_of(planner, node));
  }
  const Access x = dense_access(planner, node->operands[0]);
  const Access indices = dense_access(planner, node->operands[1]);
  table.offset = x.layout.offset;
  rows.offset = indices.layout.offset;
  Kernel *kernel = draft->kernel;
  Term *term = new_term(draft, TERM_LOAD, node->dtype);
  term->operand = draft_operand(draft, "table", (Access){x.buffer, table});
  LAST(kernel->operands).above = (row_count - 1) * dims[3];
  term->rows = draft_operand(draft, "rows", (Access){indices.buffer, rows});
  term->row_count = node_dim(node->operands[0], 2);
  term->row_stride = dims[3];
  term->rows_are_valid = are_all_below(node->operands[1], dim_low(term->row_count));
  kernel_takes_size(planner->ctx, kernel, term->row_count);
  kernel->origins = origins_union(planner->ctx, kernel->origins, node->origins);
  return term;
}

Term *draft_expression(Draft *draft, const Group *group, const Node *node) {
  Planner *planner = draft->planner;
  while (node->op == OP_RESHAPE && fate_of(planner, node)->group == group)
    node = node->operands[0];
  Term *term = map_get_pointer(&draft->terms, node);
  if (term)
    return term;
  if (node == group->anchor)
    term = draft_folded(draft, node->dtype);
  else if (fate_of(planner, node)->group == group && op_is_elementwise(node->op))
    term = draft_operation(draft, group, node);
  else if (fate_of(planner, node)->group == group && node->op == OP_GATHER)
    term = draft_gather(draft, node);
  else
    term = draft_load(draft, home_of(planner, node));
  map_put_pointer(planner->ctx, &draft->terms, node, term);
  return term;
}

// Gives the kernel an innermost axis, one step of which is `unit` elements.
static void add_loop(Draft *draft, int64_t extent, int64_t unit) {
  Kernel *kernel = draft->kernel;
  for (int i = 0; i < kernel->operands.count; i++)
    kernel->operands.items[i].strides[kernel->rank] =
        extent > 1 ? layout_step(&draft->layouts.items[i], unit) : 0;
  kernel->extents[kernel->rank++] = extent;
}

static void set_live(Draft *draft, int axis, Dim live) {
  Kernel *kernel = draft->kernel;
  if (!live.extent)
    return;
  if (!kernel->live)
    kernel->live = NEW_ARRAY(draft->planner->ctx, Dim, MAX_MODES);
  kernel->live[axis] = live;
  kernel_takes_size(draft->planner->ctx, kernel, live);
}

// The outermost loop of a stretch is the one that stops early.
void draft_loops(Draft *draft) {
  const int64_t *at = draft->cuts.at;
  for (int i = draft->cuts.count - 1; i > 0; i--) {
    add_loop(draft, at[i] / at[i - 1], at[i - 1]);
    for (int s = 0; s < draft->live.count; s++) {
      const Stretch *stretch = &draft->live.items[s];
      if (stretch->end == at[i] && at[i - 1] % stretch->unit == 0)
        set_live(draft, draft->kernel->rank - 1,
                 dim_ceil_over(draft->planner->ctx, stretch->live, at[i - 1] / stretch->unit));
    }
  }
}

void draft_loops_over(Draft *draft, const Shape *shape) {
  for (int axis = 0; axis < shape->rank; axis++) {
    add_loop(draft, shape->dims[axis], shape_product(shape, axis + 1, shape->rank));
    set_live(draft, axis, shape_dim(shape, axis));
  }
}

static void move_item(void *items, size_t size, int from, int to) {
  char item[sizeof(Dim)], *all = items;
  memcpy(item, all + from * size, size);
  if (from < to)
    memmove(all + from * size, all + (from + 1) * size, (size_t)(to - from) * size);
  else
    memmove(all + (to + 1) * size, all + to * size, (size_t)(from - to) * size);
  memcpy(all + to * size, item, size);
}

void move_axis(Kernel *kernel, int from, int to) {
  move_item(kernel->extents, sizeof(int64_t), from, to);
  if (kernel->live)
    move_item(kernel->live, sizeof(Dim), from, to);
  for (int i = 0; i < kernel->operands.count; i++)
    move_item(kernel->operands.items[i].strides, sizeof(int64_t), from, to);
}

void insert_axis(Kernel *kernel, int axis) {
  kernel->extents[kernel->rank] = 1;
  move_axis(kernel, kernel->rank++, axis);
}

// Every operation of an expression, each once.
typedef Array(Term *) Terms;

static void list_operations(Context *ctx, Term *term, bool *seen, Terms *list) {
  if (!term || term->kind != TERM_OPERATION || seen[term->id])
    return;
  seen[term->id] = true;
  for (int i = 0; i < COUNT_OF(term->arguments); i++)
    list_operations(ctx, term->arguments[i], seen, list);
  PUSH(ctx, list, term);
}

static Terms operations_of(const Draft *draft) {
  Context *ctx = draft->planner->ctx;
  const Kernel *kernel = draft->kernel;
  bool *seen = NEW_ARRAY(ctx, bool, kernel->term_count);
  Terms list = {0};
  list_operations(ctx, kernel->value, seen, &list);
  if (kernel->kind == KERNEL_REDUCE)
    list_operations(ctx, kernel->as.reduction.element, seen, &list);
  return list;
}

// The operation that uses the fold, if there is just one use.
static Term *fold_user(const Draft *draft) {
  Terms operations = operations_of(draft);
  Term *user = NULL;
  int uses = 0;
  for (int i = 0; i < operations.count; i++)
    for (int a = 0; a < COUNT_OF(operations.items[i]->arguments); a++)
      if (operations.items[i]->arguments[a] == draft->folded) {
        user = operations.items[i];
        uses++;
      }
  return uses == 1 ? user : NULL;
}

// The kernel's fold takes over the operation.
static void absorb(Draft *draft, Term *user) {
  *user = (Term){.kind = TERM_FOLDED, .dtype = user->dtype, .id = user->id};
  draft->folded = user;
  draft->kernel->fold_dtype = user->dtype;
}

void draft_fold_as(Draft *draft, DType dtype) {
  Term *user = fold_user(draft);
  if (user && user->op == OP_CONVERT && user->dtype == dtype)
    absorb(draft, user);
}

void draft_seed(Draft *draft, int from, int to) {
  Term *user = fold_user(draft);
  if (!user || user->op != OP_ADD)
    return;
  const Term *addend = user->arguments[user->arguments[0] == draft->folded];
  if (addend->kind != TERM_LOAD || addend->rows)
    return;
  for (int axis = from; axis < to; axis++)
    if (draft->kernel->operands.items[addend->operand].strides[axis])
      return;
  draft->kernel->seed = addend->operand;
  absorb(draft, user);
}

double operation_cycles(Op op) {
  switch (op) {
  case OP_DIV:
  case OP_SQRT:
    return 5;
  case OP_LOOKUP:
    return 8;
  case OP_EXP:
  case OP_EXPM1:
  case OP_LOG:
  case OP_LOG1P:
  case OP_TANH:
  case OP_SIGMOID:
  case OP_ERF:
  case OP_ERFC:
  case OP_SIN:
  case OP_COS:
    return 10;
  case OP_POW:
  case OP_REM:
  case OP_ATAN2:
  case OP_SPECIAL:
    return 30;
  default:
    return 0.5;
  }
}

double expression_cycles(const Draft *draft) {
  Terms operations = operations_of(draft);
  double cycles = 1;
  for (int i = 0; i < operations.count; i++)
    cycles += operation_cycles(operations.items[i]->op);
  return cycles;
}

void draft_finish(Draft *draft) {
  Kernel *kernel = draft->kernel;
  double points = (double)kernel_points(kernel, 0, kernel->rank);
  kernel->cycles += points / kernel->lanes * expression_cycles(draft);
  Terms operations = operations_of(draft);
  kernel->flops += points * operations.count;
  Text description = text_new(draft->planner->ctx);
  text_puts(&description, kernel->description);
  if (kernel->seed)
    text_puts(&description, "; add");
  for (int i = 0; i < operations.count; i++)
    text_printf(&description, "%s %s", i || kernel->seed ? "," : ";",
                op_info(operations.items[i]->op)->name);
  kernel->description = text_string(&description);
  name_operands(draft->planner->ctx, kernel);
  for (int i = operations.count - 1; i >= 0; i--)
    replace_idiom(draft, operations.items[i]);
  add_kernel(draft->planner, kernel);
  map_clear(draft->planner->ctx, &draft->terms);
  draft->planner->spare_layouts = draft->layouts;

  if (draft->home.buffer) {
    Buffer *y = kernel->operands.items[OPERAND_Y].buffer;
    plan_copy(draft->planner, draft->home, (Access){y, layout_dense(y->count)});
  }
}
