// The overview of a StableHLO module, all of whose functions count as one graph.
#include "formats/jax_export.h"
#include "inspect/overview.h"

typedef struct {
  Context *ctx;
  Strings ops;
  int64_t parameters;
} Tally;

static PortOverviews port_overviews(Context *ctx, HloPorts ports) {
  PortOverviews overviews = {0};
  for (const HloPort *port = ports.items; overviews.count < ports.count; port++) {
    PortOverview overview = {port->name, .type = port->type->name,
                             .has_shape = !port->type->is_unranked, .shape = port->type->shape};
    for (int axis = 0; axis < overview.shape.rank; axis++)
      overview.size_names[axis] = port->sizes[axis];
    PUSH(ctx, &overviews, overview);
  }
  return overviews;
}

static int64_t weights_in(const HloAttribute *value) {
  if (!value || value->kind != HLO_TENSOR || !hlo_holds_weights(value->type))
    return 0;
  const int64_t count = (int64_t)value->stored.size / dtype_size(value->type->dtype);
  return count > 1 ? count : 0;
}

static void tally_region(Tally *tally, const HloRegion *region) {
  for (int i = 0; i < region->ops.count; i++) {
    const HloOp *op = &region->ops.items[i];
    PUSH(tally->ctx, &tally->ops, hlo_op_label(op));
    tally->parameters += weights_in(hlo_attribute(op, "value"));
    for (int k = 0; k < op->regions.count; k++)
      tally_region(tally, &op->regions.items[k]);
  }
}

void overview_stablehlo(Context *ctx, const ModelFile *file, const Request *request,
                        Overview *overview) {
  (void)request;
  subject_push(ctx, file->path);
  const HloFile *hlo = hlo_file_read(ctx, file->bytes);
  overview->format = hlo->is_from_jax ? "StableHLO, from jax.export" : "StableHLO";
  overview->producer = hlo->module->producer;
  Tally tally = {.ctx = ctx};
  for (int i = 0; i < hlo->module->functions.count; i++)
    tally_region(&tally, hlo_body(hlo->module->functions.items[i]));
  GraphOverview graph = {.constant_parameters = tally.parameters};
  PUSH(ctx, &graph.signatures,
       (SignatureOverview){NULL, port_overviews(ctx, hlo->inputs),
                           port_overviews(ctx, hlo->outputs), .is_declared = true});
  overview_count_ops(ctx, tally.ops, &graph);
  PUSH(ctx, &overview->graphs, graph);
  subject_pop(ctx);
}
