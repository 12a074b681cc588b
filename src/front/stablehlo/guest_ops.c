// StableHLO inside a model of another format.
#include "stablehlo/import.h"
#include "stablehlo/ops/site.h"

static void *open_guest(Context *ctx) { return hlo_importer_new(ctx); }

static const char *refusal(void *guest, const char *op) {
  const HloImporter *im = guest;
  return map_get(&im->rows, op) ? NULL : "not supported";
}

static HloImporter importer_for(const HloImporter *guest, Builder *b) {
  return (HloImporter){b->ctx, b, .rows = guest->rows,
                       .host = b->origins ? b->origins->items[0] : NULL, .is_nested = true};
}

static GuestValues lower(void *guest, Builder *b, Bytes bytecode, GuestValues inputs) {
  HloImporter *listed = guest, im = importer_for(guest, b);
  im.module = listed->module ? listed->module : hlo_read(b->ctx, bytecode);
  im.is_nested = !listed->module;
  Values arguments = {0};
  for (int i = 0; i < inputs.count; i++)
    PUSH(b->ctx, &arguments, inputs.items[i].value);
  const Values results = hlo_call(&im, im.module->main, arguments);
  listed->results = im.results;
  GuestValues outputs = {0};
  for (int i = 0; i < results.count; i++)
    PUSH(b->ctx, &outputs, (GuestValue){results.items[i], NULL});
  return outputs;
}

static Indices list(void *guest, Bytes bytecode, SourceGraph *graph, Indices inputs) {
  HloImporter *im = guest;
  if (!im->module)
    im->module = hlo_read(im->ctx, bytecode);
  return hlo_list_within(im, graph, inputs);
}

static Values lower_decoded(void *guest, Builder *b, const DecodedOp *op, Values inputs) {
  HloImporter im = importer_for(guest, b);
  return hlo_lower_decoded(&im, op, inputs);
}

const GuestOps stablehlo_guest_ops = {open_guest, refusal, lower, lower_decoded, list};
