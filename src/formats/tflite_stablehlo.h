// The StableHLO ops of a .tflite, in the terms of StableHLO's own format.
#ifndef INGOT_FORMATS_TFLITE_STABLEHLO_H
#define INGOT_FORMATS_TFLITE_STABLEHLO_H

#include "formats/stablehlo.h"
#include "formats/tflite.h"

HloOp lite_hlo_op(Context *ctx, const LiteOp *op); // its type and attributes
// The subgraphs that stand for its regions, not yet checked. Other ops have none.
Indices lite_hlo_regions(Context *ctx, const LiteOp *op);

#endif
