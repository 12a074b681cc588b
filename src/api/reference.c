// A module that interprets its programs with the reference evaluator.
#include "api/module.h"
#include "api/quantize.h"

typedef struct {
  const Module *module;
  void **variables;
} Reference;

static void reset(void *engine) {
  const Reference *reference = engine;
  const Module *module = reference->module;
  for (int i = 0; i < module->variables.count; i++)
    if (!module->variables.items[i].from_caller)
      variable_initialize(&module->variables.items[i], reference->variables[i]);
}

static const char *run(void *engine, int index, void *const *buffers) {
  const Reference *reference = engine;
  const Entry *entry = &reference->module->entries.items[index];
  const Program *program = entry->program;
  int ports = program->inputs.count + program->outputs.count;
  for (int i = 0; i < program->variables.count; i++)
    ports += program->variables.items[i].from_caller;
  const int code = entry_evaluate(entry, buffers, reference->variables, buffers[ports]);
  return code ? entry->program->errors.items[code - 1] : NULL;
}

Instance *instance_of_reference(Context *ctx, const ingot_job *job) {
  if (job->place.devices.count)
    fail_as(ctx, FAILURE_USAGE,
            "--reference interprets the model on the CPU, so it takes no --devices");
  Module *module = job_lower(ctx, job);
  job_quantize(job, module, MEASURE_NOTHING);
  job_prepare_to_evaluate(job, module);
  return instance_of_module(ctx, module);
}

Instance *instance_of_module(Context *ctx, const Module *module) {
  static const EngineMethods methods = {run, reset};
  Instance *instance = instance_new(ctx, module);
  ingot_facts facts = {.cpu = "reference", .threads = 1};
  for (int i = 0; i < module->variables.count; i++) {
    const Port *port = &module->variables.items[i].port;
    if (!module->variables.items[i].from_caller) {
      instance->variables[i] = blob_allocate(ctx, tensor_bytes(port->dtype, &port->shape));
      facts.state_bytes += tensor_bytes(port->dtype, &port->shape);
    }
  }
  for (int i = 0; i < instance->entries.count; i++)
    instance->entries.items[i].facts = facts;
  instance->methods = &methods;
  instance->engine = duplicate(ctx, &(Reference){module, instance->variables}, sizeof(Reference));
  return instance;
}
