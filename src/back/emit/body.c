// Prints a schedule. The run's arguments are gathered in a frame, so that any piece of it (a task,
// a chain, a stretch of a long list of calls) can be a function of its own.
#include "emit/body.h"

#include <inttypes.h>

#include "base/integer.h"
#include "emit/custom.h"
#include "emit/functions.h"
#include "emit/kernel.h"
#include "emit/names.h"
#include "plan/schedule.h"

enum { MOST_STEPS_IN_A_FUNCTION = 256 }; // C compilers slow down on longer ones

typedef struct {
  Context *ctx;
  Code *file;
  const Plan *plan;
  BodyOptions options;
  KernelSet kernels;
  int functions;
  Dims sizes; // those that a run is given
} Writer;

static const char *argument_name(Context *ctx, Storage storage, int index) {
  return format(ctx, "%s%d",
                storage == IN_INPUT    ? "input"
                : storage == IN_OUTPUT ? "output"
                                       : "variable",
                index);
}

static const char *plus(Context *ctx, const char *base, int64_t offset) {
  return offset ? format(ctx, "%s + %" PRId64, base, offset) : base;
}

static const char *size_member(const void *writer, const Extent *size) {
  const Writer *w = writer;
  if (size->is_computed)
    return format(w->ctx, "count%s", size->name + 1);
  int index = 0;
  while (!string_equal(w->sizes.items[index].extent->text, size->text))
    index++;
  return is_identifier(size->name) ? format(w->ctx, "size_%s", size->name)
                                   : format(w->ctx, "size%d", index);
}

static const char *size_in_frame(const void *writer, const Extent *size) {
  return format(((const Writer *)writer)->ctx, "f->%s", size_member(writer, size));
}

static DimSpelling spelling_of(const Writer *w) {
  return (DimSpelling){size_in_frame, w, "least_size", "greatest_size"};
}

static const char *size_text(const Writer *w, Dim dim) {
  const DimSpelling spelling = spelling_of(w);
  return dim_spell(w->ctx, dim, &spelling);
}

static const char *unshifted_pointer(Writer *w, const Operand *operand, int64_t offset) {
  const Buffer *buffer = buffer_of(operand);
  if (buffer->storage == IN_WEIGHTS)
    return format(w->ctx, "(const %s *)(f->weights + %" PRId64 ")", dtype_c_name(operand->dtype),
                  w->options.weight_offsets[buffer->weight->index] +
                      offset * dtype_size(operand->dtype));
  if (buffer->storage != IN_ARENA)
    return plus(w->ctx,
                format(w->ctx, "f->%s", argument_name(w->ctx, buffer->storage, buffer->index)),
                offset);
  return format(w->ctx, "(%s *)(f->arena + %" PRId64 ")", dtype_c_name(operand->dtype),
                buffer->offset + offset * dtype_size(operand->dtype));
}

static const char *pointer_to(Writer *w, const Operand *operand, int64_t offset) {
  const char *pointer = unshifted_pointer(w, operand, offset);
  return is_shifted(operand)
             ? format(w->ctx, "%s + (%s)", pointer, size_text(w, operand->buffer->shift))
             : pointer;
}

static const char *band_pointer(Writer *w, const Step *chain, const Operand *operand) {
  const char *start = pointer_to(w, operand, 0);
  return chain->tasks == 1
             ? start
             : format(w->ctx, "%s + task * (ptrdiff_t)%" PRId64, start, buffer_of(operand)->band);
}

static int producer_of(const Step *chain, const Operand *operand) {
  int stage = 0;
  while (buffer_at(chain->kernels.items[stage], OPERAND_Y) != buffer_of(operand))
    stage++;
  return stage;
}

static void print_call(Writer *w, Code *code, const Step *step, const Kernel *kernel,
                       const char *range) {
  Text arguments = text_new(w->ctx);
  for (int i = 0; i < kernel->operands.count; i++) {
    const Operand *operand = &kernel->operands.items[i];
    text_puts(&arguments, i ? ", " : "");
    if (buffer_of(operand)->band)
      text_printf(&arguments, "%s, %s", band_pointer(w, step, operand),
                  plus(w->ctx, format(w->ctx, "-band[%d].origin", producer_of(step, operand)),
                       operand->offset));
    else
      text_puts(&arguments, pointer_to(w, operand, operand->offset));
  }
  for (int i = 0; i < kernel->sizes.count; i++)
    text_printf(&arguments, ", %s", size_text(w, kernel->sizes.items[i]));
  if (kernel->origins)
    comment(code, kernel_sources(w->ctx, kernel));
  bool profiled = w->options.profile && step->tasks == 1;
  if (profiled)
    line(code, "PROFILE_BEGIN(%d);", w->options.first_count + kernel->report);
  line(code, "%s(%s%s%s);", emit_kernel(&w->kernels, kernel), text_string(&arguments),
       range ? ", " : "", range ? range : "");
  if (profiled)
    line(code, "PROFILE_END(%d);", w->options.first_count + kernel->report);
}

static void print_custom(Writer *w, Code *code, const Kernel *kernel) {
  const DimSpelling spelling = spelling_of(w);
  Strings pointers = {0};
  for (const Operand *operand = kernel->operands.items; operand <= &LAST(kernel->operands);
       operand++)
    PUSH(w->ctx, &pointers, pointer_to(w, operand, operand->offset));
  if (w->options.profile)
    line(code, "PROFILE_BEGIN(%d);", w->options.first_count + kernel->report);
  emit_custom_call(code, kernel->as.plain.node->as.call, pointers, &spelling);
  if (w->options.profile)
    line(code, "PROFILE_END(%d);", w->options.first_count + kernel->report);
}

// A function is written apart, and follows the kernels and functions that it turns out to need.
static Code open_function(Writer *w, const char *head) {
  Code code = code_new(w->ctx, w->file->cpu);
  open_block(&code, "%s", head);
  return code;
}

static void close_function(Writer *w, Code *code) {
  close_block(code);
  text_append(&w->file->text, code->text.data, code->text.size);
  blank_line(w->file);
}

static const char *new_name(Writer *w, const char *kind) {
  return format(w->ctx, "%s%s_%d", w->options.prefix, kind, w->functions++);
}

static void print_bands(Writer *w, Code *code, const Step *chain) {
  int count = chain->kernels.count;
  line(code, "static const struct %sband bands[][%d] = {", w->options.prefix, count);
  for (int round = 0; round < chain->tasks * chain->rounds; round++) {
    Text row = text_new(w->ctx);
    for (int s = 0; s < count; s++) {
      const Band *band = &chain->bands[round * count + s];
      text_printf(&row, "%s{%d, %d, %d, %d}", s ? ", " : "", (int)band->begin, (int)band->end,
                  (int)band->origin, (int)band->kept);
    }
    line(code, "    {%s},", text_string(&row));
  }
  line(code, "};");
}

static bool keeps_rows(const Step *chain, int stage) {
  for (int round = 0; round < chain->tasks * chain->rounds; round++)
    if (chain->bands[round * chain->kernels.count + stage].kept)
      return true;
  return false;
}

static bool ever_rests(const Step *chain, int stage) {
  for (int round = 0; round < chain->tasks * chain->rounds; round++) {
    const Band *band = &chain->bands[round * chain->kernels.count + stage];
    if (band->begin == band->end)
      return true;
  }
  return false;
}

// How far a band has moved since the last round.
static const char *moved(Writer *w, int stage) {
  return format(w->ctx, "(band[%d].origin - rounds[round - 1][%d].origin)", stage, stage);
}

// What the kernel does not write of its band is padding.
static void print_fill(Writer *w, Code *code, const Step *chain, int stage) {
  const Operand *y = &chain->kernels.items[stage]->operands.items[OPERAND_Y];
  open_block(code, "if (round == 0 || %s)", moved(w, stage));
  line(code, "%s(%s + band[%d].kept, %d, (size_t)(%" PRId64 " - band[%d].kept) * sizeof(%s));",
       code->cpu->is_microcontroller ? "band_fill" : "memset", band_pointer(w, chain, y), stage,
       *chain->fills[stage], buffer_of(y)->band, stage, dtype_c_name(y->dtype));
  close_block(code);
}

static void print_rounds(Writer *w, Code *code, const Step *chain) {
  print_bands(w, code, chain);
  line(code, "const struct %sband (*rounds)[%d] = bands + task * %d;", w->options.prefix,
       chain->kernels.count, chain->rounds);
  open_block(code, "for (int round = 0; round < %d; round++)", chain->rounds);
  line(code, "const struct %sband *band = rounds[round];", w->options.prefix);
  const Dim live = kernel_live_range(w->ctx, LAST(chain->kernels));
  if (live.extent) {
    open_block(code, "if (band[%d].begin >= %s)", chain->kernels.count - 1, size_text(w, live));
    line(code, "break;");
    close_block(code);
  }
  for (int s = 0; s < chain->kernels.count; s++) {
    const Kernel *kernel = chain->kernels.items[s];
    const Operand *y = &kernel->operands.items[OPERAND_Y];
    if (keeps_rows(chain, s)) {
      const char *start = band_pointer(w, chain, y);
      open_block(code, "if (band[%d].kept)", s);
      line(code, "%s(%s, %s + %s, (size_t)band[%d].kept * sizeof(%s));",
           code->cpu->is_microcontroller ? "band_move" : "memmove", start, start, moved(w, s), s,
           dtype_c_name(y->dtype));
      close_block(code);
    }
    if (chain->fills && chain->fills[s])
      print_fill(w, code, chain, s);
    const bool is_guarded = ever_rests(chain, s) && !w->options.profile; // which counts on calls
    if (is_guarded)
      open_block(code, "if (band[%d].begin < band[%d].end)", s, s);
    print_call(w, code, chain, kernel, format(w->ctx, "band[%d].begin, band[%d].end", s, s));
    if (is_guarded)
      close_block(code);
  }
  close_block(code);
}

static void print_share(Writer *w, Code *code, const Step *step) {
  line(code, "static const ptrdiff_t ranges[][2] = {");
  for (int i = 0; i < step->tasks; i++)
    line(code, "    {%" PRId64 ", %" PRId64 "},", step->ranges[i].low, step->ranges[i].high);
  line(code, "};");
  const Kernel *kernel = step->kernels.items[0];
  const Dim live = kernel_live_range(w->ctx, kernel);
  if (!live.extent) {
    print_call(w, code, step, kernel, "ranges[task][0], ranges[task][1]");
    return;
  }
  line(code, "const int64_t live = %s;", size_text(w, live));
  for (int i = 0; i < 2; i++)
    line(code, "const ptrdiff_t %s = (ptrdiff_t)(ranges[task][%d] * live / %" PRId64 ");",
         i ? "end" : "begin", i, kernel->range);
  print_call(w, code, step, kernel, "begin, end");
}

// A chain, or a call that threads share, is a function of the task's number.
static void print_tasks(Writer *w, Code *caller, const Step *step) {
  const char *name = new_name(w, step->kind == STEP_CHAIN ? "chain" : "task");
  const Kernel *kernel = step->kernels.items[0];
  Code code = open_function(w, format(w->ctx, "KERNEL void %s(void *frame, int task)", name));
  line(&code, "const struct %sframe *f = frame;", w->options.prefix);
  if (step->kind == STEP_CHAIN)
    print_rounds(w, &code, step);
  else
    print_share(w, &code, step);
  close_function(w, &code);

  if (step->tasks == 1) {
    line(caller, "%s(f, 0);", name);
    return;
  }
  if (w->options.profile)
    line(caller, "PROFILE_BEGIN(%d);", w->options.first_count + kernel->report);
  line(caller, "run_tasks(f->parallel, %s, f, %d);", name, step->tasks);
  if (w->options.profile)
    line(caller, "PROFILE_END(%d);", w->options.first_count + kernel->report);
}

static void print_alternating(Writer *w, Code *code, const Step *step) {
  const Kernel *kernel = step->kernels.items[0];
  open_block(code, "for (int i = 0; i < %d; i++)", (int)kernel->range);
  line(code, "const int panel = f->turns %% 2 ? %d - i : i;", (int)kernel->range - 1);
  print_call(w, code, step, kernel, "panel, panel + 1");
  close_block(code);
}

// From here on, the variable's pointer is to the low end of its last window and its next one.
static void print_ring(Writer *w, Code *code, const Step *step) {
  const Kernel *kernel = step->kernels.items[0];
  const VariableLayout *variable = kernel->as.ring.variable;
  const int64_t slack = variable->ring.slack, moved = kernel->as.ring.step;
  const char *storage = pointer_to(w, &kernel->operands.items[OPERAND_Y], 0);
  const char *end = plus(w->ctx, storage, variable->values);
  const char *start = format(w->ctx, "ring_position(%s, %" PRId64 ")", end, slack);
  if (moved) {
    open_block(code, "if (%s > %" PRId64 ")", start, slack - moved);
    print_call(w, code, step, kernel, NULL);
    close_block(code);
    start = format(w->ctx, "ring_advance(%s, %" PRId64 ")", end, moved);
  }
  if (variable->ring.descends)
    start = format(w->ctx, "(%" PRId64 " - %s)", slack - moved, start);
  line(code, "%s += %s * %" PRId64 ";", storage, start, variable->strides[variable->ring.axis]);
}

static const char *transfer_call(Writer *w, const Kernel *kernel) {
  const bool uploads = buffer_at(kernel, OPERAND_Y)->storage == IN_GPU_ARENA;
  const Operand *host = &kernel->operands.items[uploads ? OPERAND_X : OPERAND_Y];
  const char *here = pointer_to(w, host, 0);
  const char *there =
      format(w->ctx, "%" PRId64, buffer_at(kernel, uploads ? OPERAND_Y : OPERAND_X)->offset);
  return format(w->ctx, "%s_tensor(f->device, %s, %s, %" PRId64 ", %d)", kernel->name,
                uploads ? there : here, uploads ? here : there, buffer_bytes(buffer_of(host)),
                buffer_of(host)->is_gpu_port);
}

// The GPU times its own kernels.
static void print_device_step(Writer *w, Code *code, const Step *step) {
  const Kernel *kernel = step->kernels.items[0];
  const int count = w->options.first_count + kernel->report;
  if (kernel->is_on_gpu && step->batch < 0)
    return;
  if (w->options.profile && !kernel->is_on_gpu)
    line(code, "PROFILE_BEGIN(%d);", count);
  line(code, "if ((f->status = %s) != 0)",
       kernel->is_on_gpu ? format(w->ctx, "launch_batch(f->device, %d)", step->batch)
                         : transfer_call(w, kernel));
  line(code, "  return f->status;");
  if (w->options.profile && kernel->is_on_gpu)
    line(code, "PROFILE_ADD(%d, 0, 1), PROFILE_ADD(%d, 1, f->device->nanoseconds);", count, count);
  else if (w->options.profile)
    line(code, "PROFILE_END(%d);", count);
}

static void print_block(Writer *w, Code *code, const Block *block);

static void print_unless(Code *code, const char *condition, const char *statement) {
  open_block(code, "if (!%s)", condition);
  line(code, "%s;", statement);
  close_block(code);
}

static void print_control(Writer *w, Code *code, const Step *step) {
  const char *selector =
      format(w->ctx, "*(%s)", pointer_to(w, &step->selector, step->selector.offset));
  if (step->kind == STEP_CHECK) {
    comment(code, w->plan->program->errors.items[step->code - 1]);
    print_unless(code, selector,
                 format(w->ctx, "return %d", w->options.error_codes[step->code - 1]));
  } else if (step->kind == STEP_BIND) {
    line(code, "%s = %s;", size_in_frame(w, step->size), selector);
  } else if (step->kind == STEP_LOOP) {
    open_block(code, "for (;; f->turns++)");
    print_block(w, code, &step->blocks.items[0]);
    print_unless(code, selector, "break");
    print_block(w, code, &step->blocks.items[1]);
    close_block(code);
  } else {
    open_block(code, "switch (%s)", selector);
    for (int b = 0; b < step->blocks.count; b++) {
      open_block(code,
                 "%s:", b < step->blocks.count - 1 ? format(w->ctx, "case %d", b) : "default");
      print_block(w, code, &step->blocks.items[b]);
      line(code, "break;");
      close_block(code);
    }
    close_block(code);
  }
}

static void print_steps(Writer *w, Code *code, Step *const *steps, int count) {
  for (int i = 0; i < count; i++) {
    const Step *step = steps[i];
    if (step->kind == STEP_CHAIN || step->tasks > 1)
      print_tasks(w, code, step);
    else if (step->alternates)
      print_alternating(w, code, step);
    else if (step->kind == STEP_RING)
      print_ring(w, code, step);
    else if (step->kind == STEP_CUSTOM)
      print_custom(w, code, step->kernels.items[0]);
    else if (step->kind == STEP_DEVICE)
      print_device_step(w, code, step);
    else if (step->kind == STEP_CALL)
      print_call(w, code, step, step->kernels.items[0], NULL);
    else
      print_control(w, code, step);
  }
}

static void print_part(Writer *w, Code *caller, Step *const *steps, int count) {
  const char *name = new_name(w, "part");
  Code code =
      open_function(w, format(w->ctx, "KERNEL int %s(struct %sframe *f)", name, w->options.prefix));
  line(&code, "(void)f;");
  print_steps(w, &code, steps, count);
  line(&code, "return 0;");
  close_function(w, &code);
  print_unless(caller, format(w->ctx, "((f->status = %s(f)) == 0)", name), "return f->status");
}

static void print_block(Writer *w, Code *code, const Block *block) {
  if (block->count <= MOST_STEPS_IN_A_FUNCTION) {
    print_steps(w, code, block->items, block->count);
    return;
  }
  for (int first = 0; first < block->count; first += MOST_STEPS_IN_A_FUNCTION)
    print_part(w, code, block->items + first,
               (int)min64(block->count - first, MOST_STEPS_IN_A_FUNCTION));
}

// A parameter of the body, and a member of its frame.
typedef struct {
  const char *type, *name;
  const char *meaning; // or null
} Member;

typedef Array(Member) Members;

static Member port_member(Context *ctx, const Port *port, Storage storage, int index,
                          bool written) {
  return (Member){format(ctx, "%s%s", written ? "" : "const ", dtype_c_name(port->dtype)),
                  argument_name(ctx, storage, index), port->name};
}

static Members members_of(const Plan *plan) {
  const Program *program = plan->program;
  Context *ctx = program->ctx;
  Members members = {0};
  PUSH(ctx, &members, (Member){"const unsigned char", "weights", NULL});
  PUSH(ctx, &members, (Member){"char", "arena", NULL});
  if (plan->options.offload)
    PUSH(ctx, &members, (Member){"device_handle", "device", NULL});
  if (program_has_sizes(program))
    PUSH(ctx, &members,
         (Member){"int64_t", "sizes", "those of the inputs, then those of the outputs"});
  for (int i = 0; i < program->inputs.count; i++)
    PUSH(ctx, &members, port_member(ctx, &program->inputs.items[i], IN_INPUT, i, false));
  for (int i = 0; i < program->outputs.count; i++)
    PUSH(ctx, &members, port_member(ctx, &program->outputs.items[i], IN_OUTPUT, i, true));
  for (int i = 0; i < program->variables.count; i++) {
    const Variable *variable = &program->variables.items[i];
    PUSH(ctx, &members, port_member(ctx, &variable->port, IN_VARIABLE, i, variable->written));
  }
  if (plan->options.threads > 1)
    PUSH(ctx, &members, (Member){"const parallel_for", "parallel", NULL});
  return members;
}

const char *body_prototype(const Plan *plan, const char *prefix) {
  Context *ctx = plan->program->ctx;
  const Members members = members_of(plan);
  Strings parameters = {0};
  for (int i = 0; i < members.count; i++)
    PUSH(ctx, &parameters, format(ctx, "%s *%s", members.items[i].type, members.items[i].name));
  return wrapped_call(ctx, format(ctx, "static int %sevaluate", prefix), parameters);
}

static void declare_bound_sizes(Writer *w, const Block *block, Text *values) {
  for (int i = 0; i < block->count; i++) {
    const Step *step = block->items[i];
    for (int b = 0; b < step->blocks.count; b++)
      declare_bound_sizes(w, &step->blocks.items[b], values);
    if (step->kind == STEP_BIND) {
      line(w->file, "ptrdiff_t %s;", size_member(w, step->size));
      text_puts(values, ", 0");
    }
  }
}

static void report_sizes(Writer *w, Code *code) {
  const Dims reported = program_output_sizes(w->plan->program);
  for (int i = 0; i < reported.count; i++)
    line(code, "sizes[%d] = %s;", w->sizes.count + i, size_text(w, reported.items[i]));
}

// Returns the values that start a frame.
static const char *print_frame(Writer *w) {
  const Members members = members_of(w->plan);
  Text values = text_new(w->ctx);
  text_puts(&values, "0, 0");
  open_block(w->file, "struct %sframe", w->options.prefix);
  line(w->file, "int status;");
  line(w->file, "unsigned turns; /* of loops so far */");
  for (const Member *member = members.items; member < members.items + members.count; member++) {
    if (member->meaning)
      comment(w->file, member->meaning);
    line(w->file, "%s *%s;", member->type, member->name);
    text_printf(&values, ", %s", member->name);
  }
  for (int i = 0; i < w->sizes.count; i++) {
    line(w->file, "ptrdiff_t %s;", size_member(w, w->sizes.items[i].extent));
    text_printf(&values, ", (ptrdiff_t)sizes[%d]", i);
  }
  declare_bound_sizes(w, &w->plan->schedule->body, &values);
  w->file->depth--;
  line(w->file, "};\n");
  return text_string(&values);
}

// What no number in a table of bands exceeds.
static int64_t largest_in_bands(const Block *block) {
  int64_t largest = 0;
  for (int i = 0; i < block->count; i++) {
    const Step *step = block->items[i];
    const int count =
        step->kind == STEP_CHAIN ? step->tasks * step->rounds * step->kernels.count : 0;
    for (int k = 0; k < count; k++)
      largest = max64(largest,
                      max64(step->bands[k].end, max64(step->bands[k].origin, step->bands[k].kept)));
    for (int b = 0; b < step->blocks.count; b++)
      largest = max64(largest, largest_in_bands(&step->blocks.items[b]));
  }
  return largest;
}

static void print_band_type(Writer *w) {
  comment(w->file, "Kernels of a chain take turns, so that only a band of each tensor between them "
                   "exists. In one round, a kernel computes its units from begin to end. Its band "
                   "then starts at element origin of the tensor; the first kept elements were "
                   "there already, further in.");
  line(w->file, "struct %sband { %s begin, end, origin, kept; };", w->options.prefix,
       largest_in_bands(&w->plan->schedule->body) > UINT16_MAX ? "int32_t" : "uint16_t");
  blank_line(w->file);
}

static bool has_bands(const Schedule *schedule) {
  for (int i = 0; i < schedule->buffers.count; i++)
    if (schedule->buffers.items[i]->band)
      return true;
  return false;
}

void emit_body(Code *code, const Plan *plan, BodyOptions options) {
  Writer w = {code->ctx,
              code,
              plan,
              options,
              {.code = code, .prefix = options.prefix},
              0,
              program_sizes(plan->program)};
  const char *values = print_frame(&w);
  if (has_bands(plan->schedule))
    print_band_type(&w);
  Code body = open_function(&w, body_prototype(plan, options.prefix));
  line(&body, "struct %sframe frame = {%s}, *f = &frame;", options.prefix, values);
  print_block(&w, &body, &plan->schedule->body);
  report_sizes(&w, &body);
  line(&body, "return f->status;");
  close_function(&w, &body);
}
