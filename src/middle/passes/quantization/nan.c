// A NaN is stored as the zero point. Few formulas of quantised tensors can make one, so few pay
// for the test.
#include "passes/quantization/quantization.h"

enum { MAX_NODES_SEEN = 64 };

static bool are_finite(const Node *constant) {
  for (int64_t i = 0, count = node_count(constant); i < count; i++)
    if (!isfinite(element_as_double(constant->dtype, constant->as.data, i)))
      return false;
  return true;
}

static bool keeps_numbers(Op op) {
  return op_is_view(op) || op == OP_REPACK || op == OP_CONCAT || op == OP_PAD || op == OP_ADD ||
         op == OP_SUB || op == OP_MUL || op == OP_MIN || op == OP_MAX || op == OP_ABS ||
         op == OP_DOT || op == OP_CONV || op == OP_SIGMOID || op == OP_TANH || op == OP_SELECT ||
         op == OP_CONVERT || op == OP_DEQUANTIZE;
}

// Scales are taken to be too small for anything to overflow.
static bool is_number(const Node *y, int *allowance) {
  if (!dtype_is_float(y->dtype))
    return true;
  if (y->op == OP_CONST)
    return are_finite(y);
  if (--*allowance < 0 || !keeps_numbers(y->op))
    return false;
  for (int i = 0; i < y->operand_count; i++)
    if (!is_number(y->operands[i], allowance))
      return false;
  return true;
}

bool may_be_nan(const Node *y) { return !is_number(y, &(int){MAX_NODES_SEEN}); }

Node *zero_for_nan(Builder *b, Node *y) { return may_be_nan(y) ? masked(b, equal(b, y, y), y) : y; }
