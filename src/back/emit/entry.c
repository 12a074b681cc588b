#include "emit/entry.h"

#include "base/words.h"
#include "emit/body.h"
#include "emit/functions.h"
#include "emit/names.h"
#include "emit/runtime.h"
#include "emit/seed.h"
#include "emit/sizes.h"
#include "emit/weights.h"
#include "emit/weights_file.h"

const char *cpu_prefix(const Unit *unit, int cpu) {
  if (unit->target->cpus.count == 1)
    return "";
  return format(unit->ctx, "%s_",
                identifier_from(unit->ctx, unit->target->cpus.items[cpu]->name, "cpu"));
}

const char *body_prefix(const Unit *unit, const EntryPoint *entry, int cpu) {
  return format(unit->ctx, "%s%s", cpu_prefix(unit, cpu), entry->prefix);
}

// What the entry points call, and the rest of the source defines.
static void print_declarations(Code *code, const Unit *unit) {
  for (const EntryPoint *entry = unit->entries.items; entry <= &LAST(unit->entries); entry++)

    for (int cpu = 0; cpu < entry->plans.count; cpu++)
      line(code, "%s;", body_prototype(entry->plans.items[cpu], body_prefix(unit, entry, cpu)));
  if (!unit->has_weights_file && unit->weight_bytes)
    line(code, "static const unsigned char *" WEIGHTS_FUNCTION "(void);");
  blank_line(code);
}

const char *weights_base(const Unit *unit) {
  return unit->has_weights_file ? "weights->file"
         : unit->weight_bytes   ? WEIGHTS_FUNCTION "()"
                                : "NULL";
}

static const char *body_call(const Unit *unit, RunFunction function, int cpu) {
  Context *ctx = unit->ctx;
  const EntryPoint *entry = function.entry;
  Strings values = {0};
  PUSH(ctx, &values, weights_base(unit));
  PUSH(ctx, &values, "arena");
  if (unit->devices)
    PUSH(ctx, &values, "device");
  if (program_has_sizes(entry->source->program))
    PUSH(ctx, &values, SIZES_ARRAY);
  for (int i = 0; i < entry->arguments.count; i++)
    PUSH(ctx, &values, entry->arguments.items[i]->local);
  if (function.is_parallel)
    PUSH(ctx, &values, "parallel");
  return wrapped_call(ctx, format(ctx, "%sevaluate", body_prefix(unit, entry, cpu)), values);
}

// Calls the best body that this machine can run.
static void print_choice(Code *code, const Unit *unit, RunFunction function) {
  int count = unit->target->cpus.count;
  for (int i = 0; i < count; i++) {
    if (i + 1 < count)
      line(code, "%sif (%s)", i ? "else " : "",
           runtime_cpu_test(unit->ctx, unit->target->cpus.items[i], "features"));
    else if (i > 0)
      line(code, "else");
    line(code, "%serror = %s;", count > 1 ? "  " : "", body_call(unit, function, i));
  }
}

// The body's sizes start with its count of rows.
static void print_rows(Code *code, const Unit *unit, RunFunction function) {
  const EntryPoint *entry = function.entry;
  const Program *program = entry->source->program;
  if (program_has_sizes(program))
    line(code, "int64_t " SIZES_ARRAY "[%d] = {1};", 1 + program_output_sizes(program).count);
  if (!function.is_batched) {
    print_choice(code, unit, function);
    return;
  }
  open_block(code, "while (!error && rows > 0)");
  line(code, "const size_t now = rows < %lld ? rows : %lld;", (long long)entry->most_rows,
       (long long)entry->most_rows);
  if (program_has_sizes(program))
    line(code, SIZES_ARRAY "[0] = (int64_t)now;");
  print_choice(code, unit, function);
  for (int i = 0; i < entry->arguments.count; i++)
    if (entry->arguments.items[i]->row_count)
      line(code, "%s += now * %lld;", entry->arguments.items[i]->local,
           (long long)entry->arguments.items[i]->row_count);
  line(code, "rows -= now;");
  close_block(code);
}

// The least capable CPU usually needs a part of what the others do, but AVX-512 lacks AVX-VNNI.
static const char *any_cpu_test(const Unit *unit) {
  const Cpu *least = LAST(unit->target->cpus);
  Strings tests = {0};
  for (int i = 0; i < unit->target->cpus.count; i++) {
    const Cpu *cpu = unit->target->cpus.items[i];
    if (cpu == least || least->needs & ~cpu->needs)
      PUSH(unit->ctx, &tests, runtime_cpu_test(unit->ctx, cpu, "features"));
  }
  return join(unit->ctx, tests, " || ");
}

// Every run passes through these two, and nothing between them may return.
static void print_prologue(Code *code, const Unit *unit, RunFunction function) {
  if (unit->members.count && !function.entry->counts[ROLE_STATE])
    line(code, "(void)state;");
  if (unit->has_weights_file)
    emit_weights_check(code, unit);
  if (unit->devices) {
    line(code, "if (!device->is_open)");
    line(code, "  return NO_DEVICE;");
  }
  if (unit->target->cpus.count > 1 || unit->cpu_error)
    line(code, "const uint32_t features = known_features();");
  if (unit->cpu_error) {
    line(code, "if (!(%s))", any_cpu_test(unit));
    line(code, "  return %d; /* unsupported CPU */", unit->cpu_error);
  }
  emit_sizes_check(code, unit, function.entry);
  if (unit->has_floats)
    line(code, "const uint32_t callers_mode = swap_float_mode(flushing_mode());");
  if (unit->has_floats && function.is_parallel) {
    line(code, "flushing_for flushing;");
    line(code, "parallel = flush_tasks(&flushing, parallel, callers_mode);");
  }
  line(code, "int error = 0;");
}

static void print_epilogue(Code *code, const Unit *unit) {
  if (unit->has_floats)
    line(code, "swap_float_mode(callers_mode);");
  if (unit->devices)
    line(code, "error = await_gpu(device, error);");
  line(code, "return error;");
}

static void print_run(Code *code, const Unit *unit, RunFunction function) {
  const EntryPoint *entry = function.entry;
  open_block(code, "%s", run_prototype(unit, function, false));
  if (unit->threads > 1 && !function.is_parallel) {
    const Arguments ports = entry_ports(unit, entry);
    RunValues values = {.weights = "weights",
                        .parallel = "NULL",
                        .device = "device",
                        .arena = "arena",
                        .state = "state",
                        .sizes = "sizes"};
    for (int i = 0; i < ports.count; i++)
      PUSH(unit->ctx, &values.buffers, ports.items[i]->local);
    line(code, "return %s;",
         run_call(unit, (RunFunction){entry, function.is_batched, true}, values));
  } else {
    print_prologue(code, unit, function);
    (entry->most_rows ? print_rows : print_choice)(code, unit, function);
    emit_sizes_report(code, entry);
    print_epilogue(code, unit);
  }
  close_block(code);
  blank_line(code);
}

static void print_reset(Code *code, const Unit *unit) {
  open_block(code, "%s", reset_prototype(unit));
  line(code, "memset(state, 0, sizeof *state);");
  for (int i = 0; i < unit->members.count; i++) {
    const Argument *member = unit->members.items[i];
    if (member->initial)
      line(code, "memcpy(%s, %s + %lld, sizeof %s);", member->local, weights_base(unit),
           (long long)unit->layout.offsets[member->initial->index], member->local);
  }
  if (unit->has_weights_file)
    emit_stored_members(code, unit);
  emit_seed_reset(code, unit);
  close_block(code);
  blank_line(code);
  emit_seed_function(code, unit);
}

static void print_error_function(Code *code, const Unit *unit) {
  open_block(code, "const char *%s_error(int code)", unit->name);
  line(code, "static const char *const messages[] = {");
  line(code, "  \"no error\",");
  for (int i = 0; i < unit->errors.count; i++)
    line(code, "  %s,", string_literal(unit->ctx, unit->errors.items[i]));
  line(code, "};");
  line(code, "return code >= 0 && code <= %d ? messages[code] : \"unknown error\";",
       unit->errors.count);
  close_block(code);
  blank_line(code);
}

static void print_pool(Code *code, const Unit *unit) {
  const char *name = unit->name;
  open_block(code, "ingot_parallel_for *%s_pool_start(%s_pool *pool, int threads)", name, name);
  line(code, "return pool_start((pool_storage *)pool, threads);");
  close_block(code);
  line(code, "\nvoid %s_pool_stop(%s_pool *pool) { pool_stop((pool_storage *)pool); }\n", name,
       name);
}

void emit_entry_points(Code *code, const Unit *unit) {
  if (unit->devices)
    line(code, "%s", unit->devices->support);
  print_declarations(code, unit);
  if (unit->has_weights_file)
    emit_weights_opening(code, unit);
  if (unit->devices)
    line(code, "%s", unit->devices->definitions);
  if (unit->members.count)
    print_reset(code, unit);
  for (int i = 0; i < unit->entries.count; i++) {
    const RunFunctions functions = run_functions(unit, &unit->entries.items[i]);
    for (int k = 0; k < functions.count; k++)
      print_run(code, unit, functions.items[k]);
  }
  if (unit->has_pool)
    print_pool(code, unit);
  print_error_function(code, unit);
}
