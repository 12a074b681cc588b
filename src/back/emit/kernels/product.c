// The innermost step of a contraction, in each form of plan/product.h.
#include "emit/printer.h"

#include "base/integer.h"

static const char *const dot_names[] = {
    [PRODUCT_PAIRS] = "vi_dot_pairs",
    [PRODUCT_BYTE_PAIRS] = "vi_dot_byte_pairs",
    [PRODUCT_QUADS] = "vi_dot_quads",
    [PRODUCT_MIXED_QUADS] = "vi_dot_mixed_quads",
    [PRODUCT_SMALL_QUADS] = "vi_dot_small_quads",
    [PRODUCT_MATRICES] = "vi_dot_matrices",
    [PRODUCT_HALF_PAIRS] = "vf_dot_bf16_pairs",
    [PRODUCT_FLOAT16_PAIRS] = "vf_dot_f16_pairs",
};

const char *product_name(ProductForm form) { return dot_names[form]; }

static const Product *product_of(const Printer *p) { return &p->kernel->as.contraction.product; }

const char *product_type(const Printer *p) {
  const Product *product = product_of(p);
  return value_type(p, product->form == PRODUCT_PLAIN ? product->sum_dtype : DT_I32);
}

// A vector of staged terms, from the first `count` at `x`.
static const char *load_staged(Printer *p, Cursor x, int64_t count) {
  const Product *product = product_of(p);
  return format(p->ctx, "%s(%s, " I64 ")",
                product->x_offset           ? "vi_load_flipped"
                : product->x_dtype == DT_I8 ? "vi_load_widened_i8"
                                            : "vi_load_widened_u8",
                address(p, x), count);
}

Cursor *product_stage(Printer *p, const Cursor *x, int64_t rows, int64_t terms) {
  DType dtype = product_of(p)->staged_dtype;
  int64_t vector_bytes = (int64_t)4 * p->lanes, width = vector_bytes / dtype_size(dtype);
  int64_t row_size = round_up(terms, width);
  line(p->code, "%s staged[" I64 "] __attribute__((aligned(" I64 ")));", dtype_c_name(dtype),
       rows * row_size, vector_bytes);
  Cursor *staged = NEW_ARRAY(p->ctx, Cursor, rows);
  Symbol *array = symbol_new(p->ctx, "staged");
  for (int64_t r = 0; r < rows; r++)
    staged[r] = (Cursor){array, index_constant(r * row_size)};
  for (Pieces piece = pieces_of_run("term", terms, width); next_piece(p, &piece);)
    for (int64_t r = 0; r < rows; r++)
      line(p->code, "vi_store(%s, %s);", address(p, cursor_move(p, staged[r], piece.index, 1)),
           load_staged(p, cursor_move(p, x[r], piece.index, 1), piece.count));
  line(p->code, "KEEP_IN_MEMORY(staged);");
  return staged;
}

const char *product_load_x(Printer *p, const Cursor *x, int64_t terms) {
  const Product *product = product_of(p);
  if (product->form == PRODUCT_PLAIN)
    return load_as(p, product->x_dtype, product->sum_dtype, *x, 0, terms);
  // Staged rows end on a whole vector.
  int64_t count = product_is_staged(product) ? product->depth / product->parts : terms;
  if (product->form == PRODUCT_MATRICES)
    return format(p->ctx, "vi_two_rows(%s, %s, " I64 ")", address(p, x[0]), address(p, x[1]),
                  count);
  if (product->form == PRODUCT_MIXED_QUADS && count < 3)
    return format(p->ctx, "vi_repeat_short_quad(%s, " I64 ")", address(p, *x), count);
  return format(p->ctx, "%s(%s, " I64 ")",
                product->form == PRODUCT_BYTE_PAIRS ? "vi_repeat_2_bytes" : "vi_repeat_4_bytes",
                address(p, *x), count * dtype_size(product->staged_dtype));
}

static const char *pair_of_quad(Printer *p, Cursor w, int which) {
  return format(p->ctx, "%s(%s, %d)",
                product_of(p)->form == PRODUCT_PAIRS ? "vi_widened_pair_of_quad"
                                                     : "vi_pair_of_quad",
                address(p, w), which);
}

static const char *load_nibbles(Printer *p, Cursor w, int part) {
  const Product *product = product_of(p);
  if (product->form == PRODUCT_PLAIN)
    return format(p->ctx, "%s_nibble(%s, %d)", product->sum_dtype == DT_F32 ? "vf" : "vi",
                  address(p, w), part);
  const char *bytes = product->parts == 2 ? format(p->ctx, "vi_load_terms(%s)", address(p, w))
                                          : pair_of_quad(p, w, part % 2);
  return format(p->ctx, "vi_nibbles_of_%s(%s, %d)",
                product->form == PRODUCT_PAIRS ? "pairs" : "bytes", bytes,
                2 * part / product->parts);
}

const char *product_load_w(Printer *p, Cursor w, int64_t columns, int part) {
  const Product *product = product_of(p);
  if (product->has_nibbles)
    return load_nibbles(p, w, part);
  if (product->form == PRODUCT_PLAIN)
    return load_as(p, product->w_dtype, product->sum_dtype, w, 1, columns);
  if (product->parts > 1)
    return pair_of_quad(p, w, part);
  if (product->depth * dtype_size(product->w_dtype) >= 4)
    return format(p->ctx, "vi_load_terms(%s)", address(p, w));
  return format(p->ctx, "%s(%s, %d)",
                product->form == PRODUCT_PAIRS ? "vi_load_widened_i8" : "vi_load_bytes",
                address(p, w), 2 * p->lanes);
}

const char *product_add(Printer *p, const char *x, const char *w, const char *sum) {
  const Product *product = product_of(p);
  if (product->form == PRODUCT_PLAIN)
    return multiply_add(p, product->sum_dtype, x, w, sum);
  return format(p->ctx, "%s(%s, %s, %s)", dot_names[product->form], x, w, sum);
}
