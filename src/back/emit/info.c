// Prints each entry as data: an ingot_info_v1, and the functions that give it a uniform interface.
#include "emit/entry.h"
#include "emit/functions.h"
#include "emit/names.h"

// What the uniform functions take as their state. It starts with any handles: of weights, then of
// devices.
static bool has_handles(const Unit *unit) { return unit->has_weights_file || unit->devices; }

static const char *state_type(const Unit *unit) {
  return has_handles(unit) ? "struct instance" : format(unit->ctx, "%s_state", unit->name);
}

static RunValues uniform_values(const Unit *unit) {
  const char *state = format(unit->ctx, "(%s *)state", state_type(unit));
  return (RunValues){.weights = format(unit->ctx, "&(%s)->weights", state),
                     .parallel = "parallel",
                     .arena = "arena",
                     .device = format(unit->ctx, "&(%s)->device", state),
                     .state = has_handles(unit) ? format(unit->ctx, "&(%s)->state", state) : state};
}

static void print_uniform_reset(Code *code, const Unit *unit) {
  if (has_handles(unit)) {
    line(code, "%s {", state_type(unit));
    if (unit->has_weights_file)
      line(code, "  %s_weights weights;", unit->name);
    if (unit->devices)
      line(code, "  %s_device device;", unit->name);
    if (unit->members.count)
      line(code, "  %s_state state;", unit->name);
    line(code, "};\n");
  }
  open_block(code, "static void reset_uniformly(void *state)");
  line(code, "%s;", unit->members.count ? reset_call(unit, uniform_values(unit)) : "(void)state");
  close_block(code);
  blank_line(code);
}

static void print_uniform_run(Code *code, const Unit *unit, const EntryPoint *entry,
                              Arguments ports) {
  RunValues values = uniform_values(unit);
  for (int i = 0; i < ports.count; i++)
    PUSH(unit->ctx, &values.buffers,
         format(unit->ctx, "(%s)buffers[%d]", argument_type(unit, ports.items[i]), i));
  values.sizes = format(unit->ctx, "(%s_sizes *)buffers[%d]", entry->name, ports.count);
  line(code, "static int %srun_uniformly(void *arena, void *state, void *const *buffers,",
       entry->prefix);
  open_block(code, "                         const ingot_parallel_for *parallel)");
  line(code, "(void)state, (void)buffers, (void)parallel;");
  line(code, "return %s;", run_call(unit, (RunFunction){entry, false, unit->threads > 1}, values));
  close_block(code);
  blank_line(code);
}

// A scale that comes with the weights is -1 here.
static const char *quantization_fields(const Unit *unit, Quantization quantization) {
  if (quantization.scale != 0 && unit->has_weights_file)
    return "-1, 0";
  return format(unit->ctx, "%s, %lld",
                quantization.scale == 0 ? "0" : real_literal(unit->ctx, quantization.scale, 17),
                (long long)quantization.zero_point);
}

static void print_port_table(Code *code, const Unit *unit, const char *prefix, Arguments ports) {
  Context *ctx = code->ctx;
  Text dims = text_new(ctx);
  for (int i = 0; i < ports.count; i++)
    for (int axis = 0; axis < ports.items[i]->port->shape.rank; axis++)
      text_printf(&dims, "%s%lld,", axis ? " " : "\n  ",
                  (long long)ports.items[i]->port->shape.dims[axis]);
  line(code, "static const int64_t %sport_dims[] = {%s\n};\n", prefix,
       dims.size ? dims.data : "\n  0");
  line(code, "static const ingot_port_v1 %sport_table[] = {", prefix);
  for (int i = 0, first_dim = 0; i < ports.count; i++) {
    const Port *port = ports.items[i]->port;
    line(code, "  {%s, \"%s\", %d, %sport_dims + %d, %zu, %s},", string_literal(ctx, port->name),
         dtype_name(port->dtype), port->shape.rank, prefix, first_dim,
         tensor_bytes(port->dtype, &port->shape), quantization_fields(unit, port->quantization));
    first_dim += port->shape.rank;
  }
  line(code, "};\n");
}

static void print_info(Code *code, const Unit *unit, const EntryPoint *entry) {
  Context *ctx = unit->ctx;
  Arguments ports = entry_ports(unit, entry);
  const bool has_state = unit->members.count || has_handles(unit);
  print_uniform_run(code, unit, entry, ports);
  // The sizes are one more variable.
  const Port sizes = {"sizes", .dtype = DT_I64, .shape = SHAPE(entry->sizes.count)};
  const Argument last = {.role = ROLE_VARIABLE, .port = &sizes};
  if (entry->sizes.count)
    PUSH(ctx, &ports, &last);
  if (ports.count)
    print_port_table(code, unit, entry->prefix, ports);
  line(code, "const ingot_info_v1 %s_info = {", entry->name);
  line(code, "  \"%s\", %s_ARENA_BYTES, %s, %d, %d, %d, %s,", entry->name, unit->macro,
       has_state ? format(ctx, "sizeof(%s)", state_type(unit)) : "0", entry->counts[ROLE_INPUT],
       entry->counts[ROLE_OUTPUT], entry->counts[ROLE_VARIABLE] + (entry->sizes.count > 0),
       ports.count ? format(ctx, "%sport_table", entry->prefix) : "NULL");
  line(code, "  %s_error, reset_uniformly, %srun_uniformly,\n};\n", unit->name, entry->prefix);
}

void emit_info(Code *code, const Unit *unit) {
  print_uniform_reset(code, unit);
  for (int i = 0; i < unit->entries.count; i++)
    print_info(code, unit, &unit->entries.items[i]);
}
