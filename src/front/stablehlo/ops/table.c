// The families of ops, gathered into one table.
#include "base/words.h"
#include "stablehlo/import.h"
#include "stablehlo/ops/site.h"

extern HloFamily hlo_arithmetic, hlo_control, hlo_folds, hlo_layers, hlo_matrices, hlo_movement,
    hlo_random;

static const HloRow *const ALL[] = {hlo_arithmetic, hlo_control,  hlo_folds, hlo_layers,
                                    hlo_matrices,   hlo_movement, hlo_random};

Map hlo_rows(Context *ctx) {
  Map rows = {0};
  for (int i = 0; i < COUNT_OF(ALL); i++)
    for (const HloRow *row = ALL[i]; row->name; row++)
      map_put(ctx, &rows, row->name, row);
  return rows;
}

static const HloRow *row_of_target(const HloImporter *im, const char *target) {
  return map_get(&im->rows, format(im->ctx, "@%.100s", target));
}

const HloRow *hlo_row(const HloImporter *im, const HloOp *op) {
  if (hlo_custom_op(im, op))
    return &hlo_custom;
  return string_equal(op->type, "custom_call") ? row_of_target(im, hlo_op_label(op))
                                               : map_get(&im->rows, op->type);
}

// Those of CHLO have a meaning that does not depend on who wrote them.
const HloRow *hlo_composite_row(const HloImporter *im, const HloOp *op) {
  const char *name = hlo_text(hlo_attribute(op, "name"));
  return name && starts_with(name, "chlo.") ? row_of_target(im, name) : NULL;
}

Strings stablehlo_supported_ops(Context *ctx) {
  Strings names = {0};
  for (int i = 0; i < COUNT_OF(ALL); i++)
    for (const HloRow *row = ALL[i]; row->name; row++)
      PUSH(ctx, &names, row->name + (row->name[0] == '@'));
  return sorted_set(ctx, names);
}
