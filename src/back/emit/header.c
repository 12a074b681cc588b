// Prints a unit's header. It is valid C99 and C++11.
#include <string.h>

#include "base/integer.h"
#include "emit/custom.h"
#include "emit/functions.h"
#include "emit/names.h"
#include "emit/runtime_files.h"
#include "emit/seed.h"
#include "emit/sizes.h"
#include "emit/weights_file.h"

static void print_banner(Code *code, const Unit *unit) {
  Context *ctx = unit->ctx;
  const DeviceCode *gpu = unit->devices;
  comment(code,
          format(ctx,
                 "The model %s, compiled by Ingot for %s.\n\n"
                 "Its code needs memcpy, memset and memmove%s%s. %s",
                 unit->name, unit_target_string(unit), unit->needs_libm ? ", and libm (-lm)" : "",
                 !unit->has_pool ? ""
                 : unit->target->system == SYSTEM_WINDOWS
                     ? ", and kernel32 for the pool"
                     : ", and POSIX threads for the pool (-pthread)",
                 gpu ? format(ctx, "A GPU runs a part of it, through %s (%s).", gpu->language,
                              gpu->libraries)
                     : "A run takes no lock and no heap memory, and runs with arenas of their own "
                       "may overlap in time."));
}

static void print_port_macros(Code *code, const Unit *unit, const EntryPoint *entry,
                              const Argument *argument, int index) {
  Context *ctx = unit->ctx;
  const Port *port = argument->port;
  const char *stem = upper_case(ctx, format(ctx, "%s_%s", entry->name, argument->name));
  comment(code, format(ctx, "%s '%s': %s%s", role_name(argument->role), port->name,
                       type_string(ctx, port->dtype, &port->shape),
                       port->quantization.scale ? "; real = scale * (stored - zero point)" : ""));
  line(code, "#define %s_COUNT %lld", stem, (long long)argument_count(argument));
  const int64_t *offsets = entry->plans.items[0]->port_offsets;
  if (offsets && !entry->most_rows && argument->role != ROLE_VARIABLE)
    line(code, "#define %s_OFFSET %lld /* where it may lie in an arena with room for it */", stem,
         (long long)offsets[index]);
  if (port->quantization.scale != 0 && !unit->has_weights_file) {
    line(code, "#define %s_SCALE %sf", stem, real_literal(ctx, port->quantization.scale, 9));
    line(code, "#define %s_ZERO_POINT (%lld)", stem, (long long)port->quantization.zero_point);
  }
}

static void print_size_with_ports(Code *code, const Unit *unit) {
  int64_t bytes = 0;
  for (const EntryPoint *entry = unit->entries.items; entry <= &LAST(unit->entries); entry++)
    if (entry->plans.items[0]->port_offsets && !entry->most_rows)
      bytes = max64(bytes, max64(entry->plans.items[0]->bytes_with_ports, unit->arena_bytes));
  if (bytes == 0)
    return;
  comment(code, "An arena of this size can also hold the inputs and outputs, each at its offset. "
                "A run overwrites an input that lies there.");
  line(code, "#define %s_BYTES_WITH_IO %lld", unit->macro, (long long)round_up(bytes, ARENA_ALIGN));
}

static void print_sizes(Code *code, const Unit *unit) {
  comment(code,
          "Scratch memory for a run. The caller owns it, and need not initialise or keep it.");
  line(code, "#define %s_ARENA_BYTES %lld", unit->macro, (long long)unit->arena_bytes);
  line(code, "#define %s_ARENA_ALIGN %d", unit->macro, ARENA_ALIGN);
  print_size_with_ports(code, unit);
  blank_line(code);
  for (int i = 0; i < unit->entries.count; i++) {
    const Arguments ports = entry_ports(unit, &unit->entries.items[i]);
    for (int k = 0; k < ports.count; k++)
      print_port_macros(code, unit, &unit->entries.items[i], ports.items[k], k);
    blank_line(code);
  }
}

// The first words of the message, and never the name of a port's macro.
static const char *error_word(Context *ctx, const char *message) {
  enum { LONGEST = 48 };
  const char *word = upper_case(ctx, identifier_from(ctx, message, "check"));
  size_t length = strlen(word);
  if (length > LONGEST)
    for (length = LONGEST; length > 1 && word[length] != '_';)
      length--;
  word = string_from(ctx, word, length);
  const char *spaced = format(ctx, "_%s", word);
  bool clashes = ends_with(spaced, "_COUNT") || ends_with(spaced, "_SCALE") ||
                 ends_with(spaced, "_POINT") || ends_with(spaced, "_MIN") ||
                 ends_with(spaced, "_MAX") || ends_with(spaced, "_OFFSET");
  return clashes ? format(ctx, "%s_FAILED", word) : word;
}

static void print_errors(Code *code, const Unit *unit) {
  Map taken = {0};
  for (int i = 0; i < unit->errors.count; i++) {
    const char *word = error_word(unit->ctx, unit->errors.items[i]);
    comment(code, unit->errors.items[i]);
    line(code, "#define %s_ERROR_%s %d", unit->macro, unique_identifier(unit->ctx, &taken, word),
         i + 1);
  }
  blank_line(code);
}

static void print_state(Code *code, const Unit *unit) {
  comment(code, "What the model keeps between runs. It is plain data: reset it before the first "
                "run, and copy it to save it.");
  line(code, "typedef struct %s_state {", unit->name);
  code->depth++;
  for (int i = 0; i < unit->members.count; i++) {
    const Argument *member = unit->members.items[i];
    int64_t count = argument_count(member);
    comment(code,
            format(unit->ctx, "'%s': %s", member->port->name, argument_summary(unit, member)));
    line(code, "%s %s[%lld];", dtype_c_name(member->port->dtype), member->name,
         (long long)(count ? count : 1));
  }
  code->depth--;
  line(code, "} %s_state;\n", unit->name);
  line(code, "%s;\n", reset_prototype(unit));
  emit_seed_declaration(code, unit);
}

static const char *run_comment(const Unit *unit, RunFunction function) {
  if (function.is_parallel)
    return format(unit->ctx,
                  "The same, with large kernels split into tasks for up to %d threads. The results "
                  "do not change. A null `parallel` runs them all on this thread.",
                  unit->threads);
  if (function.is_batched)
    return "Runs any number of rows, in batches of up to the compiled size. A buffer whose "
           "first dimension is the batch holds `rows` times its count.";
  const char *key = function.entry->source->key;
  return format(unit->ctx,
                "Runs %s. Buffers are row-major and need only their type's alignment; nothing may "
                "overlap one that is written. Returns 0, or one of the errors above.",
                key ? format(unit->ctx, "the signature '%s'", key) : "the model");
}

static void print_functions(Code *code, const Unit *unit) {
  for (int i = 0; i < unit->entries.count; i++) {
    const RunFunctions functions = run_functions(unit, &unit->entries.items[i]);
    emit_sizes_declaration(code, unit, &unit->entries.items[i]);
    for (int k = 0; k < functions.count; k++) {
      comment(code, run_comment(unit, functions.items[k]));
      line(code, "%s;\n", run_prototype(unit, functions.items[k], true));
    }
  }
  if (unit->has_pool) {
    const char *name = unit->name;
    comment(code, "A pool of threads, for callers that have none. It must not move while it runs. "
                  "The calling thread counts as one of `threads`. Starting gives null on failure.");
    line(code, "typedef struct %s_pool {\n  uint64_t opaque[%d];\n} %s_pool;", name, POOL_BYTES / 8,
         name);
    line(code, "ingot_parallel_for *%s_pool_start(%s_pool *pool, int threads);", name, name);
    line(code, "void %s_pool_stop(%s_pool *pool);\n", name, name);
  }
  comment(code, "What a run's result means.");
  line(code, "const char *%s_error(int code);\n", unit->name);
  comment(code, format(unit->ctx,
                       "%s as data: its names, types and shapes, and a uniform way to run it.%s",
                       unit->entries.count > 1 ? "Each signature" : "The model",
                       unit->devices ? " Its state starts with the handles of any weights and of "
                                       "the device: open those first."
                       : unit->has_weights_file
                           ? " Its state starts with the handle of the weights: open that first."
                           : ""));
  for (int i = 0; i < unit->entries.count; i++)
    line(code, "extern const ingot_info_v1 %s_info;", unit->entries.items[i].name);
  blank_line(code);
}

const char *emit_header(const Unit *unit, const char *more) {
  Code code = code_new(unit->ctx, NULL);
  print_banner(&code, unit);
  line(&code, "#ifndef INGOT_GENERATED_%s_H\n#define INGOT_GENERATED_%s_H\n", unit->name,
       unit->name);
  line(&code, "#include <stddef.h>\n#include <stdint.h>\n");
  print_sizes(&code, unit);
  print_errors(&code, unit);
  line(&code, "#ifdef __cplusplus\nextern \"C\" {\n#endif\n");
  line(&code, "%s", runtime_file("model_info.h"));
  emit_custom_declarations(&code, unit);
  if (unit->has_weights_file)
    emit_weights_declarations(&code, unit);
  if (unit->members.count)
    print_state(&code, unit);
  if (unit->devices)
    line(&code, "%s", unit->devices->declarations);
  print_functions(&code, unit);
  if (unit->devices)
    line(&code, "%s", unit->devices->late_declarations);
  line(&code, "#ifdef __cplusplus\n}\n#endif\n");
  line(&code, "%s#endif", more);
  return text_string(&code.text);
}
