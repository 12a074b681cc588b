// What modules have in common, whichever engine runs them: ports, variables and errors.
#include "api/module.h"

#include <string.h>

#include "base/system.h"

static const char *copy_string(Context *ctx, const char *string) {
  return string ? format(ctx, "%s", string) : NULL;
}

static void add_port(ingot_module *module, ingot_role role, const Port *port) {
  Context *ctx = module->instance->ctx;
  ingot_port added = {
      .name = copy_string(ctx, port->name),
      .alias = copy_string(ctx, port->alias),
      .type = public_type(port->dtype),
      .rank = port->shape.rank,
      .dims = duplicate(ctx, port->shape.dims, sizeof port->shape.dims),
      .bytes = tensor_bytes(port->dtype, &port->shape),
      .scale = port->quantization.scale,
      .zero_point = port->quantization.zero_point,
  };
  PUSH(ctx, &module->ports[role], added);
}

void variable_initialize(const Variable *variable, void *storage) {
  size_t bytes = tensor_bytes(variable->port.dtype, &variable->port.shape);
  if (variable->initial)
    memcpy(storage, variable->initial, bytes);
  else if (!variable->is_seed || !system_random(storage, bytes))
    memset(storage, 0, bytes);
}

static ingot_module describe_entry(Instance *instance, const Entry *entry) {
  Context *ctx = instance->ctx;
  const Program *program = entry->program;
  ingot_module module = {instance, instance->entries.count, .key = copy_string(ctx, entry->key)};
  int count = program->inputs.count + program->outputs.count;
  module.buffers = NEW_ARRAY(ctx, void *, count + program->variables.count + 1);
  for (int i = 0; i < program->inputs.count; i++)
    add_port(&module, INGOT_INPUT, &program->inputs.items[i]);
  for (int i = 0; i < program->outputs.count; i++)
    add_port(&module, INGOT_OUTPUT, &program->outputs.items[i]);
  for (int i = 0; i < program->variables.count; i++) {
    if (program->variables.items[i].from_caller) {
      add_port(&module, INGOT_VARIABLE, &program->variables.items[i].port);
      module.buffers[count++] = instance->variables[entry->variables[i]];
    }
  }
  describe_sizes(&module, program);
  module.buffers[count] = module.sizes;
  return module;
}

Instance *instance_new(Context *ctx, const Module *module) {
  Instance *instance = NEW(ctx, Instance);
  instance->ctx = ctx;
  instance->variables = NEW_ARRAY(ctx, void *, module->variables.count);
  for (int i = 0; i < module->variables.count; i++) {
    const Variable *variable = &module->variables.items[i];
    if (variable->from_caller) {
      instance->variables[i] =
          blob_allocate(ctx, tensor_bytes(variable->port.dtype, &variable->port.shape));
      variable_initialize(variable, instance->variables[i]);
    }
  }
  for (int i = 0; i < module->entries.count; i++)
    PUSH(ctx, &instance->entries, describe_entry(instance, &module->entries.items[i]));
  return instance;
}

static void load(Action *action, void *result) {
  if (!result)
    fail_as(action->ctx, FAILURE_USAGE, "ingot_load() needs a place to store the module");
  job_refuse_batch_sizes(action->ctx, action->job);
  Instance *instance = action->job->reference
                           ? instance_of_reference(action->ctx, action->job)
                           : instance_of_generated_code(action->ctx, action->job);
  instance->methods->reset(instance->engine);
  action->keeps_context = true;
  *(ingot_module **)result = &instance->entries.items[0];
}

ingot_status ingot_load(ingot_job *job, ingot_module **module) {
  if (module)
    *module = NULL;
  return job_perform(job, load, (void *)module);
}

void ingot_module_free(ingot_module *module) {
  if (module)
    context_destroy(module->instance->ctx);
}

int ingot_module_entry_count(const ingot_module *module) {
  return module ? module->instance->entries.count : 0;
}

ingot_module *ingot_module_entry(ingot_module *module, int index) {
  const bool exists = index >= 0 && index < ingot_module_entry_count(module);
  return exists ? &module->instance->entries.items[index] : NULL;
}

const char *ingot_module_key(const ingot_module *entry) { return entry ? entry->key : NULL; }

const ingot_facts *ingot_module_facts(const ingot_module *module) {
  return module ? &module->facts : NULL;
}

int ingot_module_port_count(const ingot_module *module, ingot_role role) {
  return module && (unsigned)role <= INGOT_VARIABLE ? module->ports[role].count : 0;
}

const ingot_port *ingot_module_port(const ingot_module *module, ingot_role role, int index) {
  bool exists = index >= 0 && index < ingot_module_port_count(module, role);
  return exists ? &module->ports[role].items[index] : NULL;
}

void *ingot_module_variable(ingot_module *module, int index) {
  if (!ingot_module_port(module, INGOT_VARIABLE, index))
    return NULL;
  int first = module->ports[INGOT_INPUT].count + module->ports[INGOT_OUTPUT].count;
  return module->buffers[first + index];
}

static bool take_buffers(ingot_module *module, ingot_role role, void *const *given, void **taken) {
  for (int i = 0; i < module->ports[role].count; i++) {
    taken[i] = given ? given[i] : NULL;
    if (!taken[i] && (role == INGOT_INPUT ? ingot_module_live_port(module, role, i)
                                          : ingot_module_output_room(module, i))
                         ->bytes)
      return false;
  }
  return true;
}

ingot_status module_perform(ingot_module *module, void (*work)(Context *, void *), void *argument) {
  Context *ctx = module->instance->ctx;
  module->message = NULL;
  if (attempt(ctx, work, argument))
    return module->message ? INGOT_BAD_INPUT : INGOT_OK;
  module->message = failure_message(ctx);
  return status_of(failure_kind(ctx));
}

static void run_engine(Context *ctx, void *argument) {
  (void)ctx;
  ingot_module *module = argument;
  const Instance *instance = module->instance;
  module->message = sizes_disagreement(module);
  if (!module->message)
    module->message = instance->methods->run(instance->engine, module->index, module->buffers);
}

ingot_status ingot_module_run(ingot_module *module, const void *const *inputs,
                              void *const *outputs) {
  if (!module)
    return INGOT_BAD_USAGE;
  void **output_buffers = module->buffers + module->ports[INGOT_INPUT].count;
  if (!take_buffers(module, INGOT_INPUT, (void *const *)inputs, module->buffers) ||
      !take_buffers(module, INGOT_OUTPUT, outputs, output_buffers)) {
    module->message = "the buffer of an input or output is null";
    return INGOT_BAD_USAGE;
  }
  return module_perform(module, run_engine, module);
}

typedef struct {
  Instance *instance;
  const char *path;
} WeightChange;

static void change_weights(Context *ctx, void *argument) {
  const WeightChange *change = argument;
  Executable *executable = change->instance->executable;
  if (!executable || !change->path)
    fail_as(ctx, FAILURE_USAGE, "changing weights needs generated code and a file's path");
  executable_use_weights(ctx, executable, change->path);
  const StoredQuantization *stored = executable->quantization;
  for (int i = 0; i < change->instance->entries.count; i++)
    for (int role = INGOT_INPUT; role <= INGOT_VARIABLE; role++)
      for (int k = 0; k < change->instance->entries.items[i].ports[role].count; k++) {
        ingot_port *port = &change->instance->entries.items[i].ports[role].items[k];
        if (port->scale != 0) {
          port->scale = stored->scale;
          port->zero_point = stored++->zero_point;
        }
      }
}

ingot_status ingot_module_use_weights(ingot_module *module, const char *path) {
  if (!module)
    return INGOT_BAD_USAGE;
  return module_perform(module, change_weights, &(WeightChange){module->instance, path});
}

const char *ingot_module_message(const ingot_module *module) {
  if (!module)
    return "there is no module";
  return module->message ? module->message : "";
}

void ingot_module_reset(ingot_module *module) {
  if (module)
    module->instance->methods->reset(module->instance->engine);
}
