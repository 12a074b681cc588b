// Finds the ops that lie between a request's feeds and its fetches.
#include "base/suggest.h"
#include "stablehlo/importer.h"

static int port_named(HloPorts ports, const char *name) {
  for (int i = 0; i < ports.count; i++)
    if (string_equal(ports.items[i].name, name))
      return i;
  return -1;
}

// An input and an output may have one name.
int hlo_tensor_named(Context *ctx, const HloCut *cut, const HloFile *file, const char *name,
                     bool is_fetch) {
  const int output = port_named(file->outputs, name);
  if (output >= 0 && (is_fetch || port_named(file->inputs, name) < 0))
    return cut->graph->outputs.items[output];
  Strings names = {0};
  for (int i = 0; i < cut->graph->tensors.count; i++)
    if (string_equal(cut->graph->tensors.items[i].name, name))
      return i;
  for (int i = 0; i < cut->graph->tensors.count; i++)
    PUSH(ctx, &names, cut->graph->tensors.items[i].name);
  fail(ctx, "there is no tensor '%s'%s", name, suggest(ctx, name, names.items, names.count));
}

// An op without results is an assertion about the inputs, which holds no longer if others are fed.
static void mark_live(HloCut *cut, const bool *is_fed, bool keeps_assertions) {
  for (int i = cut->graph->ops.count - 1; i >= 0; i--) {
    const SourceOp *op = &cut->graph->ops.items[i];
    cut->is_live[i] = keeps_assertions && !op->outputs.count;
    for (int k = 0; k < op->outputs.count; k++)
      cut->is_live[i] |= cut->is_needed[op->outputs.items[k]] && !is_fed[op->outputs.items[k]];
    for (int k = 0; cut->is_live[i] && k < op->inputs.count; k++)
      cut->is_needed[op->inputs.items[k]] = true;
  }
}

HloCut *hlo_cut(HloImporter *im, const HloFile *file, const Request *request) {
  Context *ctx = im->ctx;
  bool feeds_within = false;
  for (int i = 0; i < request->feeds.count; i++)
    feeds_within |= port_named(file->inputs, request->feeds.items[i].name) < 0;
  if (!feeds_within && !request->fetches.count)
    return NULL;
  HloImporter lister = *im;
  const SourceGraph *graph = hlo_list(&lister, file, (Values){0});
  const int count = graph->tensors.count;
  HloCut cut = {graph, NEW_ARRAY(ctx, bool, graph->ops.count), NEW_ARRAY(ctx, bool, count),
                NEW_ARRAY(ctx, Value, count)};
  bool *is_fed = NEW_ARRAY(ctx, bool, count);
  for (int i = 0; i < request->feeds.count; i++)
    is_fed[hlo_tensor_named(ctx, &cut, file, request->feeds.items[i].name, false)] = true;
  for (int i = 0; i < request->fetches.count; i++)
    cut.is_needed[hlo_tensor_named(ctx, &cut, file, request->fetches.items[i].name, true)] = true;
  for (int i = 0; !request->fetches.count && i < graph->outputs.count; i++)
    cut.is_needed[graph->outputs.items[i]] = true;
  mark_live(&cut, is_fed, !feeds_within);
  return duplicate(ctx, &cut, sizeof cut);
}
