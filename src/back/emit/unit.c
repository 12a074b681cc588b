// Derives a unit's C interface from its module.
#include "emit/unit.h"

#include <string.h>

#include "base/integer.h"
#include "base/words.h"
#include "emit/names.h"
#include "emit/runtime.h"
#include "emit/sizes.h"
#include "emit/weights.h"
#include "emit/weights_file.h"

const char *unit_target_string(const Unit *unit) {
  Strings cpus = {0};
  for (int i = 0; i < unit->target->cpus.count; i++)
    PUSH(unit->ctx, &cpus, unit->target->cpus.items[i]->name);
  return format(unit->ctx, "%s (%s)", unit->target->triple, join(unit->ctx, cpus, ", "));
}

const char *role_name(Role role) {
  return (const char *const[]){"input", "output", "variable", "state"}[role];
}

const char *argument_type(const Unit *unit, const Argument *argument) {
  return format(unit->ctx, "%s%s *", argument->is_const ? "const " : "",
                dtype_c_name(argument->port->dtype));
}

DType argument_dtype(const Argument *argument) {
  return argument->port->dtype == DT_C64 ? DT_F32 : argument->port->dtype;
}

int64_t argument_count(const Argument *argument) {
  return shape_count(&argument->port->shape) * (argument->port->dtype == DT_C64 ? 2 : 1);
}

const char *argument_summary(const Unit *unit, const Argument *argument) {
  if (argument->form)
    return argument->form;
  const Port *port = argument->port;
  const char *type = type_string(unit->ctx, port->dtype, &port->shape);
  if (port->quantization.scale == 0)
    return type;
  return format(unit->ctx, "%s, scale %.9g, zero point %lld", type, port->quantization.scale,
                (long long)port->quantization.zero_point);
}

Arguments entry_ports(const Unit *unit, const EntryPoint *entry) {
  Arguments ports = {0};
  for (int i = 0; i < entry->arguments.count; i++)
    if (entry->arguments.items[i]->role != ROLE_STATE)
      PUSH(unit->ctx, &ports, entry->arguments.items[i]);
  return ports;
}

typedef struct {
  Unit *unit;
  Map taken, taken_by_entries;
  Runtime *runtime;
  bool has_sizes;           // the entry in hand does
  const Argument **members; // by the module's variable, once an entry has used it
} Naming;

static bool is_taken_word(Naming *naming, Role role, const char *name) {
  const Unit *unit = naming->unit;
  if (is_reserved_word(name) || string_equal(name, format(unit->ctx, "%s_state", unit->name)))
    return true;
  // The source spells out the state's members, among the definitions of runtime/.
  if (role == ROLE_STATE)
    return runtime_defines(naming->runtime, name);
  if (unit->offload && string_equal(name, "device"))
    return true;
  if (naming->has_sizes && string_equal(name, "sizes"))
    return true;
  return unit->has_weights_file && string_equal(name, "weights");
}

// With `prefix` before it, the name is unique in the unit, as its macros need.
static const char *name_port(Naming *naming, const char *prefix, Role role, const Port *port) {
  Context *ctx = naming->unit->ctx;
  const char *name = port->alias ? port->alias : port->name;
  if (ends_with(name, ":0"))
    name = string_from(ctx, name, strlen(name) - 2);
  name = identifier_from(ctx, name, role_name(role));
  if (string_equal(name, upper_case(ctx, name)))
    name = lower_case(ctx, name);
  if (ends_with(name, "_t"))
    name = format(ctx, "%s_%s", name, role_name(role));
  if (is_taken_word(naming, role, name))
    name = format(ctx, "%s_%s", role_name(role), name);
  return unique_identifier(ctx, &naming->taken, format(ctx, "%s%s", prefix, name)) + strlen(prefix);
}

// The header describes a single row, whatever the body takes.
static void show_one_row(Context *ctx, EntryPoint *entry, Argument *argument) {
  const Dims batch = program_sizes(entry->source->program);
  entry->most_rows = batch.count ? batch.items[0].bound : 1;
  Port *row = duplicate(ctx, argument->port, sizeof(Port));
  shape_set(ctx, &row->shape, 0, dim_fixed(row->shape.dims[0] / entry->most_rows));
  argument->port = row;
  argument->row_count = argument_count(argument);
}

static void add_port(Naming *naming, EntryPoint *entry, Role role, const Port *port,
                     bool is_const) {
  Context *ctx = naming->unit->ctx;
  Argument *argument = NEW(ctx, Argument);
  *argument =
      (Argument){role, port, name_port(naming, entry->prefix, role, port),
                 format(ctx, "%s%d", role_name(role), entry->counts[role]++), .is_const = is_const};
  if (port->has_rows)
    show_one_row(ctx, entry, argument);
  PUSH(ctx, &entry->arguments, argument);
}

// A member that is not row-major is, to all but the kernels, a vector of its storage.
static void store_as(const Unit *unit, Argument *member, const VariableLayout *layout) {
  Context *ctx = unit->ctx;
  Variable *stored = duplicate(ctx, member->variable, sizeof *stored);
  stored->initial =
      member_starts_from_values(member) ? variable_stored(ctx, layout, stored->initial) : NULL;
  stored->port = (Port){stored->port.name, .dtype = layout->dtype, .shape = SHAPE(layout->count)};
  member->form = format(ctx, "%s, %s", argument_summary(unit, member), variable_form(ctx, layout));
  member->variable = stored;
  member->port = &stored->port;
}

static const Argument *new_member(Naming *naming, int index) {
  Unit *unit = naming->unit;
  const Variable *variable = &unit->module->variables.items[index];
  const Port *port = &variable->port;
  Argument *member = NEW(unit->ctx, Argument);
  *member =
      (Argument){ROLE_STATE, port, name_port(naming, "", ROLE_STATE, port), .variable = variable};
  member->local = format(unit->ctx, "state->%s", member->name);
  if (!variable_is_row_major(&unit->variables[index]))
    store_as(unit, member, &unit->variables[index]);
  if (member_starts_from_values(member) && !unit->has_weights_file)
    member->initial =
        plain_weight(unit, argument_dtype(member), argument_count(member),
                     member->variable->initial, format(unit->ctx, "%s after a reset", port->name));
  unit->state_bytes += (int64_t)tensor_bytes(member->port->dtype, &member->port->shape);
  PUSH(unit->ctx, &unit->members, member);
  return member;
}

static void name_entry(Naming *naming, EntryPoint *entry) {
  const Unit *unit = naming->unit;
  Context *ctx = unit->ctx;
  entry->prefix = "";
  entry->name = unit->name;
  if (!entry->source->key)
    return;
  const char *word = unique_identifier(ctx, &naming->taken_by_entries,
                                       identifier_from(ctx, entry->source->key, "entry"));
  entry->prefix = format(ctx, "%s_", word);
  entry->name = format(ctx, "%s_%s", unit->name, word);
}

static void add_arguments(Naming *naming, EntryPoint *entry) {
  Unit *unit = naming->unit;
  const Program *program = entry->source->program;
  naming->has_sizes = program_has_sizes(program);
  for (int i = 0; i < program->inputs.count; i++)
    add_port(naming, entry, ROLE_INPUT, &program->inputs.items[i], true);
  for (int i = 0; i < program->outputs.count; i++)
    add_port(naming, entry, ROLE_OUTPUT, &program->outputs.items[i], false);
  for (int i = 0; i < program->variables.count; i++) {
    const Variable *variable = &program->variables.items[i];
    const int index = entry->source->variables[i];
    if (variable->from_caller) {
      add_port(naming, entry, ROLE_VARIABLE, &variable->port, !variable->written);
      continue;
    }
    if (!naming->members[index])
      naming->members[index] = new_member(naming, index);
    PUSH(unit->ctx, &entry->arguments, naming->members[index]);
    entry->counts[ROLE_STATE]++;
  }
}

// `known` has the code of each message so far.
static const int *error_codes(Unit *unit, Map *known, const Program *program) {
  int *codes = NEW_ARRAY(unit->ctx, int, program->errors.count);
  for (int i = 0; i < program->errors.count; i++) {
    const int *code = map_get(known, program->errors.items[i]);
    if (!code)
      PUSH(unit->ctx, &unit->errors, program->errors.items[i]);
    codes[i] = code ? *code : unit->errors.count;
    map_put(unit->ctx, known, program->errors.items[i], &codes[i]);
  }
  return codes;
}

static bool has_floats(const Region *region) {
  for (int i = 0; i < region->nodes.count; i++) {
    const Node *node = region->nodes.items[i];
    if (dtype_is_float(node->dtype))
      return true;
    for (int k = 0; k < node->operand_count; k++)
      if (dtype_is_float(node->operands[k]->dtype))
        return true;
    for (int k = 0; k < node->region_count; k++)
      if (has_floats(node->regions[k]))
        return true;
  }
  return false;
}

// Gathers what the unit needs to know of each of its programs.
static void survey_entries(Unit *unit) {
  Map codes = {0};
  for (int i = 0; i < unit->entries.count; i++) {
    EntryPoint *entry = &unit->entries.items[i];
    entry->error_codes = error_codes(unit, &codes, entry->source->program);
    unit->has_floats |= has_floats(entry->source->program->body);
    for (int cpu = 0; cpu < entry->plans.count; cpu++)
      unit->arena_bytes = max64(unit->arena_bytes, entry->plans.items[cpu]->arena_bytes);
  }
  unit->arena_bytes = round_up(unit->arena_bytes, ARENA_ALIGN); // as aligned_alloc() wants it
  PUSH(unit->ctx, &unit->errors, "unsupported CPU");
  if (LAST(unit->target->cpus)->needs && target_can_ask_cpu(unit->target))
    unit->cpu_error = unit->errors.count;
  for (int i = 0; i < unit->entries.count && !unit->size_error; i++) {
    const EntryPoint *entry = &unit->entries.items[i];
    if (entry->sizes.count && entry->sizes.items[0].is_given) {
      PUSH(unit->ctx, &unit->errors, "size out of range");
      unit->size_error = unit->errors.count;
    }
  }
  if (unit->offload) {
    unit->device_error = unit->errors.count + 1;
    PUSH(unit->ctx, &unit->errors, "no device");
    PUSH(unit->ctx, &unit->errors, "too little device memory");
    PUSH(unit->ctx, &unit->errors, "device failed");
  }
}

static void check_sizes(const Unit *unit) {
  Context *ctx = unit->ctx;
  const char *weights = bytes_string(ctx, (double)unit->layout.bytes);
  if (unit->target->pointer_bytes < 8 && unit->layout.bytes > INT32_MAX)
    fail_as(ctx, FAILURE_UNSUPPORTED, "weights of %s are too large for %s", weights,
            unit->target->triple);
  // Even on 64-bit targets, code reaches its data by 32-bit offsets.
  if (!unit->has_weights_file && unit->layout.bytes > INT32_MAX)
    fail_as(ctx, FAILURE_UNSUPPORTED,
            "the weights take %s, and a linker can place 2 GiB\nhint: keep them out of the object "
            "with --weights-file",
            weights);
  if (unit->target->pointer_bytes < 8 && unit->arena_bytes > INT32_MAX)
    fail_as(ctx, FAILURE_UNSUPPORTED, "an arena of %s is too large for %s",
            bytes_string(ctx, (double)unit->arena_bytes), unit->target->triple);
}

void unit_describe(Unit *unit) {
  Context *ctx = unit->ctx;
  Naming naming = {.unit = unit,
                   .runtime = runtime_new(ctx),
                   .members = NEW_ARRAY(ctx, const Argument *, unit->module->variables.count)};
  unit->macro = upper_case(ctx, unit->name);
  for (int i = 0; i < unit->entries.count; i++) {
    EntryPoint *entry = &unit->entries.items[i];
    name_entry(&naming, entry);
    add_arguments(&naming, entry);
    if (!entry->most_rows)
      sizes_describe(unit, entry, &naming.taken);
  }
  if (unit->has_weights_file)
    weights_file_describe(unit);
  survey_entries(unit);
  lay_out_weights(unit);
  check_sizes(unit);
}
