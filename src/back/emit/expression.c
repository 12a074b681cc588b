// The one printer of expressions, for element-wise loops and for every kernel's epilogue.
#include "emit/printer.h"

#include <math.h>

#include "emit/operators.h"

const char *value_type(const Printer *p, DType dtype) {
  return p->lanes > 1 ? vector_type(dtype) : dtype_c_name(dtype);
}

const char *define_as(Printer *p, const char *stem, DType dtype, const char *value) {
  const char *name = format(p->ctx, "%s%d", stem, p->names++);
  line(p->code, "%s %s = %s;", value_type(p, dtype), name, value);
  return name;
}

const char *define(Printer *p, DType dtype, const char *value) {
  return define_as(p, "t", dtype, value);
}

const char *load(Printer *p, DType dtype, Cursor cursor, int64_t stride, int64_t count) {
  if (p->lanes == 1)
    return element(p, cursor);
  if (count == 1 || stride == 0)
    return vector_splat(p->code, dtype, element(p, cursor));
  return vector_load(p->code, dtype, address(p, cursor), stride, (int)count);
}

void store(Printer *p, DType dtype, Cursor cursor, int64_t stride, int64_t count,
           const char *value) {
  if (p->lanes == 1 || count == 1)
    line(p->code, "%s = %s;", element(p, cursor),
         p->lanes == 1 ? value : vector_first_lane(p->code, dtype, value));
  else
    line(p->code, "%s;",
         vector_store(p->code, dtype, address(p, cursor), stride, (int)count, value));
}

void copy_elements(Printer *p, const char *function, Cursor to, Cursor from, Index count) {
  line(p->code,
       index_is_constant(count) ? "%s(%s, %s, %s * sizeof *%s);"
                                : "%s(%s, %s, (size_t)(%s) * sizeof *%s);",
       function, address(p, to), address(p, from), index_expression(p->ctx, count), to.base->name);
}

const char *literal(Printer *p, DType dtype, const void *value) {
  const char *scalar = scalar_literal(p->ctx, dtype, value);
  return p->lanes > 1 ? vector_splat(p->code, dtype, scalar) : scalar;
}

const char *fold_identity(Printer *p, Op combine, DType dtype) {
  void *value = NEW(p->ctx, uint64_t);
  op_identity(combine, dtype, value);
  return literal(p, dtype, value);
}

static const char *spell(Printer *p, const Operation *operation) {
  return p->lanes > 1 ? vector_operation(p->code, operation) : scalar_operation(p->code, operation);
}

const char *operate(Printer *p, Op op, DType dtype, const char *a, const char *b) {
  return spell(p,
               &(Operation){.op = op, .dtype = dtype, .operand_dtype = dtype, .operands = {a, b}});
}

const char *multiply_add(Printer *p, DType dtype, const char *a, const char *b, const char *sum) {
  if (dtype == DT_F32)
    return format(p->ctx, "%s_accumulate(%s, %s, %s)", p->lanes > 1 ? "vf" : "f32", sum, a, b);
  if (dtype == DT_I32 && p->lanes > 1)
    return format(p->ctx, "vi_accumulate(%s, %s, %s)", sum, a, b);
  return operate(p, OP_ADD, dtype, sum, format(p->ctx, "(%s)", operate(p, OP_MUL, dtype, a, b)));
}

static const char *converted(Printer *p, DType from, DType to, const char *value) {
  if (from == to)
    return value;
  return spell(
      p, &(Operation){.op = OP_CONVERT, .dtype = to, .operand_dtype = from, .operands = {value}});
}

const char *load_as(Printer *p, DType from, DType to, Cursor cursor, int64_t stride,
                    int64_t count) {
  if (from == DT_F16 && to == DT_F32 && stride == 1 && count > 1)
    return format(p->ctx, "vf_load_f16(%s, " I64 ")", address(p, cursor), count);
  return converted(p, from, to, load(p, from, cursor, stride, count));
}

static const char *load_operand(Printer *p, int index, Site site) {
  const Operand *operand = &p->kernel->operands.items[index];
  return load(p, operand->dtype, site.point[index], operand->strides[site.axis], site.count);
}

static const char *load_from_row(Printer *p, const Term *term, Site site) {
  Context *ctx = p->ctx;
  const Operand *table = &p->kernel->operands.items[term->operand];
  const Index last =
      index_max(ctx, index_plus(size_index(p, term->row_count), -1), index_constant(0));
  if (index_is(last, 0))
    return load_operand(p, term->operand, site);
  const Bounds bounds = term->rows_are_valid ? (Bounds){0, term->row_count.bound - 1}
                                             : (Bounds){INT32_MIN, INT32_MAX};
  Index row = define_index_as(p, format(ctx, "row%d", p->names++),
                              element(p, site.point[term->rows]), bounds);
  if (!term->rows_are_valid)
    row = define_index(p, format(ctx, "row%d", p->names++),
                       index_min(ctx, index_max(ctx, row, index_constant(0)), last));
  return load(p, table->dtype, cursor_move(p, site.point[term->operand], row, term->row_stride),
              table->strides[site.axis], site.count);
}

static const char *name_term(Printer *p, const Term *term, Site site, const char **names);

// A single constant that is not NaN. With a weights file, it is loaded.
static bool is_ordinary(const Printer *p, const Term *term) {
  const Buffer *loaded = term->kind == TERM_LOAD ? buffer_at(p->kernel, term->operand) : NULL;
  const void *value = loaded && loaded->count == 1 ? loaded->data : term->constant;
  return value && !isnan(element_as_double(term->dtype, value, 0));
}

static const char *spell_term(Printer *p, const Term *term, Site site, const char **names) {
  if (term->kind == TERM_CONSTANT)
    return literal(p, term->dtype, term->constant);
  if (term->kind == TERM_FOLDED)
    return site.folded;
  if (term->kind == TERM_LOAD)
    return term->rows ? load_from_row(p, term, site) : load_operand(p, term->operand, site);
  if (term->kind == TERM_ELU)
    return format(p->ctx, p->lanes > 1 ? "vf_elu(%s)" : "vf_lane0(vf_elu(vf_splat(%s)))",
                  name_term(p, term->arguments[0], site, names));
  if (term->kind == TERM_MULTIPLY_ADD) {
    const char *a = name_term(p, term->arguments[0], site, names);
    const char *b = name_term(p, term->arguments[1], site, names);
    const char *c = name_term(p, term->arguments[2], site, names);
    return p->lanes > 1 ? format(p->ctx, "vf_fma(%s, %s, %s)", a, b, c)
                        : multiply_add(p, DT_F32, a, b, c);
  }
  Operation operation = {.op = term->op, .as = term->as, .dtype = term->dtype};
  for (int i = 0; i < op_info(term->op)->operands; i++) {
    const Term *argument = term->arguments[i];
    operation.operands[i] = name_term(p, argument, site, names);
    operation.operand_dtype = argument->dtype;
    operation.is_ordinary[i] = is_ordinary(p, argument);
  }
  if (term->op == OP_LOOKUP)
    operation.operands[1] = symbol_use(site.point[term->operand].base);
  return spell(p, &operation);
}

static const char *name_term(Printer *p, const Term *term, Site site, const char **names) {
  if (!names[term->id]) {
    const char *value = spell_term(p, term, site, names);
    // Compilers warn of comparisons that a literal decides, so integers get names too.
    bool is_plain =
        term->kind == TERM_FOLDED || (term->kind == TERM_CONSTANT && dtype_is_float(term->dtype));
    names[term->id] = is_plain ? value : define(p, term->dtype, value);
  }
  return names[term->id];
}

static const char **no_names(Printer *p) {
  return NEW_ARRAY(p->ctx, const char *, p->kernel->term_count);
}

const char *print_term(Printer *p, const Term *term, Site site) {
  return name_term(p, term, site, no_names(p));
}

// A vector store keeps the low bits of each lane, which is all that such a conversion does.
static bool converts_integers(const Term *term) {
  return term->kind == TERM_OPERATION && term->op == OP_CONVERT && dtype_is_integer(term->dtype) &&
         dtype_is_integer(term->arguments[0]->dtype);
}

void print_store(Printer *p, Site site) {
  const Operand *y = &p->kernel->operands.items[OPERAND_Y];
  const Term *value = p->kernel->value;
  if (value->kind == TERM_SATURATED) {
    const char *real = print_term(p, value->arguments[0], site);
    line(p->code, "vf_store_saturated(%s, %s, " I64 ");", address(p, site.point[OPERAND_Y]), real,
         site.count);
    return;
  }
  if (p->lanes > 1 && converts_integers(value))
    value = value->arguments[0];
  store(p, y->dtype, site.point[OPERAND_Y], y->strides[site.axis], site.count,
        spell_term(p, value, site, no_names(p)));
}

const char *print_seed(Printer *p, Op combine, Site site) {
  return p->kernel->seed ? load_operand(p, p->kernel->seed, site)
                         : fold_identity(p, combine, p->kernel->fold_dtype);
}
