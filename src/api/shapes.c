// The shapes of a module's inputs and outputs in one run.
#include <stdarg.h>
#include <stdio.h>

#include "api/module.h"
#include "base/integer.h"

static int index_of(Dims sizes, Dim size) {
  int index = 0;
  while (!dim_equal(sizes.items[index], size))
    index++;
  return index;
}

void describe_sizes(ingot_module *module, const Program *program) {
  Context *ctx = module->instance->ctx;
  const Dims given = program_sizes(program), reported = program_output_sizes(program);
  module->sizes = NEW_ARRAY(ctx, int64_t, given.count + reported.count);
  for (int i = 0; i < given.count; i++) {
    const Extent *size = given.items[i].extent;
    PUSH(ctx, &module->ranges,
         (SizeRange){format(ctx, "%s", size->name), size->low, size->high, true});
    module->sizes[i] = size->high;
    size_set(ctx, &module->values, dim_copy(ctx, given.items[i]).extent, size->high);
  }
  int next_reported = given.count;
  for (ingot_role role = INGOT_INPUT; role <= INGOT_OUTPUT; role++) {
    module->live[role] = NEW_ARRAY(ctx, LivePort, module->ports[role].count);
    for (int i = 0; i < module->ports[role].count; i++) {
      const Port *port =
          role == INGOT_INPUT ? &program->inputs.items[i] : &program->outputs.items[i];
      LivePort *live = &module->live[role][i];
      live->element_bytes = (size_t)dtype_size(port->dtype);
      for (int axis = 0; axis < port->shape.rank; axis++) {
        const Dim dim = shape_dim(&port->shape, axis);
        live->size_of[axis] = !dim.extent           ? -1
                              : role == INGOT_INPUT ? index_of(given, dim)
                                                    : next_reported++;
        live->foreseen[axis] =
            dim.extent && dim.extent->is_computed ? dim_fixed(dim.bound) : dim_copy(ctx, dim);
      }
    }
  }
}

PRINTF_LIKE(2, 3) static const char *complain(ingot_module *module, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(module->complaint, sizeof module->complaint, format, arguments);
  va_end(arguments);
  return module->complaint;
}

static const char *misfit(ingot_module *module, int input, int axis, int64_t dim) {
  const ingot_port *port = &module->ports[INGOT_INPUT].items[input];
  const int size = module->live[INGOT_INPUT][input].size_of[axis];
  const SizeRange *range = size < 0 ? NULL : &module->ranges.items[size];
  if (range ? dim >= range->low && dim <= range->high : dim == port->dims[axis])
    return NULL;
  if (!range)
    return complain(module, "input '%s': expected dimension %d to be %lld, found %lld", port->name,
                    axis, (long long)port->dims[axis], (long long)dim);
  return complain(
      module, "input '%s': expected dimension %d to be '%s', from %lld to %lld, found %lld",
      port->name, axis, range->name, (long long)range->low, (long long)range->high, (long long)dim);
}

typedef struct {
  ingot_module *module;
  int input, rank;
  const int64_t *dims;
} ShapeChange;

static void take_shape(Context *ctx, void *argument) {
  const ShapeChange *change = argument;
  ingot_module *module = change->module;
  const ingot_port *port = ingot_module_port(module, INGOT_INPUT, change->input);
  if (!port || (port->rank && !change->dims))
    fail_as(ctx, FAILURE_USAGE, "a shape needs the index of an input, and its dimensions");
  if (change->rank != port->rank)
    module->message = complain(module, "input '%s': expected %d dimensions, found %d", port->name,
                               port->rank, change->rank);
  for (int axis = 0; axis < port->rank && !module->message; axis++)
    module->message = misfit(module, change->input, axis, change->dims[axis]);
  if (module->message)
    return;
  LivePort *live = &module->live[INGOT_INPUT][change->input];
  live->is_given = true;
  for (int axis = 0; axis < port->rank; axis++) {
    live->dims[axis] = change->dims[axis];
    if (live->size_of[axis] >= 0)
      module->sizes[live->size_of[axis]] = change->dims[axis];
  }
}

ingot_status ingot_module_set_shape(ingot_module *module, int input, int rank,
                                    const int64_t *dims) {
  if (!module)
    return INGOT_BAD_USAGE;
  return module_perform(module, take_shape, &(ShapeChange){module, input, rank, dims});
}

const char *sizes_disagreement(ingot_module *module) {
  for (int i = 0; module->ranges.count && i < module->ports[INGOT_INPUT].count; i++) {
    const ingot_port *port = &module->ports[INGOT_INPUT].items[i];
    const LivePort *live = &module->live[INGOT_INPUT][i];
    for (int axis = 0; live->is_given && axis < port->rank; axis++) {
      const int size = live->size_of[axis];
      if (size >= 0 && live->dims[axis] != module->sizes[size])
        return complain(module, "the size '%s' is %lld in dimension %d of '%s', but %lld elsewhere",
                        module->ranges.items[size].name, (long long)live->dims[axis], axis,
                        port->name, (long long)module->sizes[size]);
    }
  }
  return NULL;
}

static const ingot_port *at_live_dims(const ingot_port *port, LivePort *live) {
  live->port = *port;
  live->port.dims = live->dims;
  live->port.bytes = live->element_bytes;
  for (int axis = 0; axis < port->rank; axis++)
    live->port.bytes *= (size_t)live->dims[axis];
  return &live->port;
}

const ingot_port *ingot_module_live_port(ingot_module *module, ingot_role role, int index) {
  const ingot_port *port = ingot_module_port(module, role, index);
  if (!port || role == INGOT_VARIABLE)
    return port;
  LivePort *live = &module->live[role][index];
  for (int axis = 0; axis < port->rank && !live->is_given; axis++)
    live->dims[axis] =
        live->size_of[axis] < 0 ? port->dims[axis] : module->sizes[live->size_of[axis]];
  return at_live_dims(port, live);
}

const ingot_port *ingot_module_output_room(ingot_module *module, int index) {
  const ingot_port *port = ingot_module_port(module, INGOT_OUTPUT, index);
  if (!port)
    return NULL;
  for (int i = 0; i < module->values.count; i++)
    module->values.items[i].value = module->sizes[i];
  LivePort *live = &module->live[INGOT_OUTPUT][index];
  // Sizes that the model cannot take together may give anything. The run then writes nothing.
  for (int axis = 0; axis < port->rank; axis++)
    live->dims[axis] =
        max64(0, min64(dim_value(live->foreseen[axis], &module->values), port->dims[axis]));
  return at_live_dims(port, live);
}

const char *ingot_module_size_name(const ingot_module *module, int input, int axis) {
  const ingot_port *port = ingot_module_port(module, INGOT_INPUT, input);
  if (!port || axis < 0 || axis >= port->rank)
    return NULL;
  const int size = module->live[INGOT_INPUT][input].size_of[axis];
  return size < 0 ? NULL : module->ranges.items[size].name;
}
