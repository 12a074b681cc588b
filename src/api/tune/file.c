// A tuning file is protobuf text, with a line for each choice.
#include "api/tune/tune.h"

#include "base/suggest.h"
#include "emit/names.h"
#include "formats/protobuf.h"
#include "tuning.pb-c.h"

enum { TUNING_VERSION = 1 };

static Knob knob_named(Context *ctx, const char *name) {
  const char *names[KNOB_COUNT];
  for (Knob knob = 0; knob < KNOB_COUNT; knob++) {
    names[knob] = knob_name(knob);
    if (string_equal(names[knob], name))
      return knob;
  }
  fail(ctx, "there is no knob '%s'%s", name, suggest(ctx, name, names, KNOB_COUNT));
}

void tuning_read(Tuning *tuning, const char *path) {
  Context *ctx = tuning->ctx;
  const Bytes bytes = file_read(ctx, path);
  subject_push(ctx, path);
  const TuningFile *file = proto_parse_text(ctx, &tuning_file__descriptor, bytes);
  if (file->version != TUNING_VERSION)
    fail(ctx, "expected 'version: %d', found version %d", TUNING_VERSION, file->version);
  for (size_t i = 0; i < file->n_choice; i++) {
    const TunedChoice *line = file->choice[i];
    Choice *choice = tuning_choice(tuning, line->cpu, line->kernel, knob_named(ctx, line->knob));
    if (line->n_value < 1 || line->n_value > 2)
      fail(ctx, "the %s of '%s': expected one or two values, found %zu", line->knob, line->kernel,
           line->n_value);
    choice->is_set = true;
    choice->setting = (Setting){line->value[0], line->n_value > 1 ? line->value[1] : 0};
  }
  subject_pop(ctx);
}

const char *tuning_text(const Tuning *tuning) {
  Context *ctx = tuning->ctx;
  Text text = text_new(ctx);
  text_printf(&text, "# Measured by ingot --tune. A build follows it with --tuning FILE.\n");
  text_printf(&text, "version: %d\n", TUNING_VERSION);
  for (int i = 0; i < tuning->choices.count; i++) {
    const Choice *choice = tuning->choices.items[i];
    const long long value = choice->setting.value, across = choice->setting.across;
    if (choice->is_set)
      text_printf(&text, "choice { cpu: %s kernel: %s knob: \"%s\" value: %s }\n",
                  string_literal(ctx, choice->cpu), string_literal(ctx, choice->subject),
                  knob_name(choice->knob),
                  across ? format(ctx, "[%lld, %lld]", value, across) : format(ctx, "%lld", value));
  }
  return text_string(&text);
}
