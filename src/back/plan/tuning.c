#include "plan/tuning.h"

const char *knob_name(Knob knob) {
  static const char *const names[KNOB_COUNT] = {
      [KNOB_WINOGRAD] = "winograd",   [KNOB_PAIRING] = "pairing",
      [KNOB_TILE] = "tile",           [KNOB_DEPTH_BLOCKS] = "depth blocks",
      [KNOB_ROW_BLOCK] = "row block", [KNOB_UNROLL] = "unroll",
      [KNOB_PREFETCH] = "prefetch",   [KNOB_ROUNDS] = "rounds"};
  return names[knob];
}

Choice *tuning_choice(Tuning *tuning, const char *cpu, const char *subject, Knob knob) {
  Context *ctx = tuning->ctx;
  const char *key = format(ctx, "%d %s\n%s", knob, cpu, subject);
  Choice *choice = map_get(&tuning->by_key, key);
  if (!choice) {
    choice = NEW(ctx, Choice);
    *choice = (Choice){.cpu = cpu, .subject = subject, .knob = knob};
    map_put(ctx, &tuning->by_key, key, choice);
    PUSH(ctx, &tuning->choices, choice);
  }
  return choice;
}

void tuning_forget_plans(Tuning *tuning) {
  for (int i = 0; i < tuning->choices.count; i++) {
    Choice *choice = tuning->choices.items[i];
    *choice = (Choice){choice->cpu, choice->subject, choice->knob, choice->is_set,
                       .setting = choice->setting};
  }
}

static bool has_setting(Settings settings, Setting wanted) {
  for (int i = 0; i < settings.count; i++)
    if (settings.items[i].value == wanted.value && settings.items[i].across == wanted.across)
      return true;
  return false;
}

Choice *offer(const PlanOptions *options, Knob knob, const char *subject, Settings settings) {
  Context *ctx = options->tuning->ctx;
  // Plans that share weights must agree on their algorithms.
  const Cpu *cpu =
      knob == KNOB_WINOGRAD && options->shared_with ? options->shared_with : options->cpu;
  const char *machine =
      options->threads > 1 ? format(ctx, "%s, %d threads", cpu->name, options->threads) : cpu->name;
  Choice *choice = tuning_choice(options->tuning, machine, subject, knob);
  for (int i = 0; i < settings.count; i++)
    if (!has_setting(choice->offered, settings.items[i]))
      PUSH(ctx, &choice->offered, settings.items[i]);
  return choice;
}

Setting chosen(Choice *choice, Settings settings) {
  if (!choice || !choice->is_set || !has_setting(settings, choice->setting))
    return settings.items[0];
  choice->is_followed = true;
  return choice->setting;
}

void choice_decides(const PlanOptions *options, Choice *choice, const Kernel *kernel) {
  if (choice)
    PUSH(options->tuning->ctx, &choice->kernels, kernel);
}

Setting tuned(const PlanOptions *options, Knob knob, const Kernel *kernel, Settings settings) {
  if (!options->tuning)
    return settings.items[0];
  const char *subject = format(options->tuning->ctx, "%s, %s", kernel->description,
                               dtype_name(kernel->operands.items[OPERAND_X].dtype));
  Choice *choice = offer(options, knob, subject, settings);
  choice_decides(options, choice, kernel);
  return chosen(choice, settings);
}
