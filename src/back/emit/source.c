// Puts a unit's source together: its header, the entry points, each CPU's bodies, and its weights.
#include <string.h>

#include "emit/body.h"
#include "emit/custom.h"
#include "emit/entry.h"
#include "emit/profile.h"
#include "emit/runtime.h"
#include "emit/runtime_files.h"
#include "emit/weights.h"
#include "emit/weights_file.h"

static const char *bodies_for(const Unit *unit, int cpu) {
  Code code = code_new(unit->ctx, unit->target->cpus.items[cpu]);
  if (unit->is_profiled)
    emit_profile_support(&code, first_profile_count(unit, unit->entries.count));
  for (int i = 0; i < unit->entries.count; i++) {
    const EntryPoint *entry = &unit->entries.items[i];
    emit_body(&code, entry->plans.items[cpu],
              (BodyOptions){.prefix = body_prefix(unit, entry, cpu),
                            .weight_offsets = unit->layout.offsets,
                            .error_codes = entry->error_codes,
                            .profile = unit->is_profiled,
                            .first_count = first_profile_count(unit, i)});
  }
  return text_string(&code.text);
}

void unit_generate(Unit *unit) {
  Context *ctx = unit->ctx;
  Runtime *runtime = runtime_new(ctx);
  Text text = text_new(ctx), all_bodies = text_new(ctx);
  Code entries = code_new(ctx, NULL);
  emit_custom_pointers(&entries, unit);
  emit_entry_points(&entries, unit);
  emit_info(&entries, unit);
  unit->entry_code = text_string(&entries.text);
  runtime_emit(runtime, &text, NULL, "", unit->entry_code);
  for (int i = 0; i < unit->target->cpus.count; i++) {
    const Cpu *cpu = unit->target->cpus.items[i];
    const char *bodies = bodies_for(unit, i);
    PUSH(ctx, &unit->bodies, bodies);
    runtime_emit(runtime, &text, cpu, cpu_prefix(unit, i), bodies);
    if (unit->has_weights_file)
      text_printf(&all_bodies, "%s\n%s", cpu->name, bodies);
  }
  if (unit->has_weights_file && unit->devices)
    text_printf(&all_bodies, "%s%s", unit->devices->support,
                unit->devices->cuda_source ? unit->devices->cuda_source : "");
  unit->code = text_string(&text);
  unit->needs_libm = runtime_needs_libm(runtime);
  if (unit->has_weights_file)
    unit->digest = weights_file_digest(unit, text_string(&all_bodies));
}

static void write_weights(const Unit *unit, Output *output, bool are_inline) {
  if (!unit->has_weights_file && unit->weight_bytes)
    (are_inline ? write_inline_weights : write_included_weights)(unit, output);
}

void write_source(const Unit *unit, Output *output, const char *path, const char *header,
                  bool inlines_weights) {
  Context *ctx = unit->ctx;
  Code code = code_new(ctx, NULL);
  comment(&code, format(ctx,
                        "The model %s, compiled by Ingot: the functions that its header declares, "
                        "then kernels%s. Build it with -O2; it needs no other flag.",
                        unit->name, unit->has_weights_file ? "" : ", then weights"));
  line(&code, "%s", header);
  output_code(output, &code);
  // GCC copies a source's path into its assembly beside each asm statement, without escapes. Such a
  // path is hidden, but only after the weights have been found by it.
  const bool hides_path = strpbrk(path_absolute(ctx, path), "\"\\\n\r");
  if (hides_path) {
    write_weights(unit, output, inlines_weights);
    const char *renaming = format(ctx, "#line __LINE__ \"%s.c\"\n", unit->name);
    output_write(output, renaming, strlen(renaming));
  }
  code = code_new(ctx, NULL);
  line(&code, "%s", runtime_file("strict_math.h"));
  output_code(output, &code);
  output_write(output, unit->code, strlen(unit->code));
  if (!hides_path)
    write_weights(unit, output, inlines_weights);
}
