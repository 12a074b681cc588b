#include "place/place.h"

#include "place/assign.h"
#include "place/partition.h"
#include "place/pins.h"

const char *placement_device_name(const Placement *placement, int device) {
  return device == NO_DEVICE ? "none" : placement->devices.items[device].name;
}

bool placement_is_estimate(const Placement *placement, int device) {
  return placement->devices.items[device].spec->estimate &&
         !placement->devices.items[device].is_timed;
}

static PlacedOp estimate(Context *ctx, const Placement *placement, const SourceGraph *graph,
                         const SourceOp *op) {
  const Devices *devices = &placement->devices;
  PlacedOp placed = {.work = op_work(ctx, placement->model, graph, op),
                     .is_constant = op_is_constant(graph, op) && !op->is_flex,
                     .costs = NEW_ARRAY(ctx, double, devices->count),
                     .device = NO_DEVICE};
  for (int i = 0; i < devices->count && !placed.is_constant; i++)
    placed.costs[i] = op_cost(ctx, &devices->items[i], op, &placed.work, false);
  return placed;
}

Placement *placement_estimate(Context *ctx, const SourceModel *model, const PlaceOptions *options) {
  Placement *placement = NEW(ctx, Placement);
  *placement = (Placement){.model = model,
                           .devices = devices_select(ctx, options->devices, options->hardware),
                           .first_supported = options->first_supported,
                           .graphs = NEW_ARRAY(ctx, PlacedGraph, model->graphs.count)};
  for (int g = 0; g < model->graphs.count; g++) {
    const SourceGraph *graph = &model->graphs.items[g];
    placement->graphs[g] = (PlacedGraph){graph, .ops = NEW_ARRAY(ctx, PlacedOp, graph->ops.count)};
    for (int i = 0; i < graph->ops.count; i++)
      placement->graphs[g].ops[i] = estimate(ctx, placement, graph, &graph->ops.items[i]);
  }
  return placement;
}

static bool runs_anywhere(const Devices *devices, const PlacedOp *op) {
  for (int i = 0; i < devices->count; i++)
    if (op->costs[i] >= 0)
      return true;
  return false;
}

// The op's costs as the search sees them. One that no device takes counts as free on the host,
// since that is where its tensors have to be.
static const double *choices(Context *ctx, const Devices *devices, const PlacedOp *op) {
  const bool is_homeless = !runs_anywhere(devices, op);
  if (op->device == NO_DEVICE && !is_homeless)
    return op->costs;
  double *costs = NEW_ARRAY(ctx, double, devices->count);
  for (int i = 0; i < devices->count; i++)
    costs[i] = i == op->device ? op->costs[i] : is_homeless && i == devices->host ? 0 : UNSUPPORTED;
  return costs;
}

static void add_flows(Context *ctx, Assignment *problem, const Devices *devices,
                      const PlacedGraph *graph) {
  const SourceGraph *source = graph->source;
  const int *producers = find_producers(ctx, source);
  Indices *consumers = NEW_ARRAY(ctx, Indices, source->tensors.count);
  bool *is_input = NEW_ARRAY(ctx, bool, source->tensors.count);
  for (int op = 0; op < source->ops.count; op++) {
    const Indices *inputs = &source->ops.items[op].inputs;
    for (int i = 0; i < inputs->count && !graph->ops[op].is_constant; i++)
      if (inputs->items[i] >= 0)
        PUSH(ctx, &consumers[inputs->items[i]], op);
  }
  for (int i = 0; i < source->inputs.count; i++)
    is_input[source->inputs.items[i]] = true;
  for (int i = 0; i < source->outputs.count; i++)
    PUSH(ctx, &consumers[source->outputs.items[i]], OUTSIDE);

  // Weights and state, which no op makes and no caller passes, stay where they are used.
  for (int i = 0; i < source->tensors.count; i++) {
    const SourceTensor *tensor = &source->tensors.items[i];
    if (tensor->is_constant || consumers[i].count == 0 || (producers[i] < 0 && !is_input[i]))
      continue;
    double *links = NEW_ARRAY(ctx, double, devices->count);
    for (int device = 0; device < devices->count; device++)
      links[device] = link_cost(&devices->items[device], tensor);
    PUSH(ctx, &problem->flows,
         (Flow){producers[i] < 0 ? OUTSIDE : producers[i], consumers[i], links});
  }
}

static Assignment problem_of(Context *ctx, const Devices *devices, const PlacedGraph *graph) {
  const int count = graph->source->ops.count;
  Assignment problem = {count, devices->count, devices->host,
                        .costs = NEW_ARRAY(ctx, const double *, count)};
  for (int op = 0; op < count; op++)
    problem.costs[op] = choices(ctx, devices, &graph->ops[op]);
  add_flows(ctx, &problem, devices, graph);
  return problem;
}

// Each goes with its first reader.
static void place_constants(Context *ctx, PlacedGraph *graph) {
  const SourceGraph *source = graph->source;
  const int *producers = find_producers(ctx, source);
  for (int op = source->ops.count - 1; op >= 0; op--) {
    const Indices *inputs = &source->ops.items[op].inputs;
    for (int i = 0; i < inputs->count && graph->ops[op].device != NO_DEVICE; i++) {
      const int producer = inputs->items[i] < 0 ? -1 : producers[inputs->items[i]];
      if (producer >= 0 && graph->ops[producer].is_constant)
        graph->ops[producer].device = graph->ops[op].device;
    }
  }
}

// Pins the ops of partitions that are too small to the host. False if there are none.
static bool dissolve_small(const Placement *placement, PlacedGraph *graph, int64_t fewest_ops) {
  bool any = false;
  for (int p = 0; p < graph->partitions.count; p++) {
    const Partition *partition = &graph->partitions.items[p];
    if (partition->device == NO_DEVICE || partition->device == placement->devices.host ||
        partition->ops.count >= fewest_ops)
      continue;
    for (int i = 0; i < partition->ops.count; i++)
      graph->ops[partition->ops.items[i]].device = placement->devices.host;
    any = true;
  }
  return any;
}

static void decide_graph(Context *ctx, Placement *placement, PlacedGraph *graph,
                         int64_t fewest_ops) {
  const Assignment problem = problem_of(ctx, &placement->devices, graph);
  int *devices = NEW_ARRAY(ctx, int, problem.op_count);
  if (placement->first_supported)
    assign_first(&problem, 0, devices);
  else
    assign_cheapest(ctx, &problem, devices);

  for (int op = 0; op < problem.op_count; op++)
    if (runs_anywhere(&placement->devices, &graph->ops[op]))
      graph->ops[op].device = devices[op];
  place_constants(ctx, graph);
  find_partitions(ctx, graph, problem.device_count);
  if (dissolve_small(placement, graph, fewest_ops)) {
    graph->partitions.count = 0;
    decide_graph(ctx, placement, graph, 0);
    return;
  }
  placement->compute += compute_cost(&problem, devices);
  placement->transfer += transfer_cost(&problem, devices);
}

static double cost_on_host(Context *ctx, const Devices *devices, const PlacedGraph *graph) {
  const Assignment problem = problem_of(ctx, devices, graph);
  int *chosen = NEW_ARRAY(ctx, int, problem.op_count);
  assign_first(&problem, devices->host, chosen);
  return compute_cost(&problem, chosen) + transfer_cost(&problem, chosen);
}

void placement_decide(Context *ctx, Placement *placement, const PlaceOptions *options) {
  for (int g = 0; g < placement->model->graphs.count; g++)
    placement->host_cost += cost_on_host(ctx, &placement->devices, &placement->graphs[g]);
  apply_pins(ctx, placement, options);
  for (int g = 0; g < placement->model->graphs.count; g++)
    decide_graph(ctx, placement, &placement->graphs[g], options->fewest_ops);
}
