// Formulas in a kernel's expression that have a cheaper form of their own.
#include "plan/planner.h"

#include <float.h>
#include <math.h>

#include "ir/quantize.h"

static bool is_operation(const Term *term, Op op) {
  return term->kind == TERM_OPERATION && term->op == op;
}

static bool applies(const Term *term, Op op, const Term *first) {
  return is_operation(term, op) && term->arguments[0] == first;
}

static double constant_value(const Term *term) {
  return term->kind == TERM_CONSTANT ? element_as_double(term->dtype, term->constant, 0) : NAN;
}

static bool is_elu(const Term *term) {
  if (term->op != OP_SELECT)
    return false;
  const Term *condition = term->arguments[0], *x = term->arguments[2];
  return applies(term->arguments[1], OP_EXPM1, x) && applies(condition, OP_LT, x) &&
         constant_value(condition->arguments[1]) == 0;
}

static bool widens_byte(const Term *term) {
  return is_operation(term, OP_CONVERT) && term->dtype == DT_F32 &&
         (term->arguments[0]->dtype == DT_I8 || term->arguments[0]->dtype == DT_U8);
}

// The float whose low bits stored() took for this byte, if the same expression has it. What the
// bits of a NaN are is not defined, so none is allowed for.
static Term *before_storing(const Term *byte) {
  if (!is_operation(byte, OP_CONVERT) || !is_operation(byte->arguments[0], OP_BITCAST))
    return NULL;
  Term *whole = byte->arguments[0]->arguments[0];
  if (byte->arguments[0]->dtype != DT_I32 || whole->dtype != DT_F32 || !is_operation(whole, OP_ADD))
    return NULL;
  const Term *high = whole->arguments[0], *low = high->arguments[0];
  const double zero = constant_value(whole->arguments[1]) - WHOLE_FLOATS;
  if (!is_operation(high, OP_MIN) || !is_operation(low, OP_MAX))
    return NULL;
  const double least = constant_value(low->arguments[1]), most = constant_value(high->arguments[1]);
  return least <= most && least + zero >= dtype_lowest(byte->dtype) &&
                 most + zero <= dtype_highest(byte->dtype)
             ? whole
             : NULL;
}

// A byte times a constant that leaves it eight bits. Fusing that with a sum changes no result.
static bool is_exact_product(const Term *term) {
  if (!is_operation(term, OP_MUL) || !widens_byte(term->arguments[0]))
    return false;
  int exponent = 0;
  const double digits =
      ldexp(frexp(constant_value(term->arguments[1]), &exponent), FLT_MANT_DIG - 8);
  return isfinite(digits) && digits == trunc(digits) && exponent >= FLT_MIN_EXP &&
         exponent <= FLT_MAX_EXP - 8;
}

// AVX-512 can saturate as it narrows, which saves the upper clamp of a ReLU.
static Term *before_saturating(const Draft *draft, const Term *term) {
  const Kernel *kernel = draft->kernel;
  if (term != kernel->value || term->dtype != DT_U8 || draft->planner->cpu->isa != ISA_AVX512 ||
      (kernel->kind != KERNEL_CONTRACT && kernel->kind != KERNEL_SLIDE) || kernel->lanes == 1 ||
      kernel->operands.items[OPERAND_Y].strides[kernel->rank - 1] != 1)
    return NULL;
  const Term *whole = before_storing(term);
  if (!whole || constant_value(whole->arguments[1]) != WHOLE_FLOATS)
    return NULL;
  const Term *high = whole->arguments[0];
  return constant_value(high->arguments[1]) == UINT8_MAX ? high->arguments[0] : NULL;
}

void replace_idiom(Draft *draft, Term *term) {
  static const float whole_floats = WHOLE_FLOATS;
  Term *unclamped = before_saturating(draft, term);
  if (unclamped)
    *term = (Term){TERM_SATURATED, DT_U8, term->id, .arguments = {unclamped}};
  if (term->dtype != DT_F32)
    return;
  if (is_elu(term))
    *term = (Term){TERM_ELU, DT_F32, term->id, .arguments = {term->arguments[2]}};
  Term *whole = widens_byte(term) ? before_storing(term->arguments[0]) : NULL;
  if (whole)
    *term =
        *draft_apply(draft, OP_SUB, DT_F32, whole, draft_constant(draft, DT_F32, &whole_floats));
  for (int i = 0; i < 2 && draft->planner->cpu->has_fma && is_operation(term, OP_ADD); i++) {
    const Term *product = term->arguments[i];
    if (is_exact_product(product))
      *term =
          (Term){TERM_MULTIPLY_ADD, DT_F32, term->id,
                 .arguments = {product->arguments[0], product->arguments[1], term->arguments[!i]}};
  }
}
