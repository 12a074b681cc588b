#include "formats/tflite_stablehlo.h"

#include <ctype.h>
#include <string.h>

#include "base/words.h"

// Each op's options, in the schema's order. A letter says what a field is: a vector of int64 (V) or
// of bools (B), a number of 8, 4 or 1 bytes, a subgraph (G), a vector of them (S), or unread (-).
static const char *const FIELDS[LITE_UNKNOWN + 1] = {
    [LITE_STABLEHLO_BROADCAST_IN_DIM] = "Vbroadcast_dimensions",
    [LITE_STABLEHLO_CASE] = "S",
    [LITE_STABLEHLO_COMPARE] = "4comparison_direction 4compare_type",
    [LITE_STABLEHLO_CONCATENATE] = "8dimension",
    [LITE_STABLEHLO_CONVOLUTION] =
        ("Vwindow_strides Vpadding Vlhs_dilation Vrhs_dilation Bwindow_reversal "
         "8input_batch_dimension 8input_feature_dimension Vinput_spatial_dimensions "
         "8kernel_input_feature_dimension 8kernel_output_feature_dimension "
         "Vkernel_spatial_dimensions 8output_batch_dimension 8output_feature_dimension "
         "Voutput_spatial_dimensions 8feature_group_count 8batch_group_count"),
    [LITE_STABLEHLO_DOT_GENERAL] = ("Vlhs_batching_dimensions Vrhs_batching_dimensions "
                                    "Vlhs_contracting_dimensions Vrhs_contracting_dimensions"),
    [LITE_STABLEHLO_DYNAMIC_SLICE] = "Vslice_sizes",
    [LITE_STABLEHLO_GATHER] =
        "Voffset_dims Vcollapsed_slice_dims Vstart_index_map 8index_vector_dim Vslice_sizes",
    [LITE_STABLEHLO_IOTA] = "8iota_dimension",
    [LITE_STABLEHLO_PAD] = "Vedge_padding_low Vedge_padding_high Vinterior_padding",
    [LITE_STABLEHLO_REDUCE] = "Vdimensions G",
    [LITE_STABLEHLO_REDUCE_WINDOW] =
        "Vwindow_dimensions Vwindow_strides Vbase_dilations Vwindow_dilations Vpadding G",
    [LITE_STABLEHLO_RNG_BIT_GENERATOR] = "1rng_algorithm",
    [LITE_STABLEHLO_SCATTER] = ("- Vupdate_window_dims Vinserted_window_dims "
                                "Vscatter_dims_to_operand_dims 8index_vector_dim - G"),
    [LITE_STABLEHLO_SLICE] = "Vstart_indices Vlimit_indices Vstrides",
    [LITE_STABLEHLO_SORT] = "8dimension - G",
    [LITE_STABLEHLO_TRANSPOSE] = "Vpermutation",
    [LITE_STABLEHLO_WHILE] = "G G",
};

static Strings fields_of(Context *ctx, const LiteOp *op) {
  return FIELDS[op->code] ? split(ctx, FIELDS[op->code], " ") : (Strings){0};
}

Indices lite_hlo_regions(Context *ctx, const LiteOp *op) {
  const Strings fields = fields_of(ctx, op);
  Indices graphs = {0};
  for (int i = 0; i < fields.count; i++) {
    if (*fields.items[i] == 'G')
      PUSH(ctx, &graphs, (int)flat_int(op->options, i, 4, 0));
    const FlatVector several =
        *fields.items[i] == 'S' ? flat_vector(op->options, i, 4) : (FlatVector){0};
    for (int k = 0; k < several.count; k++)
      PUSH(ctx, &graphs, (int)flat_int_at(several, k));
  }
  return graphs;
}

static HloAttribute vector_attribute(Context *ctx, FlatVector vector) {
  int64_t *items = NEW_ARRAY(ctx, int64_t, vector.count);
  for (int i = 0; i < vector.count; i++)
    items[i] = flat_int_at(vector, i);
  const HloType type = {"int64", DT_I64, 64, .shape = SHAPE(vector.count)};
  return (HloAttribute){HLO_TENSOR, .type = duplicate(ctx, &type, sizeof type),
                        .tensor = {DT_I64, type.shape, items}};
}

HloOp lite_hlo_op(Context *ctx, const LiteOp *op) {
  const char *name = op->type + strlen("STABLEHLO_");
  char *type = string_from(ctx, name, strlen(name));
  for (char *c = type; *c; c++)
    *c = (char)tolower((unsigned char)*c);
  HloOp decoded = {type, .name = type};
  const Strings fields = fields_of(ctx, op);
  for (int i = 0; i < fields.count; i++) {
    const char kind = *fields.items[i];
    HloAttribute value = {.kind = HLO_INTEGER};
    if (kind == 'V' || kind == 'B')
      value = vector_attribute(ctx, flat_vector(op->options, i, kind == 'V' ? 8 : 1));
    else if (isdigit((unsigned char)kind))
      value.integer = flat_int(op->options, i, kind - '0', 0);
    else
      continue;
    if (op->code == LITE_STABLEHLO_RNG_BIT_GENERATOR && value.integer)
      value.integer = 3 - value.integer; // the two formats list Philox and ThreeFry the other way
    PUSH(ctx, &decoded.own, (HloField){fields.items[i] + 1, duplicate(ctx, &value, sizeof value)});
  }
  return decoded;
}
