#include "emit/functions.h"

#include <string.h>

#include "base/words.h"

RunFunctions run_functions(const Unit *unit, const EntryPoint *entry) {
  RunFunctions all = {0};
  for (int is_batched = 0; is_batched <= (entry->most_rows > 0); is_batched++)
    for (int is_parallel = 0; is_parallel <= (unit->threads > 1); is_parallel++)
      PUSH(unit->ctx, &all, (RunFunction){entry, is_batched, is_parallel});
  return all;
}

Strings run_values(const Unit *unit, RunFunction function, RunValues values, const char *rows) {
  Context *ctx = unit->ctx;
  Strings items = {0};
  if (function.is_parallel)
    PUSH(ctx, &items, values.parallel);
  if (unit->offload)
    PUSH(ctx, &items, values.device);
  if (unit->has_weights_file)
    PUSH(ctx, &items, values.weights);
  PUSH(ctx, &items, values.arena);
  if (unit->members.count)
    PUSH(ctx, &items, values.state);
  if (function.is_batched)
    PUSH(ctx, &items, rows);
  if (function.entry->sizes.count)
    PUSH(ctx, &items, values.sizes);
  append_strings(ctx, &items, values.buffers);
  return items;
}

// A prototype is a call whose values are declarations.
static const char *spell_run(const Unit *unit, RunFunction function, const char *result,
                             RunValues values, const char *rows) {
  Context *ctx = unit->ctx;
  return wrapped_call(ctx,
                      format(ctx, "%s%s_run%s%s", result, function.entry->name,
                             function.is_batched ? "_batch" : "",
                             function.is_parallel ? "_parallel" : ""),
                      run_values(unit, function, values, rows));
}

static RunValues declarations(const Unit *unit) {
  return (RunValues){.weights = format(unit->ctx, "const %s_weights *weights", unit->name),
                     .parallel = "const ingot_parallel_for *parallel",
                     .arena = "void *arena",
                     .device = format(unit->ctx, "%s_device *device", unit->name),
                     .state = format(unit->ctx, "%s_state *state", unit->name)};
}

RunValues run_parameters(const Unit *unit, const EntryPoint *entry) {
  RunValues parameters = declarations(unit);
  parameters.sizes = format(unit->ctx, "%s_sizes *sizes", entry->name);
  return parameters;
}

const char *run_prototype(const Unit *unit, RunFunction function, bool for_header) {
  const Arguments ports = entry_ports(unit, function.entry);
  RunValues parameters = run_parameters(unit, function.entry);
  for (int i = 0; i < ports.count; i++)
    PUSH(unit->ctx, &parameters.buffers,
         format(unit->ctx, "%s%s", argument_type(unit, ports.items[i]),
                for_header ? ports.items[i]->name : ports.items[i]->local));
  return spell_run(unit, function, "int ", parameters, "size_t rows");
}

const char *run_call(const Unit *unit, RunFunction function, RunValues values) {
  return spell_run(unit, function, "", values, "rows");
}

const char *reset_call(const Unit *unit, RunValues values) {
  return unit->has_weights_file
             ? format(unit->ctx, "%s_reset(%s, %s)", unit->name, values.weights, values.state)
             : format(unit->ctx, "%s_reset(%s)", unit->name, values.state);
}

const char *reset_prototype(const Unit *unit) {
  return format(unit->ctx, "void %s", reset_call(unit, declarations(unit)));
}

const char *wrapped_call(Context *ctx, const char *function, Strings items) {
  enum { COLUMNS = 92, INDENT = 6 };
  Text text = text_new(ctx);
  text_printf(&text, "%s(", function);
  size_t line_start = 0;
  for (int i = 0; i < items.count; i++) {
    if (i > 0 && text.size - line_start + strlen(items.items[i]) > COLUMNS) {
      line_start = text.size;
      text_printf(&text, ",\n%*s", INDENT, "");
    } else if (i > 0) {
      text_puts(&text, ", ");
    }
    text_puts(&text, items.items[i]);
  }
  text_puts(&text, ")");
  return text_string(&text);
}
