// How a contraction multiplies: the form of its innermost instruction on one CPU, for one
// combination of types. emit/kernels/product.c spells each form.
#ifndef INGOT_PLAN_PRODUCT_H
#define INGOT_PLAN_PRODUCT_H

#include "ir/ir.h"
#include "target/target.h"

typedef enum {
  PRODUCT_PLAIN,         // both sides are converted to the sum's type, one term to a lane
  PRODUCT_PAIRS,         // two terms of int16 by int16
  PRODUCT_BYTE_PAIRS,    // two of int8 by int8
  PRODUCT_QUADS,         // four of int8 by int8
  PRODUCT_MIXED_QUADS,   // four of uint8 by int8
  PRODUCT_SMALL_QUADS,   // the same, but each pair of products must fit in int16
  PRODUCT_MATRICES,      // eight of int8 by int8, for two rows at once
  PRODUCT_HALF_PAIRS,    // two of bfloat16 by bfloat16
  PRODUCT_FLOAT16_PAIRS, // two of float16 by float16
  PRODUCT_ACROSS,        // a whole vector of terms, by one of int8 weights for each lane
} ProductForm;

typedef struct {
  ProductForm form;
  DType x_dtype, w_dtype, sum_dtype; // x and w as the kernel finds them in memory
  // What the instruction takes for x. If that is not x_dtype, a tile's terms pass through the
  // stack, a few at a time: converting a vector of them costs less than converting each broadcast.
  DType staged_dtype;
  int x_offset; // what staging adds to each term, to change its signedness
  int lanes;
  // Terms that one step adds to each lane. Weights are packed so that a lane's are adjacent, and
  // with zeros where the run of terms ends early.
  int depth;
  int parts;           // instructions that share a step's terms, each with its part of the weights
  bool has_nibbles;    // the weights are int4, and each element of w is a word of eight
  bool can_broadcast;  // an instruction can broadcast its own term of x from memory
  bool pairs_terms;    // by Winograd's inner product: see kernels/pairing.c
  int sum_shift;       // the sums come out too large by so many bits
  int spare_registers; // that a step needs besides its operands
  double cycles;       // for one step on one vector of sums
  double latency;
  double decoding; // cycles to get one step's weights for one vector out of their words
  int tile_side;   // if not 0, assembly sums whole runs, for a tile of so many rows and vectors
} Product;

// A depth above 1 needs `packable`: the weights are constant, and x's terms are adjacent.
Product product_choose(const Cpu *cpu, DType x_dtype, DType w_dtype, DType sum_dtype,
                       bool packable);

// Makes a product of bytes take four at a time. See cpu_has_small_quads().
void product_take_small_quads(Product *product, const Cpu *cpu);

// Makes a product of bytes read its weights as CPUs with VNNI or sdot do, to share them with one.
void product_read_quads(Product *product);

// Makes it read int8 weights of -8 to 7 from half the room, if it can. They must be packable.
void product_read_nibbles(Product *product, const Cpu *cpu, int64_t terms);

// Of so many terms, the first two are a pair.
enum { PAIRING_PERIOD = 3 };
void product_pair_terms(Product *product);

// Gives it the assembly of a Cortex-M, if that suits so many rows with runs of so many terms. The
// weights must be packable.
void product_take_runs(Product *product, const Cpu *cpu, int64_t rows, int64_t run);

// Whether VNNI or sdot might serve some product of the region.
bool multiplies_bytes(const Region *region);

// Of w, that one lane takes in one step.
static inline int64_t product_elements(const Product *product) {
  return product->has_nibbles ? product->depth / 8 : product->depth;
}

// Of w, for one vector of sums.
static inline int64_t product_step_bytes(const Product *product) {
  return product->lanes * product_elements(product) * dtype_size(product->w_dtype);
}

// That one instruction serves.
static inline int product_rows(const Product *product) {
  return product->form == PRODUCT_MATRICES ? 2 : 1;
}

// Each such term is half a load, so a wide tile does better to load it once, if it has the units
// to.
static inline bool product_reads_x_in_place(const Product *product, int64_t rows, int64_t vectors) {
  return product->pairs_terms || (product->can_broadcast && vectors <= 2 && rows > vectors);
}

static inline bool product_is_staged(const Product *product) {
  return product->staged_dtype != product->x_dtype;
}

#endif
