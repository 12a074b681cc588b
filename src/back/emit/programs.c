#include "emit/programs.h"

#include <math.h>
#include <string.h>

#include "base/integer.h"
#include "emit/functions.h"
#include "emit/names.h"
#include "emit/runtime_files.h"
#include "emit/seed.h"
#include "emit/sizes.h"
#include "emit/weights.h"
#include "ir/sample.h"

// One run of an entry.
typedef struct {
  Map values[ROLE_STATE]; // by role, then name: given to the run, or expected of it
  int code;               // its result
  int64_t *sizes;         // given, at their bounds, and then reported
} TestRun;

struct TestCase {
  Array(TestRun) runs; // up to the first that fails, after which the state is unspecified
};

static const void *values_of(const TestRun *run, const Argument *port) {
  return map_get(&run->values[port->role], port->port->name);
}

static void *port_storage(Context *ctx, const Port *port) {
  return blob_allocate(ctx, tensor_bytes(port->dtype, &port->shape));
}

static void *sample_for(Context *ctx, const Port *port, int seed) {
  void *values = port_storage(ctx, port);
  sample_values(port->dtype, &port->shape, port->quantization.scale != 0, (uint32_t)seed, values);
  return values;
}

static TestRun evaluate_run(const Entry *entry, void *const *storage) {
  const Program *program = entry->program;
  Context *ctx = program->ctx;
  Array(void *) ports = {0};
  TestRun run = {0};
  for (int i = 0; i < program->inputs.count; i++) {
    PUSH(ctx, &ports, sample_for(ctx, &program->inputs.items[i], i));
    map_put(ctx, &run.values[ROLE_INPUT], program->inputs.items[i].name, LAST(ports));
  }
  for (int i = 0; i < program->outputs.count; i++) {
    PUSH(ctx, &ports, port_storage(ctx, &program->outputs.items[i]));
    map_put(ctx, &run.values[ROLE_OUTPUT], program->outputs.items[i].name, LAST(ports));
  }
  for (int i = 0; i < program->variables.count; i++) {
    const Port *port = &program->variables.items[i].port;
    if (program->variables.items[i].from_caller)
      map_put(
          ctx, &run.values[ROLE_VARIABLE], port->name,
          duplicate(ctx, storage[entry->variables[i]], tensor_bytes(port->dtype, &port->shape)));
  }
  const Dims given = program_sizes(program);
  run.sizes = NEW_ARRAY(ctx, int64_t, given.count + program_output_sizes(program).count);
  for (int i = 0; i < given.count; i++)
    run.sizes[i] = given.items[i].bound;
  run.code = entry_evaluate(entry, ports.items, storage, run.sizes);
  if (run.code)
    warn(ctx, "the model rejects the test's made-up input (%s), so the test ends by checking that",
         program->errors.items[run.code - 1]);
  return run;
}

const TestCase *test_case_for(const Module *module) {
  Context *ctx = module->ctx;
  void **storage = NEW_ARRAY(ctx, void *, module->variables.count);
  for (int i = 0; i < module->variables.count; i++) {
    const Variable *variable = &module->variables.items[i];
    const Port *port = &variable->port;
    const int seed = module->entries.items[0].program->inputs.count + i;
    storage[i] = variable->from_caller ? sample_for(ctx, port, seed) : port_storage(ctx, port);
    if (variable->initial)
      memcpy(storage[i], variable->initial, tensor_bytes(port->dtype, &port->shape));
  }
  progress(ctx, "evaluating the test's outputs");
  TestCase *test_case = NEW(ctx, TestCase);
  for (int i = 0; i < module->entries.count && (!i || !LAST(test_case->runs).code); i++)
    PUSH(ctx, &test_case->runs, evaluate_run(&module->entries.items[i], storage));
  return test_case;
}

// The name of a port's storage.
static const char *buffer_name(const Unit *unit, int entry, const Argument *port) {
  return unit->entries.count == 1 ? port->local
                                  : format(unit->ctx, "entry%d_%s", entry, port->local);
}

static const RunValues HARNESS_VALUES = {
    .weights = "&weights", .arena = "aligned", .state = "&state", .device = "&device"};

// Storage for an entry's ports, and run_entryN(), which uses it.
static void print_entry_harness(Code *code, const Unit *unit, int index) {
  const EntryPoint *entry = &unit->entries.items[index];
  const Arguments ports = entry_ports(unit, entry);
  RunValues values = HARNESS_VALUES;
  for (int i = 0; i < ports.count; i++) {
    PUSH(unit->ctx, &values.buffers, buffer_name(unit, index, ports.items[i]));
    line(code, "static %s %s[%lld];", dtype_c_name(ports.items[i]->port->dtype),
         LAST(values.buffers), (long long)max64(argument_count(ports.items[i]), 1));
  }
  values.sizes = format(unit->ctx, "&sizes%d", index);
  if (entry->sizes.count)
    line(code, "static %s_sizes sizes%d = %s;", entry->name, index, sizes_at_bounds(unit, entry));
  blank_line(code);
  open_block(code, "static int run_entry%d(void)", index);
  line(code, "void *aligned = arena + (0 - (uintptr_t)arena) %% %s_ARENA_ALIGN;", unit->macro);
  line(code, "return %s;", run_call(unit, (RunFunction){.entry = entry}, values));
  close_block(code);
  blank_line(code);
}

static void print_weights_harness(Code *code, const Unit *unit, const char *path) {
  line(code, "static %s_weights weights;\n", unit->name);
  line(code, "#ifndef WEIGHTS_PATH\n#define WEIGHTS_PATH %s\n#endif",
       string_literal(unit->ctx, path));
  line(code, "#define WEIGHTS_BYTES %s_WEIGHTS_BYTES", unit->macro);
  line(code, "#define WEIGHTS_ALIGN %s_WEIGHTS_ALIGN", unit->macro);
  line(code, "#define OPEN_WEIGHTS %s_weights_open", unit->name);
  line(code, "#define ERROR_MESSAGE %s_error", unit->name);
  line(code, "%s", runtime_file("weights_program.h"));
}

static void print_device_harness(Code *code, const Unit *unit) {
  line(code, "#include <stdio.h>\n#include <stdlib.h>\n\nstatic %s_device device;\n", unit->name);
  line(code, "static void close_device(void) { %s_close(&device); }\n", unit->name);
  open_block(code, "static void open_device(void)");
  line(code, "const int error = %s(&device, %sNULL);", unit->devices->opener,
       unit->has_weights_file ? "&weights, " : "");
  open_block(code, "if (error)");
  line(code, "fprintf(stderr, \"%%s: %%s\\n\", %s_error(error), device.message);", unit->name);
  line(code, "exit(1);");
  close_block(code);
  line(code, "atexit(close_device);");
  line(code, "printf(\"device: %%s%%s\\n\", device.name, device.is_a_cpu ? \", a CPU\" : \"\");");
  close_block(code);
  blank_line(code);
}

// start_model(), and what runs each of the first `count` entries.
static void print_harness(Code *code, const Unit *unit, ModelPlace place, int count) {
  line(code, "static unsigned char arena[%s_ARENA_BYTES + %s_ARENA_ALIGN];", unit->macro,
       unit->macro);
  if (unit->members.count)
    line(code, "static %s_state state;", unit->name);
  if (unit->has_weights_file)
    print_weights_harness(code, unit, place.weights_path);
  if (unit->devices)
    print_device_harness(code, unit);
  for (int i = 0; i < count; i++)
    print_entry_harness(code, unit, i);
  open_block(code, "static void start_model(void)");
  if (unit->has_weights_file)
    line(code, "read_weights_file();");
  if (unit->devices)
    line(code, "open_device();");
  if (unit->members.count)
    line(code, "%s;", reset_call(unit, HARNESS_VALUES));
  close_block(code);
  blank_line(code);
}

static Code open_program(const Unit *unit, const char *what) {
  Code code = code_new(unit->ctx, NULL);
  comment(&code, format(unit->ctx, "%s the model %s, generated by Ingot. Link it with the model.",
                        what, unit->name));
  return code;
}

// A share of the largest value, as rounding errors go with the size of what was summed.
static double tolerance_for(const Program *program, const Argument *output, const void *expected) {
  DType dtype = argument_dtype(output);
  double largest = 1e-6;
  for (int64_t i = 0, count = argument_count(output); i < count; i++) {
    double value = fabs(element_as_double(dtype, expected, i));
    largest = isfinite(value) ? fmax(largest, value) : largest;
  }
  return largest * (dtype == DT_BF16 || program->rounds_by_range ? 2e-2
                    : dtype == DT_F16                            ? 4e-3
                                                                 : 1e-3);
}

// A condition on got[i] and want[i], and the macro of the test's support that it needs.
static const char *agreement(const Program *program, const Argument *output, const char *buffer,
                             const void *expected) {
  Context *ctx = program->ctx;
  DType dtype = argument_dtype(output);
  const char *got = format(ctx, "%s[i]", buffer), *want = format(ctx, "expected_%s[i]", buffer);
  if (!dtype_is_float(dtype))
    return format(ctx, output->port->quantization.scale ? "WITHIN(%s, %s, 1)" : "%s == %s", got,
                  want);
  const char *widen = dtype == DT_F16 ? "from_float16" : dtype == DT_BF16 ? "from_bfloat16" : "";
  return format(ctx, "CLOSE(%s(%s), %s(%s), %s%s)", widen, got, widen, want,
                real_literal(ctx, tolerance_for(program, output, expected), 3),
                dtype == DT_F64 ? "" : "f");
}

static void print_test_run(Code *code, const Unit *unit, int entry, const TestRun *run) {
  Context *ctx = unit->ctx;
  const Arguments ports = entry_ports(unit, &unit->entries.items[entry]);
  const char *key = unit->entries.items[entry].source->key;
  const char *label = key ? format(ctx, "%s: ", key) : "";
  for (int k = 0; k < ports.count; k++) {
    const char *buffer = buffer_name(unit, entry, ports.items[k]);
    if (ports.items[k]->role != ROLE_OUTPUT && argument_count(ports.items[k]))
      line(code, "for (size_t i = 0; i < %lld; i++)\n    %s[i] = given_%s[i];",
           (long long)argument_count(ports.items[k]), buffer, buffer);
  }
  line(code, "result = run_entry%d();", entry);
  line(code, "if (result %s 0)", run->code ? "==" : "!=");
  line(code, "  wrong += wrong_result(%s, %s_error(result));", string_literal(ctx, label),
       unit->name);
  const EntryPoint *point = &unit->entries.items[entry];
  for (int k = 0; k < point->sizes.count && !run->code; k++) {
    const char *name = point->sizes.items[k].name;
    line(code, "if (sizes%d.%s != %lld)", entry, name, (long long)run->sizes[k]);
    line(code, "  wrong = mismatch(%s, 0, wrong);",
         string_literal(ctx, format(ctx, "%sthe size %s", label, name)));
  }
  for (int k = 0; k < ports.count && !run->code; k++) {
    const Argument *output = ports.items[k];
    if (output->role != ROLE_OUTPUT || !argument_count(output))
      continue;
    line(code, "for (size_t i = 0; i < %lld; i++)", (long long)argument_count(output));
    line(code, "  if (!(%s))",
         agreement(point->source->program, output, buffer_name(unit, entry, output),
                   values_of(run, output)));
    line(code, "    wrong = mismatch(%s, i, wrong);",
         string_literal(ctx, format(ctx, "%s%s", label, output->port->name)));
  }
}

static void print_test_main(Code *code, const Unit *unit, const TestCase *test_case) {
  open_block(code, "int main(void)");
  line(code, "size_t wrong = 0;");
  line(code, "int result;");
  line(code, "start_model();");
  if (unit_seed(unit) && !unit_seed(unit)->variable->initial)
    line(code, "%s_seed(&state, 0);", unit->name); // as the expected outputs had it
  for (int i = 0; i < test_case->runs.count; i++)
    print_test_run(code, unit, i, &test_case->runs.items[i]);
  line(code, "return conclude(\"%s\", wrong);", unit->name);
  close_block(code);
}

static void write_test_arrays(const Unit *unit, Output *output, int entry, const TestRun *run) {
  const Arguments ports = entry_ports(unit, &unit->entries.items[entry]);
  for (int i = 0; i < ports.count; i++) {
    const Argument *port = ports.items[i];
    const bool is_output = port->role == ROLE_OUTPUT;
    const char *name = format(unit->ctx, "%s_%s", is_output ? "expected" : "given",
                              buffer_name(unit, entry, port));
    if (argument_count(port) && !(is_output && run->code))
      write_array(unit->ctx, output, name, argument_dtype(port), argument_count(port),
                  values_of(run, port));
  }
}

void write_test(const Unit *unit, Output *output, ModelPlace place, const TestCase *test_case) {
  Code opening = open_program(unit, "A test of"), ending = code_new(unit->ctx, NULL);
  line(&opening, "%s\n%s", place.header, runtime_file("test_program.h"));
  print_harness(&opening, unit, place, test_case->runs.count);
  output_code(output, &opening);
  for (int i = 0; i < test_case->runs.count; i++)
    write_test_arrays(unit, output, i, &test_case->runs.items[i]);
  print_test_main(&ending, unit, test_case);
  output_code(output, &ending);
}

void write_benchmark(const Unit *unit, Output *output, ModelPlace place) {
  Code code = open_program(unit, "A benchmark of");
  line(&code, "#ifndef _POSIX_C_SOURCE\n#define _POSIX_C_SOURCE 199309L\n#endif\n%s", place.header);
  print_harness(&code, unit, place, unit->entries.count);
  line(&code, "static const struct {\n  const char *key;\n  int (*run)(void);\n} entries[] = {");
  for (int i = 0; i < unit->entries.count; i++) {
    const char *key = unit->entries.items[i].source->key;
    line(&code, "  {%s, run_entry%d},", key ? string_literal(unit->ctx, key) : "NULL", i);
  }
  line(&code, "};\n");
  text_puts(&code.text, runtime_file("benchmark_program.h"));
  output_code(output, &code);
}
