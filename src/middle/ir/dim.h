// Dimensions that vary at run time.
//
// A Dim is an integer: a fixed one, or an extent, which is an expression of sizes. A size is named
// by the user and passed to each run, or computed by the program. Every extent has a static range,
// and tensors are laid out for its upper end, so strides and memory never vary.
//
// The arithmetic here keeps extents in a normal form, so that those which are equal for a simple
// reason compare equal. The rest are compared at run time.
#ifndef INGOT_IR_DIM_H
#define INGOT_IR_DIM_H

#include "base/array.h"

typedef struct Extent Extent;

typedef struct {
  int64_t bound;        // the value, or the most that it can be
  const Extent *extent; // null if fixed
} Dim;

typedef Array(Dim) Dims;

typedef enum {
  EXTENT_SIZE,
  EXTENT_SUM,      // of the scaled parts and the constant
  EXTENT_PRODUCT,  // of the parts
  EXTENT_QUOTIENT, // of a part that is not negative by one that is positive
  EXTENT_MIN,
  EXTENT_MAX,
} ExtentKind;

typedef struct {
  int64_t scale;
  Dim dim;
} ExtentPart;

struct Extent {
  ExtentKind kind;
  int64_t low, high;
  bool is_computed; // it is, or depends on, a size that the program computes
  const char *text; // equal for equal extents
  const char *name; // of a size
  int count;
  const ExtentPart *parts;
  int64_t constant;
};

enum { MAX_SIZE = INT32_MAX };

static inline Dim dim_fixed(int64_t value) { return (Dim){value, NULL}; }
static inline int64_t dim_low(Dim dim) { return dim.extent ? dim.extent->low : dim.bound; }
static inline bool dim_is(Dim dim, int64_t value) { return !dim.extent && dim.bound == value; }

Dim dim_named(Context *ctx, const char *name, int64_t low,
              int64_t high);                                           // fixed if those are equal
Dim dim_computed(Context *ctx, int number, int64_t low, int64_t high); // see ir_bind()

Dim dim_add(Context *ctx, Dim a, Dim b);
Dim dim_sub(Context *ctx, Dim a, Dim b);
Dim dim_mul(Context *ctx, Dim a, Dim b);
// Rounds down. A fixed divisor is positive; one that varies counts as at least 1.
Dim dim_div(Context *ctx, Dim a, Dim b);
Dim dim_min(Context *ctx, Dim a, Dim b);
Dim dim_max(Context *ctx, Dim a, Dim b);

static inline Dim dim_plus(Context *ctx, Dim a, int64_t b) { return dim_add(ctx, a, dim_fixed(b)); }
static inline Dim dim_times(Context *ctx, Dim a, int64_t b) {
  return dim_mul(ctx, a, dim_fixed(b));
}
static inline Dim dim_over(Context *ctx, Dim a, int64_t b) { return dim_div(ctx, a, dim_fixed(b)); }
static inline Dim dim_ceil_over(Context *ctx, Dim a, int64_t b) {
  return dim_over(ctx, dim_plus(ctx, a, b - 1), b);
}
static inline Dim dim_clamp(Context *ctx, Dim x, Dim low, Dim high) {
  return dim_min(ctx, dim_max(ctx, x, low), high);
}

// These hold only where they do for every value of the sizes.
bool dim_equal(Dim a, Dim b);
bool dim_at_most(Context *ctx, Dim a, Dim b);
// Whether their ranges meet.
static inline bool dim_may_equal(Dim a, Dim b) {
  return dim_low(a) <= b.bound && dim_low(b) <= a.bound;
}

// Of two that are equal in every run that succeeds, the one to lay tensors out for.
Dim dim_tighter(Dim a, Dim b);

const char *dim_string(Context *ctx, Dim dim); // "12", "seq", "(h + 1) / 2"
// The same, with other words for its sizes and its two functions.
typedef struct {
  const char *(*size)(const void *data, const Extent *size);
  const void *data;
  const char *min, *max;
} DimSpelling;
const char *dim_spell(Context *ctx, Dim dim, const DimSpelling *spelling);

Dim dim_copy(Context *ctx, Dim dim); // so that it outlives the context that it was made in

// Adds the sizes that the dimension depends on, unless they are listed already.
void dim_list_sizes(Context *ctx, Dim dim, Dims *sizes);

// What the sizes are in one run.
typedef struct {
  const Extent *size;
  int64_t value;
} SizeValue;
typedef Array(SizeValue) SizeValues;

void size_set(Context *ctx, SizeValues *values, const Extent *size, int64_t value);
int64_t dim_value(Dim dim, const SizeValues *values); // a size that is not listed is at its bound

#endif
