#include "api/summary.h"

#include <string.h>

#include "base/integer.h"
#include "base/words.h"
#include "emit/functions.h"
#include "emit/seed.h"
#include "emit/weights.h"

enum { MOST_LISTED = 24, WIDEST_NAME = 40 };

// Those of one role.
static void print_arguments(Text *text, const Unit *unit, Arguments arguments, Role role,
                            int64_t width) {
  int count = 0;
  for (int i = 0; i < arguments.count; i++) {
    const Argument *argument = arguments.items[i];
    if (argument->role != role || count++ >= MOST_LISTED)
      continue;
    const char *name = argument->port->name;
    text_printf(text, "%-9s %-*s", role_name(role), (int)width, name);
    if ((int64_t)strlen(name) > width)
      text_printf(text, "\n%-9s %*s", "", (int)width, "");
    text_printf(text, "  %s\n", argument_summary(unit, argument));
  }
  if (count > MOST_LISTED)
    text_printf(text, "%-9s and %d more\n", "", count - MOST_LISTED);
}

static void print_ranges(Text *text, const EntryPoint *entry, int64_t width) {
  Dims sizes = program_sizes(entry->source->program);
  const Dims reported = program_output_sizes(entry->source->program);
  for (int i = 0; i < reported.count; i++)
    dim_list_sizes(text->ctx, reported.items[i], &sizes);
  for (int i = 0; i < sizes.count; i++) {
    const Extent *size = sizes.items[i].extent;
    text_printf(text, "%-9s %-*s  %lld to %lld%s\n", "size", (int)width, size->name,
                (long long)size->low, (long long)size->high,
                size->is_computed ? ", as the data has it" : "");
  }
}

static void print_work(Text *text, const EntryPoint *entry) {
  const Plan *plan = entry->plans.items[0];
  text_printf(text, "%-9s %s%ss in %d kernel%s\n", "work",
              program_has_sizes(plan->program) ? "at most " : "",
              flops_string(text->ctx, plan->flops), plan->kernels.count,
              plan->kernels.count == 1 ? "" : "s");
}

static void print_ports(Text *text, const Unit *unit) {
  int64_t width = 0;
  for (const EntryPoint *entry = unit->entries.items; entry <= &LAST(unit->entries); entry++)
    for (int i = 0; i < entry->arguments.count; i++)
      width = clamp64((int64_t)strlen(entry->arguments.items[i]->port->name), width, WIDEST_NAME);
  for (const EntryPoint *entry = unit->entries.items; entry <= &LAST(unit->entries); entry++) {
    if (entry->source->key)
      text_printf(text, "%-9s %s\n", "signature", entry->source->key);
    for (Role role = ROLE_INPUT; role < ROLE_STATE; role++)
      print_arguments(text, unit, entry->arguments, role, width);
    if (entry->sizes.count)
      print_ranges(text, entry, width);
    if (entry->source->key) {
      print_work(text, entry);
      text_puts(text, "\n");
    }
  }
  print_arguments(text, unit, unit->members, ROLE_STATE, width);
}

static void print_size(Text *text, const char *label, int64_t bytes) {
  text_printf(text, "%-9s %s", label, bytes_string(text->ctx, (double)bytes));
  if (bytes >= 1024)
    text_printf(text, " (%lld bytes)", (long long)bytes);
  text_puts(text, "\n");
}

static void print_notes(Text *text, const Unit *unit) {
  Strings told = {0};
  for (int i = 0; i < unit->entries.count; i++) {
    const Strings notes = unit->entries.items[i].source->program->notes;
    for (int k = 0; k < notes.count; k++)
      if (!has_word(told, notes.items[k])) {
        text_printf(text, "note: %s\n", notes.items[k]);
        PUSH(unit->ctx, &told, notes.items[k]);
      }
  }
  bool starts_from_values = false;
  for (int i = 0; i < unit->members.count; i++)
    starts_from_values |= member_starts_from_values(unit->members.items[i]);
  if (starts_from_values)
    text_printf(text,
                "note: %s_reset() restores the model's saved state, which is not all zero; "
                "--zero-state clears it\n",
                unit->name);
  if (unit_seed(unit) && !unit_seed(unit)->variable->initial && unit->target->system == SYSTEM_NONE)
    text_printf(text,
                "note: on bare metal, call %s_seed() after each reset, or the random numbers "
                "repeat\n",
                unit->name);
  const Target *target = unit->target;
  if (target->is_baseline && target->arch != ARCH_WASM32 && target->arch != ARCH_OTHER)
    text_printf(text, "note: %s is the least CPU that this triple fits; name yours with --cpu\n",
                target->cpus.items[0]->name);
  if (unit->devices)
    text_printf(text, "note: call %s_open() before the first run, and link with %s\n", unit->name,
                unit->devices->libraries);
  if (unit->needs_libm)
    text_puts(text, "note: the code calls libm: link with -lm\n");
}

static void print_gpu(Text *text, const Unit *unit) {
  const Plan *plan = unit->entries.items[0].plans.items[0];
  int kernels = 0, copies = 0;
  for (int i = 0; i < plan->kernels.count; i++) {
    kernels += plan->kernels.items[i].is_on_gpu;
    copies += plan->kernels.items[i].is_transfer;
  }
  text_printf(text,
              "%-9s %d of the kernels, in %s, and %d cop%s to or from it; arena %s, weights %s\n",
              "GPU", kernels, unit->devices->language, copies, copies == 1 ? "y" : "ies",
              bytes_string(text->ctx, (double)unit->devices->arena_bytes),
              bytes_string(text->ctx, (double)unit->devices->weight_bytes));
}

void print_summary(Text *text, const Unit *unit, const Quantizing *quantizing) {
  print_ports(text, unit);
  print_size(text, "arena", unit->arena_bytes);
  print_size(text, "weights", unit->weight_bytes);
  if (quantizing)
    print_quantizing(text, quantizing, unit->weight_bytes);
  if (unit->has_weights_file)
    text_printf(text, "%-9s %s\n", "digest", unit->digest);
  if (unit->entries.count == 1)
    print_work(text, &unit->entries.items[0]);
  if (unit->devices)
    print_gpu(text, unit);
  text_printf(text, "%-9s %s\n\n", "target", unit_target_string(unit));
  for (int i = 0; i < unit->entries.count; i++) {
    const RunFunctions functions = run_functions(unit, &unit->entries.items[i]);
    for (int k = 0; k < functions.count; k++)
      text_printf(text, "%s;\n", run_prototype(unit, functions.items[k], true));
  }
  text_puts(text, "\n");
  print_notes(text, unit);
}
