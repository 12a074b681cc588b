// The primitives of the IR, and what each one means.
//
// Every op is total: no input traps or leaves a buffer. Where a source framework would fail, its
// front end adds a CHECK. Integer arithmetic wraps. Floats follow IEEE 754, but sums may be
// reassociated, multiply-adds fused, and the sign of a zero from MIN or MAX is open.
//
// An op means the same at any size (ir/dim.h). Front ends check that a slice or a block lies inside
// a tensor whose size varies, and that a gather has rows; if not, the values are unspecified.
#ifndef INGOT_IR_OP_H
#define INGOT_IR_OP_H

#include "ir/type.h"

typedef enum {
  CLASS_LEAF,
  CLASS_ELEMENTWISE, // operands and result have one shape
  CLASS_VIEW,        // the operand's elements, found at other indices
  CLASS_STRUCTURED,
  CLASS_CONTROL,
} OpClass;

// The element types that an op's (last) operand may have.
enum {
  ON_BOOL = 1,
  ON_INT = 2,
  ON_FLOAT = 4,
  ON_BITS = ON_BOOL | ON_INT,
  ON_NUMBER = ON_INT | ON_FLOAT,
  ON_ANY = ON_BOOL | ON_NUMBER,
};

enum { VARIADIC = -1 };

// clang-format off
//  enum            name              class        operands  types
#define OPS(X) \
  X(PARAM,          "param",          LEAF,        0, ON_ANY)    /* .index of its region */ \
  X(CONST,          "const",          LEAF,        0, ON_ANY)    /* .data */ \
  X(IOTA,           "iota",           LEAF,        0, ON_INT)    /* int32 vector 0, 1, 2... */ \
  X(SIZES,          "sizes",          LEAF,        0, ON_INT)    /* the values of .dims */ \
  \
  X(NEG,            "neg",            ELEMENTWISE, 1, ON_NUMBER) \
  X(ABS,            "abs",            ELEMENTWISE, 1, ON_NUMBER) \
  X(NOT,            "not",            ELEMENTWISE, 1, ON_BITS) \
  X(POPCOUNT,       "popcount",       ELEMENTWISE, 1, ON_INT) \
  X(CLZ,            "clz",            ELEMENTWISE, 1, ON_INT)    /* the width, for 0 */ \
  X(FLOOR,          "floor",          ELEMENTWISE, 1, ON_FLOAT) \
  X(CEIL,           "ceil",           ELEMENTWISE, 1, ON_FLOAT) \
  X(ROUND,          "round",          ELEMENTWISE, 1, ON_FLOAT)  /* ties to even */ \
  X(SQRT,           "sqrt",           ELEMENTWISE, 1, ON_FLOAT) \
  X(EXP,            "exp",            ELEMENTWISE, 1, ON_FLOAT) \
  X(EXPM1,          "expm1",          ELEMENTWISE, 1, ON_FLOAT) \
  X(LOG,            "log",            ELEMENTWISE, 1, ON_FLOAT) \
  X(LOG1P,          "log1p",          ELEMENTWISE, 1, ON_FLOAT) \
  X(TANH,           "tanh",           ELEMENTWISE, 1, ON_FLOAT) \
  X(SIGMOID,        "sigmoid",        ELEMENTWISE, 1, ON_FLOAT) \
  X(ERF,            "erf",            ELEMENTWISE, 1, ON_FLOAT) \
  X(ERFC,           "erfc",           ELEMENTWISE, 1, ON_FLOAT) \
  X(SIN,            "sin",            ELEMENTWISE, 1, ON_FLOAT) \
  X(COS,            "cos",            ELEMENTWISE, 1, ON_FLOAT) \
  X(SPECIAL,        "special",        ELEMENTWISE, 1, ON_FLOAT)  /* .special, from libm */ \
  /* Integers wrap; float to integer truncates and saturates, NaN giving 0; to bool is x != 0. */ \
  X(CONVERT,        "convert",        ELEMENTWISE, 1, ON_ANY) \
  X(BITCAST,        "bitcast",        ELEMENTWISE, 1, ON_NUMBER) /* between types of one size */ \
  /* 8-bit x picks entry (uint8_t)x of .table, a constant vector of 256. */ \
  X(LOOKUP,         "lookup",         ELEMENTWISE, 1, ON_INT) \
  X(ADD,            "add",            ELEMENTWISE, 2, ON_NUMBER) \
  X(SUB,            "sub",            ELEMENTWISE, 2, ON_NUMBER) \
  X(MUL,            "mul",            ELEMENTWISE, 2, ON_NUMBER) \
  X(DIV,            "div",            ELEMENTWISE, 2, ON_NUMBER) /* integers truncate; x/0 = 0 */ \
  X(REM,            "rem",            ELEMENTWISE, 2, ON_NUMBER) /* as C's % and fmod; x%0 = 0 */ \
  X(POW,            "pow",            ELEMENTWISE, 2, ON_NUMBER) /* integers: 0 if y < 0 */ \
  X(ATAN2,          "atan2",          ELEMENTWISE, 2, ON_FLOAT) \
  X(MIN,            "min",            ELEMENTWISE, 2, ON_NUMBER) /* NaN if either is */ \
  X(MAX,            "max",            ELEMENTWISE, 2, ON_NUMBER) \
  X(AND,            "and",            ELEMENTWISE, 2, ON_BITS) \
  X(OR,             "or",             ELEMENTWISE, 2, ON_BITS) \
  X(XOR,            "xor",            ELEMENTWISE, 2, ON_BITS) \
  X(SHL,            "shl",            ELEMENTWISE, 2, ON_INT)    /* count clamped to 0..width-1 */ \
  X(SHR,            "shr",            ELEMENTWISE, 2, ON_INT)    /* arithmetic if signed */ \
  /* Fixed point, on int32. (x * y + 2^30) >> 31, saturating: the product of two fractions. */ \
  X(FIXED_MUL,      "fixed_mul",      ELEMENTWISE, 2, ON_INT) \
  X(ROUNDING_SHR,   "rounding_shr",   ELEMENTWISE, 2, ON_INT)    /* as SHR; ties away from 0 */ \
  X(EQ,             "eq",             ELEMENTWISE, 2, ON_ANY) \
  X(NE,             "ne",             ELEMENTWISE, 2, ON_ANY) \
  X(LT,             "lt",             ELEMENTWISE, 2, ON_NUMBER) \
  X(LE,             "le",             ELEMENTWISE, 2, ON_NUMBER) \
  X(SELECT,         "select",         ELEMENTWISE, 3, ON_ANY)    /* bool, then, else */ \
  \
  X(RESHAPE,        "reshape",        VIEW,        1, ON_ANY) \
  X(TRANSPOSE,      "transpose",      VIEW,        1, ON_ANY)    /* .permutation */ \
  X(BROADCAST,      "broadcast",      VIEW,        1, ON_ANY)    /* same rank; axes of 1 grow */ \
  X(SLICE,          "slice",          VIEW,        1, ON_ANY)    /* .slice; also reverses */ \
  \
  /* A reshape that changes which places are live, and so moves elements. */ \
  X(REPACK,         "repack",         STRUCTURED,  1, ON_ANY) \
  X(PAD,            "pad",            STRUCTURED,  2, ON_ANY)    /* x, scalar; .pad */ \
  X(CONCAT,         "concat",         STRUCTURED,  VARIADIC, ON_ANY) /* .axis */ \
  X(REDUCE,         "reduce",         STRUCTURED,  1, ON_ANY)    /* .reduce; axes stay, as 1 */ \
  /* int32 index of the first least (MIN) or greatest (MAX) along .fold.axis, which stays, as 1. \
     Only a strictly better element replaces the best so far. */ \
  X(ARG_REDUCE,     "arg_reduce",     STRUCTURED,  1, ON_NUMBER) \
  X(SCAN,           "scan",           STRUCTURED,  1, ON_ANY)    /* .fold; inclusive, forwards */ \
  /* int32 indices that sort the last axis stably, NaN as the greatest; .descending. The result's \
     last dimension may be smaller, for the first few alone. */ \
  X(ARGSORT,        "argsort",        STRUCTURED,  1, ON_NUMBER) \
  /* [B..., M, K] by [B..., K, N]. The result's type may be wider than the operands', which are \
     converted to it; integer operands may differ in type, and bytes may meet float32. */ \
  X(DOT,            "dot",            STRUCTURED,  2, ON_NUMBER) \
  /* [N, S..., C] by [K..., C / groups, O] gives [N, S'..., O]; .window; types as for DOT. */ \
  X(CONV,           "conv",           STRUCTURED,  2, ON_NUMBER) \
  /* [N, S..., C] folded over each .window by ADD, MIN or MAX; padding takes no part. \
     MIN and MAX skip NaN, save that a window of one element may keep it. */ \
  X(POOL,           "pool",           STRUCTURED,  1, ON_NUMBER) \
  /* [B, O, N, I] at int32 [B, J] gives [B, O, J, I]; indices are clamped. */ \
  X(GATHER,         "gather",         STRUCTURED,  2, ON_ANY) \
  /* [N, I], int32 [J], updates [J, I]: in order, each update is combined into its row by \
     .combine, or replaces it for OP_NONE. Indices out of range are dropped. */ \
  X(SCATTER,        "scatter",        STRUCTURED,  3, ON_ANY) \
  /* x, then an int32 scalar start for each axis, clamped so that the block fits. */ \
  X(DYNAMIC_SLICE,  "dynamic_slice",  STRUCTURED,  VARIADIC, ON_ANY) \
  X(DYNAMIC_UPDATE, "dynamic_update", STRUCTURED,  VARIADIC, ON_ANY) /* x, block, starts */ \
  /* Forward DFT along N of float32 [B, N, 2], real and imaginary parts last. N is a power of 2. */ \
  X(FFT,            "fft",            STRUCTURED,  1, ON_FLOAT) \
  /* Non-maximum suppression of float32 boxes [B, 1 or C, N, 4] with scores [B, C, N], under limits \
     {overlap, score, sigma}. The best box above the score limit takes its turn. It goes if its \
     intersection over union u with a kept box is past the overlap limit. With a positive sigma, \
     each box kept since its last turn scales its score by exp(-u^2 / 2 sigma), and if that changes \
     the score, it waits again. Otherwise it is kept. Gives int32 [B, C, 2, K]: the first K kept, \
     padded with -1, and the bits of their scores, padded with 0. */ \
  X(SUPPRESS,       "suppress",       STRUCTURED,  3, ON_FLOAT) \
  /* Float32 queries [B..., M, D], keys [B..., N, D] and values [B..., N, E] give [B..., M, E]: for \
     each query, the values weighted by the softmax of (visible ? scale * query . key : hidden) + \
     bias. Visible and bias are [B..., N, M]. The settings are {scale, hidden, undefined}, the last \
     being the result where the softmax is NaN. A value of weight 0 may be left out. */ \
  X(ATTEND,         "attend",         STRUCTURED,  6, ON_FLOAT) \
  /* Integer x, float32 scales and int32 zero points give float32 (x - zero) * scale. The last two \
     have x's rank, and along each axis one element for each of some number of equal blocks. */ \
  X(DEQUANTIZE,     "dequantize",     STRUCTURED,  3, ON_INT) \
  /* The way back: x / scale, made whole by .rounding, plus zero, and converted. NaN gives zero. */ \
  X(QUANTIZE,       "quantize",       STRUCTURED,  3, ON_INT) \
  \
  /* Operands are the first values of the loop's variables. Region 0 maps them to a bool scalar, \
     and while that holds, region 1 maps them to their next values. */ \
  X(WHILE,          "while",          CONTROL,     VARIADIC, ON_ANY) \
  /* Runs the region that an int32 scalar names, or the last if there is none such. */ \
  X(CASE,           "case",           CONTROL,     1, ON_INT) \
  /* Runs a function of the user's, and is its int32 status; .call, as ir/custom_op.h says. */ \
  X(CALL,           "call",           CONTROL,     VARIADIC, ON_ANY) \
  X(RESULT,         "result",         CONTROL,     1, ON_ANY)    /* .index of a while, case or call */ \
  /* Unless a bool scalar holds, the run ends with error .index. Never dead. */ \
  X(CHECK,          "check",          CONTROL,     1, ON_BOOL) \
  /* From here on in its region, .size is this int32 scalar, which is in its range. Never dead. */ \
  X(BIND,           "bind",           CONTROL,     1, ON_INT)
// clang-format on

typedef enum {
  OP_NONE,
#define X(id, ...) OP_##id,
  OPS(X)
#undef X
      OP_COUNT
} Op;

// The operands of an ATTEND, and the elements of the last.
enum { ATTEND_QUERIES, ATTEND_KEYS, ATTEND_VALUES, ATTEND_VISIBLE, ATTEND_BIAS, ATTEND_SETTINGS };
enum { SETTING_SCALE, SETTING_HIDDEN, SETTING_UNDEFINED };

typedef struct {
  const char *name;
  OpClass op_class;
  int operands;
  unsigned types;
} OpInfo;

const OpInfo *op_info(Op op);
bool op_is_elementwise(Op op);
bool op_is_view(Op op);
bool op_is_comparison(Op op);

// Stores the element that a fold by ADD, MUL, MIN, MAX, AND or OR starts from.
void op_identity(Op combine, DType dtype, void *element);

// Functions too rare to have kernels of ours. Each is the C library's function of that name.
#define SPECIALS(X)                                                                                \
  X(TAN, tan)                                                                                      \
  X(ASIN, asin)                                                                                    \
  X(ACOS, acos)                                                                                    \
  X(ATAN, atan)                                                                                    \
  X(SINH, sinh)                                                                                    \
  X(COSH, cosh)                                                                                    \
  X(ASINH, asinh)                                                                                  \
  X(ACOSH, acosh)                                                                                  \
  X(ATANH, atanh)                                                                                  \
  X(LGAMMA, lgamma)

typedef enum {
#define X(id, name) SPECIAL_##id,
  SPECIALS(X)
#undef X
} Special;

const char *special_name(Special special);

// How a QUANTIZE rounds. Where its operand is an op on DEQUANTIZEs, the whole may be computed from
// the integers instead, which can move a result by a step; this also says how that is done.
typedef enum {
  ROUNDING_ANY,   // ties go either way; in whatever arithmetic is quickest on the target
  ROUNDING_EVEN,  // ties to even; sums of products are scaled in float32
  ROUNDING_AWAY,  // ties away from zero; sums of products are scaled in float64
  ROUNDING_FIXED, // ties away from zero; by the fixed-point steps of LiteRT's reference kernels
  // As ANY, by a scale that fits x's own range, from a zero point that is constant only if x cannot
  // round past the type's ends. Where x is NaN so is its scale, and any code will do.
  ROUNDING_BY_RANGE,
} Rounding;

// Result axis i is the operand's axis from[i].
typedef struct {
  int from[MAX_RANK];
} Permutation;

// Result index j along axis i is the operand's start[i] + j * step[i]. Steps are not zero.
typedef struct {
  int64_t start[MAX_RANK], step[MAX_RANK];
} Slice;

// Elements added before, after and between the operand's. None is negative.
typedef struct {
  int64_t before[MAX_RANK], after[MAX_RANK], between[MAX_RANK];
} Padding;

enum { MAX_SPATIAL = 3 };

// How a convolution or a pool slides over the spatial axes, of which there are one to three.
typedef struct {
  int64_t size[MAX_SPATIAL], stride[MAX_SPATIAL], dilation[MAX_SPATIAL];
  int64_t before[MAX_SPATIAL], after[MAX_SPATIAL]; // padding, not negative
  int64_t groups;    // CONV: output o reads the channels of group o / (O / groups)
  int64_t pad_value; // CONV: what padding reads as; not 0 only for integers with a zero point
  int64_t combine;   // POOL: an Op
} Window;

void window_fill_defaults(Window *window); // strides, dilations and groups of 0 become 1
// How many places the window takes along spatial axis `axis`, of `size` elements.
int64_t window_places(const Window *window, int axis, int64_t size);
Dim window_places_in(Context *ctx, const Window *window, int axis, Dim size);

typedef struct CustomCall CustomCall;

// An op's settings. Large ones are held by pointer, and unused bytes are zero, so that equal
// settings compare equal.
typedef union {
  uint64_t bits;
  int index, axis;
  bool descending;
  Special special;
  Rounding rounding;
  Op combine;
  const void *data;
  const Tensor *table;
  const Dim *dims;
  const Extent *size;
  const Permutation *permutation;
  const Slice *slice;
  const Padding *pad;
  const CustomCall *call;
  const Window *window;
  struct {
    Op combine; // ADD, MUL, MIN, MAX, AND or OR
    Axes axes;
  } reduce;
  struct {
    Op combine;
    int axis;
  } fold;
} Attributes;

#endif
