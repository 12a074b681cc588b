// Every integer form is exact. x86's vpmaddubsw saturates, so it serves only weights for which it
// cannot.
#include "plan/product.h"

#include "base/integer.h"
#include "target/lanes.h"

// The x that each form's instruction takes, its depth, and what it costs in vector operations.
static const struct {
  DType x_dtype;
  int depth, spare_registers;
  double operations, latency;
} forms[] = {
    [PRODUCT_PAIRS] = {DT_I16, 2, 1, 1.5, 1},       [PRODUCT_BYTE_PAIRS] = {DT_I8, 2, 2, 2, 2},
    [PRODUCT_QUADS] = {DT_I8, 4, 0, 1, 3},          [PRODUCT_MIXED_QUADS] = {DT_U8, 4, 0, 1, 5},
    [PRODUCT_MATRICES] = {DT_I8, 8, 2, 1, 3},       [PRODUCT_HALF_PAIRS] = {DT_BF16, 2, 0, 1, 6},
    [PRODUCT_FLOAT16_PAIRS] = {DT_F16, 2, 2, 2, 8}, [PRODUCT_SMALL_QUADS] = {DT_U8, 4, 2, 2, 1},
};

// A microcontroller holds each word of four bytes as two of int16 pairs.
enum { SPLIT_WORD_REGISTERS = 4 };

static bool are_bytes(DType x_dtype, DType w_dtype) {
  return (x_dtype == DT_I8 || x_dtype == DT_U8) && w_dtype == DT_I8;
}

static ProductForm integer_form(const Cpu *cpu, DType x_dtype, DType w_dtype) {
  bool fit_pairs = (x_dtype == DT_I8 || x_dtype == DT_U8 || x_dtype == DT_I16) &&
                   (w_dtype == DT_I8 || w_dtype == DT_I16);
  if (cpu->dot == DOT_SINGLE || !fit_pairs)
    return PRODUCT_PLAIN;
  if (!are_bytes(x_dtype, w_dtype))
    return cpu->lanes > 1 ? PRODUCT_PAIRS : PRODUCT_PLAIN;
  if (cpu->dot == DOT_MIXED_QUADS || (cpu->lanes == 1 && x_dtype == DT_U8))
    return PRODUCT_MIXED_QUADS;
  if (cpu->dot == DOT_QUADS)
    return cpu->has_byte_matrices ? PRODUCT_MATRICES : PRODUCT_QUADS;
  return cpu->isa == ISA_NEON ? PRODUCT_BYTE_PAIRS : PRODUCT_PAIRS;
}

static void take_form(Product *product, const Cpu *cpu, ProductForm form) {
  product->form = form;
  product->staged_dtype = forms[form].x_dtype;
  if (product_is_staged(product) && product->staged_dtype != DT_I16)
    product->x_offset = product->staged_dtype == DT_U8 ? 128 : -128;
  product->depth = forms[form].depth;
  product->spare_registers = cpu->lanes == 1 ? SPLIT_WORD_REGISTERS : forms[form].spare_registers;
  product->cycles = forms[form].operations / cpu->fma_per_cycle;
  product->latency = forms[form].latency;
}

Product product_choose(const Cpu *cpu, DType x_dtype, DType w_dtype, DType sum_dtype,
                       bool packable) {
  bool vector = lanes_hold(x_dtype) && lanes_hold(w_dtype) &&
                lanes_compute(OP_MUL, sum_dtype, sum_dtype) &&
                lanes_compute(OP_CONVERT, sum_dtype, w_dtype);
  bool fused = sum_dtype == DT_F32 && cpu->has_fma;
  Product product = {
      .form = PRODUCT_PLAIN,
      .x_dtype = x_dtype,
      .w_dtype = w_dtype,
      .sum_dtype = sum_dtype,
      .staged_dtype = x_dtype,
      .lanes = vector ? cpu->lanes : 1,
      .depth = 1,
      .parts = 1,
      .spare_registers = fused ? 0 : 1,
      .cycles = (sum_dtype == DT_F32 ? 1.0 : 2.0) / cpu->fma_per_cycle,
      .latency = cpu->fma_latency,
      .can_broadcast =
          cpu->has_spare_adders && x_dtype == DT_F32 && sum_dtype == DT_F32 && w_dtype == DT_F32,
  };
  ProductForm form = integer_form(cpu, x_dtype, w_dtype);
  if (packable && sum_dtype == DT_I32 && form != PRODUCT_PLAIN)
    take_form(&product, cpu, form);
  if (packable && sum_dtype == DT_F32 && x_dtype == DT_BF16 && w_dtype == DT_BF16 &&
      cpu->has_bfloat16_dot)
    take_form(&product, cpu, PRODUCT_HALF_PAIRS);
  if (packable && sum_dtype == DT_F32 && x_dtype == DT_F16 && w_dtype == DT_F16 &&
      cpu->has_float16_dot)
    take_form(&product, cpu, PRODUCT_FLOAT16_PAIRS);
  return product;
}

void product_take_small_quads(Product *product, const Cpu *cpu) {
  if (product->form == PRODUCT_PAIRS && are_bytes(product->x_dtype, product->w_dtype))
    take_form(product, cpu, PRODUCT_SMALL_QUADS);
}

static void share_steps(Product *product, int parts) {
  product->parts = parts;
  product->depth *= parts;
  product->cycles *= parts;
  product->latency *= parts;
}

void product_read_nibbles(Product *product, const Cpu *cpu, int64_t terms) {
  enum { NIBBLES = 8, MOST_TERMS = INT32_MAX / (UINT8_MAX * -INT8_MIN) };
  const bool is_plain = product->form == PRODUCT_PLAIN;
  if (is_plain ? product->sum_dtype != DT_F32 && product->sum_dtype != DT_I32
               : dtype_size(product->x_dtype) > 1 || terms > MOST_TERMS)
    return;
  if (product->form == PRODUCT_MATRICES)
    take_form(product, cpu, PRODUCT_QUADS);
  share_steps(product, NIBBLES / product->depth);
  product->has_nibbles = true;
  product->w_dtype = DT_I32;
  product->sum_shift = is_plain ? 0 : 4;
  product->spare_registers++;
  product->decoding = (double)product->parts / cpu->fma_per_cycle;
}

void product_read_quads(Product *product) {
  if (product->depth == 2 && are_bytes(product->x_dtype, product->w_dtype))
    share_steps(product, 2);
}

void product_pair_terms(Product *product) {
  const double share = (PAIRING_PERIOD - 1.0) / PAIRING_PERIOD;
  product->pairs_terms = true;
  product->spare_registers = 2;
  product->cycles *= share;
  product->latency *= share;
}

// Wider elements take as long, and pad a short run's weights less.
static int terms_across(DType x_dtype, int64_t run) {
  return x_dtype != DT_I8 ? 8 : run <= 4 ? 4 : run <= 8 ? 8 : 16;
}

static bool suits_squares(const Product *product, int64_t rows, int64_t run) {
  const bool is_halfwords = product->x_dtype == DT_I16 && product->w_dtype == DT_I8;
  return (product->form != PRODUCT_PLAIN || is_halfwords) && rows > 1 &&
         run >= max64(product->depth, 4);
}

void product_take_runs(Product *product, const Cpu *cpu, int64_t rows, int64_t run) {
  if (product->sum_dtype != DT_I32 || (product->w_dtype != DT_I8 && !product->has_nibbles))
    return;
  if (cpu->isa == ISA_ARM_DSP && suits_squares(product, rows, run)) {
    product->tile_side = 2;
  } else if (cpu->isa == ISA_HELIUM && run > 1 &&
             (are_bytes(product->x_dtype, DT_I8) || product->x_dtype == DT_I16)) {
    product->form = PRODUCT_ACROSS;
    product->tile_side = product->parts = 1;
    product->depth = terms_across(product->x_dtype, run);
    product->cycles = product->latency = 2 * product->lanes;
  }
}

bool multiplies_bytes(const Region *region) {
  for (int i = 0; i < region->nodes.count; i++) {
    const Node *node = region->nodes.items[i];
    if ((node->op == OP_DOT || node->op == OP_CONV) && dtype_size(node->operands[0]->dtype) == 1)
      return true;
    for (int k = 0; k < node->region_count; k++)
      if (multiplies_bytes(node->regions[k]))
        return true;
  }
  return false;
}
