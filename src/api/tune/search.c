// Tunes a knob at a time. One build tries the next setting in every kernel at once, and races the
// best build so far, kernel by kernel. The two take turns, so a busy machine slows both alike.
// Kernels also affect each other, so a knob's winners stay only if the whole model gains by them.
#include "api/tune/tune.h"

#include <math.h>

#include "api/measure.h"
#include "base/clock.h"

enum {
  USUAL_SECONDS = 60,
  MOST_RIVALS = 4, // of one choice
  FEWEST_TURNS = 5,
};
static const double RACE_SECONDS = 0.4;
static const double KERNEL_GAIN = 0.02, MODEL_GAIN = 0.003; // anything less may be noise

// The module, built with the choices of the moment and loaded.
typedef struct {
  Context *ctx; // its own, so that its weights go when it has lost
  Instance *instance;
  const Library *library;
  Array(Choice) choices; // as its plans left them
  double **seconds;      // by entry and kernel: the least of any turn
} Build;

typedef struct {
  Context *ctx;
  const Module *module;
  BuildOptions options;
  Context *voice; // for progress, while the builds' own is silenced
  int64_t start, budget;
  double build_seconds; // the longest that a build and its race took
} Search;

static void drop_build(void *argument) {
  Build *build = argument;
  context_destroy(build->ctx);
  build->ctx = NULL;
}

static void load_build(Context *ctx, void *argument) {
  Build *build = argument;
  build->instance = instance_of_library(ctx, build->library);
  build->seconds = NEW_ARRAY(ctx, double *, build->instance->entries.count);
  for (int i = 0; i < build->instance->entries.count; i++) {
    const Plan *plan = library_plan(build->library, i);
    make_up_buffers(&build->instance->entries.items[i], plan->program);
    build->seconds[i] = NEW_ARRAY(ctx, double, plan->kernels.count);
  }
}

static Context *new_context(Context *ctx) {
  Context *made = context_create();
  if (!made)
    fail_as(ctx, FAILURE_MEMORY, "out of memory");
  return made;
}

static Build *make_build(const Search *search) {
  Context *ctx = search->ctx;
  Tuning *tuning = search->options.tuning;
  tuning_forget_plans(tuning);
  Build *build = NEW(ctx, Build);
  const Library library = library_build(ctx, search->module, &search->options);
  build->library = duplicate(ctx, &library, sizeof library);
  for (int i = 0; i < tuning->choices.count; i++)
    PUSH(ctx, &build->choices, *tuning->choices.items[i]);
  cleanup_add(ctx, drop_build, build);
  build->ctx = new_context(ctx);
  if (!attempt(build->ctx, load_build, build))
    fail_as(ctx, failure_kind(build->ctx), "%s", failure_message(build->ctx));
  return build;
}

// The first run only refills the caches.
static void take_turn(Context *ctx, Build *build, bool is_first) {
  for (int i = 0; i < build->instance->entries.count; i++) {
    ingot_module *entry = &build->instance->entries.items[i];
    run_profiled(ctx, entry, "--tune");
    run_profiled(ctx, entry, "--tune");
    for (int k = 0; k < ingot_module_kernel_count(entry); k++) {
      const double seconds = ingot_module_kernel(entry, k)->seconds;
      build->seconds[i][k] = is_first ? seconds : fmin(build->seconds[i][k], seconds);
    }
  }
}

static void race(Context *ctx, Build *a, Build *b) {
  const int64_t start = clock_nanoseconds();
  for (int turn = 0; turn < FEWEST_TURNS || seconds_since(start) < RACE_SECONDS; turn++) {
    take_turn(ctx, a, turn == 0);
    take_turn(ctx, b, turn == 0);
  }
}

static double model_seconds(const Build *build) {
  double seconds = 0;
  for (int i = 0; i < build->instance->entries.count; i++)
    for (int k = 0; k < library_plan(build->library, i)->kernels.count; k++)
      seconds += build->seconds[i][k];
  return seconds;
}

// Kernels of plans that were given up, as for a limit on the arena, are in no report.
static double choice_seconds(const Build *build, int index) {
  const Choice *choice = &build->choices.items[index];
  double seconds = 0;
  for (int k = 0; k < choice->kernels.count; k++)
    for (int i = 0; i < build->instance->entries.count; i++) {
      const Kernel *kernel = choice->kernels.items[k];
      const Plan *plan = library_plan(build->library, i);
      if (kernel->report < plan->kernels.count &&
          plan->kernels.items[kernel->report].description == kernel->description)
        seconds += build->seconds[i][kernel->report];
    }
  return seconds;
}

static bool has_time_for(const Search *search, int builds) {
  const double spent = seconds_since(search->start);
  progress_through(search->voice, "tuning, in seconds", (int64_t)fmin(spent, search->budget - 1.0),
                   search->budget);
  return spent + builds * search->build_seconds < (double)search->budget;
}

static Build *challenge(Search *search, Build *best) {
  const int64_t start = clock_nanoseconds();
  Build *rival = make_build(search);
  race(search->ctx, best, rival);
  search->build_seconds = fmax(search->build_seconds, seconds_since(start));
  return rival;
}

// Gives each choice of the knob the setting at its place among those offered, or if it has no such
// place, the cost model's. Returns whether any has another than that.
static bool set_knob(Tuning *tuning, const Build *best, Knob knob, const int *places, int place) {
  bool differs = false;
  for (int i = 0; i < best->choices.count; i++) {
    const Settings offered = best->choices.items[i].offered;
    Choice *choice = tuning->choices.items[i];
    const int at = places ? places[i] : place;
    if (choice->knob != knob || !offered.count)
      continue;
    choice->is_set = at > 0 && at < offered.count;
    choice->setting = offered.items[choice->is_set ? at : 0];
    differs |= choice->is_set;
  }
  return differs;
}

static Build *tune_knob(Search *search, Build *best, Knob knob) {
  Tuning *tuning = search->options.tuning;
  int *winners = NEW_ARRAY(search->ctx, int, best->choices.count);
  double *gains = NEW_ARRAY(search->ctx, double, best->choices.count);
  for (int place = 1;
       place <= MOST_RIVALS && has_time_for(search, 2) && set_knob(tuning, best, knob, NULL, place);
       place++) {
    Build *rival = challenge(search, best);
    for (int i = 0; i < best->choices.count; i++) {
      const Choice *tried = &rival->choices.items[i];
      const double seconds =
          tried->knob == knob && tried->is_followed ? choice_seconds(rival, i) : 0;
      const double gain = seconds > 0 ? 1 - seconds / choice_seconds(best, i) : 0;
      if (gain > fmax(gains[i], KERNEL_GAIN)) {
        gains[i] = gain;
        winners[i] = place;
      }
    }
    drop_build(rival);
  }
  if (!set_knob(tuning, best, knob, winners, 0))
    return best;
  Build *rival = challenge(search, best);
  const bool wins = model_seconds(rival) < (1 - MODEL_GAIN) * model_seconds(best);
  if (!wins)
    set_knob(tuning, best, knob, NULL, 0);
  drop_build(wins ? best : rival);
  return wins ? rival : best;
}

// What the file had for this model and machine is measured anew. The rest of it stays.
static Build *build_untuned(const Search *search) {
  Tuning *tuning = search->options.tuning;
  for (;;) {
    Build *build = make_build(search);
    bool was_followed = false;
    for (int i = 0; i < tuning->choices.count; i++) {
      Choice *choice = tuning->choices.items[i];
      was_followed |= choice->is_followed;
      choice->is_set &= !choice->offered.count;
    }
    if (!was_followed)
      return build;
    drop_build(build);
  }
}

static void search_knobs(Context *ctx, void *argument) {
  (void)ctx;
  Search *search = argument;
  has_time_for(search, 0);
  Build *best = build_untuned(search);
  search->build_seconds = seconds_since(search->start) + RACE_SECONDS;
  for (Knob knob = 0; knob < KNOB_COUNT; knob++)
    best = tune_knob(search, best, knob);
  drop_build(best);
  tuning_forget_plans(search->options.tuning);
}

void tuning_search(const ingot_job *job, const Module *module, const BuildOptions *options) {
  Context *ctx = module->ctx;
  Search search = {ctx,
                   module,
                   *options,
                   new_context(ctx),
                   clock_nanoseconds(),
                   .budget = job->tune.seconds ? job->tune.seconds : USUAL_SECONDS};
  search.options.profile = true;
  search.options.uses_cache = search.options.no_pool = false;
  job_listen_to(job, search.voice);
  context_listen(ctx, (Listener){0});
  const bool succeeded = attempt(ctx, search_knobs, &search);
  context_destroy(search.voice);
  job_listen_to(job, ctx);
  if (!succeeded)
    fail_again(ctx);
}
