// Element-wise ops. Their operands have one shape, but for the few that may be scalars.
#include "lower/math.h"
#include "stablehlo/ops/site.h"

static Op op_of(const HloSite *s) { return (Op)s->row->variant; }

// An input that has the shape of another, as is checked.
static Node *input_like(const HloSite *s, int place, const Node *other) {
  Node *x = hlo_input(s, place);
  return x->shape.rank ? expect_shape(s->b, "operand", x, other->shape) : x;
}

static Value complex_input(const HloSite *s, int place) {
  const Value z = hlo_value(s, place);
  const Shape shape = hlo_value(s, 0).node->shape;
  if (z.kind != VALUE_COMPLEX)
    fail(s->ctx, "expected both inputs to be complex");
  return complex_value(expect_shape(s->b, "operand", z.node, shape),
                       expect_shape(s->b, "operand", z.imaginary, shape));
}

static Node *real_input(const HloSite *s) {
  return ir_widen(s->b, expect_floats(s->b, "operand", hlo_input(s, 0)));
}

// Of one operand

static void lower_unary(HloSite *s) { hlo_give(s, ir_unary(s->b, op_of(s), hlo_input(s, 0))); }

static void lower_complex_unary(HloSite *s) {
  hlo_give_value(s, complex_unary(s->b, op_of(s), complex_input(s, 0)));
}

static void lower_special(HloSite *s) {
  hlo_give(s, ir_special(s->b, (Special)s->row->variant, real_input(s)));
}

static void lower_complex_special(HloSite *s) {
  hlo_give_value(s, complex_special(s->b, (Special)s->row->variant, complex_input(s, 0)));
}

static void lower_modulus(HloSite *s) { hlo_give(s, complex_modulus(s->b, complex_input(s, 0))); }
static void lower_rsqrt(HloSite *s) { hlo_give(s, over(s->b, 1, root(s->b, real_input(s)))); }
static void lower_round_away(HloSite *s) {
  Node *x = real_input(s);
  hlo_give(s, ir_select(s->b, is_finite(s->b, x), rounded_away(s->b, x), x));
}
static void lower_is_finite(HloSite *s) { hlo_give(s, is_finite(s->b, real_input(s))); }
static void lower_sign(HloSite *s) { hlo_give(s, sign_of(s->b, hlo_input(s, 0))); }

static void lower_complex_rsqrt(HloSite *s) {
  hlo_give_value(s, complex_reciprocal(s->b, complex_unary(s->b, OP_SQRT, complex_input(s, 0))));
}

static void lower_complex_sign(HloSite *s) {
  hlo_give_value(s, complex_sign(s->b, complex_input(s, 0)));
}

// In float64, since a third in float32 is off by enough to miss whole roots.
static void lower_cube_root(HloSite *s) {
  Builder *b = s->b;
  Node *x = real_input(s);
  Node *size = ir_with(b, OP_POW, absolute(b, ir_convert(b, x, DT_F64)), 1.0 / 3);
  hlo_give(s, negated_where(b, is_below(b, x, 0), ir_convert(b, size, x->dtype)));
}

static void lower_reduce_precision(HloSite *s) {
  hlo_give(s, ir_reduce_precision(s->b, hlo_input(s, 0), hlo_int(s, "exponent_bits"),
                                  hlo_int(s, "mantissa_bits")));
}

// Types

static void lower_convert(HloSite *s) {
  const DType dtype = hlo_result_type(s, 0)->dtype;
  const Value x = hlo_value(s, 0);
  if (dtype != DT_C64)
    hlo_give(s, ir_convert(s->b, x.node, dtype));
  else if (x.kind == VALUE_COMPLEX)
    hlo_give_value(s, x);
  else
    hlo_give_value(
        s, complex_value(ir_convert(s->b, x.node, DT_F32), ir_zeros(s->b, DT_F32, x.node->shape)));
}

static void lower_bitcast(HloSite *s) {
  const HloType *from = s->frame && s->inputs.count
                            ? s->frame->function->values.items[s->op->inputs.items[0]].type
                            : NULL;
  if (from && hlo_is_narrow(from))
    fail_as(s->ctx, FAILURE_UNSUPPORTED, "the type %s is not supported here", from->name);
  hlo_give_value(s, value_bitcast(s->b, hlo_value(s, 0), hlo_result_type(s, 0)->dtype));
}

static void lower_complex(HloSite *s) {
  Node *real = hlo_input(s, 0);
  hlo_result_type(s, 0); // refuses complex128
  hlo_give_value(s, complex_value(real, input_like(s, 1, real)));
}

static void lower_real(HloSite *s) { hlo_give(s, hlo_value(s, 0).node); }

static void lower_imaginary(HloSite *s) {
  const Value z = hlo_value(s, 0);
  hlo_give(s, z.kind == VALUE_COMPLEX ? z.imaginary : ir_zeros(s->b, z.node->dtype, z.node->shape));
}

// Of two operands

static void lower_binary(HloSite *s) {
  Node *x = hlo_input(s, 0);
  Op op = op_of(s);
  if (x->dtype == DT_BOOL)
    op = op == OP_ADD || op == OP_MAX ? OP_OR : op == OP_MUL || op == OP_MIN ? OP_AND : op;
  hlo_give(s, ir_binary(s->b, op, x, input_like(s, 1, x)));
}

static void lower_complex_binary(HloSite *s) {
  hlo_give_value(s, complex_binary(s->b, op_of(s), complex_input(s, 0), complex_input(s, 1)));
}

// An integer over zero has all its bits set, and is its own remainder.
static void lower_division(HloSite *s) {
  Builder *b = s->b;
  Node *x = hlo_input(s, 0), *y = input_like(s, 1, x), *result = ir_binary(b, op_of(s), x, y);
  if (dtype_is_float(x->dtype))
    hlo_give(s, hlo_better_quotient(b, result));
  else
    hlo_give(s,
             ir_select(b, is(b, y, 0), op_of(s) == OP_DIV ? ir_int(b, x->dtype, -1) : x, result));
}

// Only 1 and -1 survive a negative integer exponent.
static void lower_power(HloSite *s) {
  Builder *b = s->b;
  Node *x = hlo_input(s, 0), *y = input_like(s, 1, x);
  if (dtype_kind(y->dtype) == KIND_SIGNED)
    y = ir_select(b, both(b, is_below(b, y, 0), is(b, absolute(b, x), 1)), ir_with(b, OP_AND, y, 1),
                  y);
  hlo_give(s, ir_binary(b, OP_POW, x, y));
}

enum { LEFT, RIGHT_LOGICAL, RIGHT_ARITHMETIC };

// The count is unsigned, and may shift everything out.
static void lower_shift(HloSite *s) {
  Builder *b = s->b;
  Node *x = expect_integers(b, "lhs", hlo_input(s, 0));
  const int size = dtype_size(x->dtype), width = 8 * size;
  const DType word = unsigned_type(size);
  Node *count = ir_convert(b, expect_integers(b, "rhs", input_like(s, 1, x)), word);
  if (s->row->variant == RIGHT_ARITHMETIC) {
    const DType with_sign = size == 1 ? DT_I8 : size == 2 ? DT_I16 : size == 4 ? DT_I32 : DT_I64;
    count = ir_convert(b, ir_with(b, OP_MIN, count, width - 1), with_sign);
    hlo_give(s, ir_convert(b, ir_binary(b, OP_SHR, ir_convert(b, x, with_sign), count), x->dtype));
    return;
  }
  Node *y = ir_binary(b, s->row->variant == LEFT ? OP_SHL : OP_SHR, ir_convert(b, x, word), count);
  hlo_give(s, ir_convert(b, masked(b, is_below(b, count, width), y), x->dtype));
}

enum { EQUAL, UNEQUAL, AT_LEAST, ABOVE, AT_MOST, BELOW };

static int64_t direction_of(const HloSite *s, int64_t last) {
  return expect_range(s->ctx, "comparison_direction", hlo_int(s, "comparison_direction"), EQUAL,
                      last);
}

static void lower_compare(HloSite *s) {
  enum { TOTAL_ORDER = 2 };
  static const Op OPS[] = {OP_EQ, OP_NE, OP_LE, OP_LT, OP_LE, OP_LT};
  Builder *b = s->b;
  const int64_t direction = direction_of(s, BELOW);
  Node *sides[2] = {hlo_input(s, 0)};
  sides[1] = input_like(s, 1, sides[0]);
  for (int i = 0; i < 2; i++)
    if (hlo_int(s, "compare_type") == TOTAL_ORDER)
      sides[i] = ir_total_order_key(b, sides[i]);
    else if (sides[i]->dtype == DT_BOOL && direction > UNEQUAL)
      sides[i] = ir_convert(b, sides[i], DT_U8);
  const bool swaps = direction == AT_LEAST || direction == ABOVE;
  hlo_give(s, ir_binary(b, OPS[direction], sides[swaps], sides[!swaps]));
}

static void lower_complex_compare(HloSite *s) {
  Builder *b = s->b;
  const Value x = complex_input(s, 0), y = complex_input(s, 1);
  Node *same = both(b, equal(b, x.node, y.node), equal(b, x.imaginary, y.imaginary));
  hlo_give(s, direction_of(s, UNEQUAL) == EQUAL ? same : opposite(b, same));
}

// Of three

static void lower_select(HloSite *s) {
  Node *then = hlo_input(s, 1);
  Node *choice = ir_select(s->b, input_like(s, 0, then), then, input_like(s, 2, then));
  hlo_give(s, hlo_better_choice(s->b, choice));
}

static void lower_clamp(HloSite *s) {
  Node *x = hlo_input(s, 1);
  hlo_give(s, least(s->b, greatest(s->b, x, input_like(s, 0, x)), input_like(s, 2, x)));
}

#define UNARY(op) lower_unary, .variant = OP_##op, .complex = lower_complex_unary
#define SPECIAL(name) lower_special, .variant = SPECIAL_##name, .complex = lower_complex_special
#define BINARY(op) lower_binary, .variant = OP_##op, .complex = lower_complex_binary

HloFamily hlo_arithmetic = {
    {"abs", lower_unary, .variant = OP_ABS, .complex = lower_modulus},
    {"negate", lower_unary, .variant = OP_NEG, .complex = hlo_each_part},
    {"not", UNARY(NOT)},
    {"popcnt", UNARY(POPCOUNT)},
    {"count_leading_zeros", UNARY(CLZ)},
    {"floor", UNARY(FLOOR)},
    {"ceil", UNARY(CEIL)},
    {"round_nearest_even", UNARY(ROUND)},
    {"round_nearest_afz", .lower = lower_round_away},
    {"sign", lower_sign, .complex = lower_complex_sign},
    {"is_finite", .lower = lower_is_finite},
    {"sqrt", UNARY(SQRT)},
    {"rsqrt", lower_rsqrt, .complex = lower_complex_rsqrt},
    {"cbrt", .lower = lower_cube_root},
    {"exponential", UNARY(EXP)},
    {"exponential_minus_one", UNARY(EXPM1)},
    {"log", UNARY(LOG)},
    {"log_plus_one", UNARY(LOG1P)},
    {"logistic", UNARY(SIGMOID)},
    {"tanh", UNARY(TANH)},
    {"sine", UNARY(SIN)},
    {"cosine", UNARY(COS)},
    {"tan", SPECIAL(TAN)},
    {"reduce_precision", .lower = lower_reduce_precision},
    {"convert", .lower = lower_convert},
    {"bitcast_convert", .lower = lower_bitcast},
    {"complex", .lower = lower_complex},
    {"real", .lower = lower_real},
    {"imag", .lower = lower_imaginary},
    {"add", BINARY(ADD)},
    {"subtract", BINARY(SUB)},
    {"multiply", BINARY(MUL)},
    {"divide", lower_division, .variant = OP_DIV, .complex = lower_complex_binary},
    {"remainder", lower_division, .variant = OP_REM},
    {"power", lower_power, .variant = OP_POW, .complex = lower_complex_binary},
    {"atan2", BINARY(ATAN2)},
    {"minimum", BINARY(MIN)},
    {"maximum", BINARY(MAX)},
    {"and", BINARY(AND)},
    {"or", BINARY(OR)},
    {"xor", BINARY(XOR)},
    {"shift_left", lower_shift, .variant = LEFT},
    {"shift_right_logical", lower_shift, .variant = RIGHT_LOGICAL},
    {"shift_right_arithmetic", lower_shift, .variant = RIGHT_ARITHMETIC},
    {"compare", lower_compare, .complex = lower_complex_compare},
    {"select", lower_select, MOVES},
    {"clamp", .lower = lower_clamp},
    {"@mhlo.erf", UNARY(ERF)},
    {"@mhlo.tan", SPECIAL(TAN)},
    {"@mhlo.acos", SPECIAL(ACOS)},
    {"@mhlo.acosh", SPECIAL(ACOSH)},
    {"@mhlo.asin", SPECIAL(ASIN)},
    {"@mhlo.asinh", SPECIAL(ASINH)},
    {"@mhlo.atanh", SPECIAL(ATANH)},
    {"@mhlo.cosh", SPECIAL(COSH)},
    {"@mhlo.sinh", SPECIAL(SINH)},
    {"@chlo.erf", UNARY(ERF)},
    {"@chlo.erfc", UNARY(ERFC)},
    {0},
};
