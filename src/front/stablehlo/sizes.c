// The shapes of a file's inputs. JAX gives each open dimension as a formula of named sizes.
#include <ctype.h>

#include "base/integer.h"
#include "base/words.h"
#include "lower/operand.h"
#include "stablehlo/importer.h"

typedef struct {
  Builder *b;
  Context *ctx;
  HloPorts ports;
  const Request *request;
  Map sizes;       // Dims by name
  Strings unsized; // names that nothing gives a size
} Sizing;

const Feed *hlo_feed(const Request *request, const HloPort *port) {
  for (int i = 0; i < request->feeds.count; i++)
    if (string_equal(request->feeds.items[i].name, port->name))
      return &request->feeds.items[i];
  return NULL;
}

static const char *formula_of(const Sizing *z, const HloPort *port, int axis) {
  const Feed *feed = hlo_feed(z->request, port);
  return feed && feed->size_names[axis] ? feed->size_names[axis] : port->sizes[axis];
}

// The size that the user gives an axis outright, or -1.
static int64_t size_fed(const Sizing *z, const HloPort *port, int axis) {
  const Feed *feed = hlo_feed(z->request, port);
  return feed && feed->has_shape && axis < feed->shape.rank ? feed->shape.dims[axis] : -1;
}

static bool is_name(const char *text) {
  for (const char *c = text; *c; c++)
    if (!isalnum((unsigned char)*c) && *c != '_')
      return false;
  return !isdigit((unsigned char)*text);
}

// Of a sum of products of numbers and names, "2*h*w - 1". False for any other formula.
static bool evaluate(Context *ctx, const char *formula, Dim (*size)(void *data, const char *name),
                     void *data, Dim *sum) {
  const Strings words = split(ctx, formula, " ");
  int64_t sign = 1, number;
  *sum = dim_fixed(0);
  for (int i = 0; i < words.count; i++) {
    if (string_equal(words.items[i], "+") || string_equal(words.items[i], "-")) {
      sign = *words.items[i] == '-' ? -1 : 1;
      continue;
    }
    const Strings factors = split(ctx, words.items[i], "*");
    Dim term = dim_fixed(sign);
    for (int k = 0; k < factors.count; k++) {
      const bool is_number = parse_count(factors.items[k], &number) && number <= MAX_SIZE;
      if (!is_number && !is_name(factors.items[k]))
        return false;
      term = dim_mul(ctx, term, is_number ? dim_fixed(number) : size(data, factors.items[k]));
    }
    *sum = dim_add(ctx, *sum, term);
  }
  return true;
}

static void set_size(Sizing *z, const char *name, Dim size) {
  map_put(z->ctx, &z->sizes, name, duplicate(z->ctx, &size, sizeof size));
}

static const Dim *known_size(Sizing *z, const char *name) {
  const SizeRange *range = size_range_named(z->request->sizes, name);
  if (range && !map_get(&z->sizes, name))
    set_size(z, name, dim_named(z->ctx, name, range->low, range->high));
  return map_get(&z->sizes, name);
}

// A formula's value when its one unknown name has a trial value.
typedef struct {
  Sizing *sizing;
  const char *unknown;
  int64_t value;
  bool has_others;
} Trial;

static Dim trial_size(void *data, const char *name) {
  Trial *trial = data;
  const Dim *known = known_size(trial->sizing, name);
  if (known)
    return *known;
  trial->has_others |= trial->unknown && !string_equal(trial->unknown, name);
  trial->unknown = name;
  return dim_fixed(trial->value);
}

// A size that does not solve it exactly is caught by the module's own assertions.
static void solve(Sizing *z, const char *formula, int64_t size) {
  Trial trial = {.sizing = z};
  Dim at[2];
  for (; trial.value < 2; trial.value++)
    if (!evaluate(z->ctx, formula, trial_size, &trial, &at[trial.value]) || at[trial.value].extent)
      return;
  if (trial.unknown && !trial.has_others && at[1].bound > at[0].bound && at[0].bound > -MAX_SIZE &&
      size >= at[0].bound)
    set_size(z, trial.unknown, dim_fixed((size - at[0].bound) / (at[1].bound - at[0].bound)));
}

static bool is_batch(const Sizing *z, const char *name) {
  bool leads = false;
  for (const HloPort *port = z->ports.items; port < z->ports.items + z->ports.count; port++)
    for (int axis = 0; axis < port->type->shape.rank; axis++) {
      if (!port->sizes[axis] || !string_equal(port->sizes[axis], name))
        continue;
      if (axis > 0)
        return false;
      leads = true;
    }
  return leads;
}

static Dim batch_size(const Sizing *z, const char *subject, const char *option) {
  if (!z->request->batch)
    PUSH(z->ctx, &z->b->program->notes,
         format(z->ctx, "'%s' has a batch size of 1; %s sets another", subject, option));
  return dim_fixed(z->request->batch ? z->request->batch : 1);
}

typedef struct {
  Sizing *sizing;
  const HloPort *port;
} Asker;

static Dim settled_size(void *data, const char *name) {
  const Asker *asker = data;
  Sizing *z = asker->sizing;
  if (!known_size(z, name) && is_batch(z, name))
    set_size(z, name, batch_size(z, asker->port->name, format(z->ctx, "--dim %s=N", name)));
  if (!known_size(z, name)) {
    PUSH(z->ctx, &z->unsized, name);
    set_size(z, name, dim_fixed(1));
  }
  return *known_size(z, name);
}

// A caller gives each dimension outright. So one that is a formula gets a size of its own, from
// which the module works out the rest.
static Dim as_given(Sizing *z, const HloPort *port, int axis, Dim size) {
  Context *ctx = z->ctx;
  if (!size.extent || size.extent->kind == EXTENT_SIZE)
    return size;
  const char *key = format(ctx, "= %s", size.extent->text);
  const int64_t high = expect_range(ctx, size.extent->text, size.bound, 0, MAX_SIZE);
  if (!map_get(&z->sizes, key))
    set_size(
        z, key,
        dim_named(ctx, format(ctx, "%s_dim%d", port->name, axis), max64(dim_low(size), 0), high));
  return *(const Dim *)map_get(&z->sizes, key);
}

static Dim open_dim(Sizing *z, const HloPort *port, const Shape *open, int axis) {
  Context *ctx = z->ctx;
  const Feed *feed = hlo_feed(z->request, port);
  const char *formula = formula_of(z, port, axis);
  const int64_t fed = size_fed(z, port, axis);
  Dim size;
  if (shape_dim(open, axis).extent)
    return shape_dim(open, axis);
  if (formula && fed < 0 && evaluate(ctx, formula, settled_size, &(Asker){z, port}, &size))
    return as_given(z, port, axis, size);
  // An array's size yields to a range for it.
  Trial trial = {.sizing = z};
  if (formula && fed >= 0 && feed->dtype_is_hint &&
      evaluate(ctx, formula, trial_size, &trial, &size) && !trial.unknown &&
      (size.extent || size_range_named(z->request->sizes, formula)))
    return as_given(z, port, axis, size);
  if (fed >= 0)
    return dim_fixed(fed);
  if (axis == 0 && !formula)
    return batch_size(z, port->name, "--batch");
  fail(ctx, "its shape, %s, is not fully known\nhint: %s", shape_string(ctx, open),
       open_shape_hint(ctx, port->name, open));
}

static Shape input_shape(Sizing *z, const HloPort *port) {
  Context *ctx = z->ctx;
  const Feed *feed = hlo_feed(z->request, port);
  const Shape *declared = &port->type->shape;
  const Shape *open = feed && feed->has_shape ? &feed->shape : declared;
  if (port->type->is_unranked && open == declared)
    fail(ctx, "its shape is not known\nhint: give it, as in --feed %s=1x8", port->name);
  bool fits = open->rank == declared->rank;
  for (int i = 0; fits && i < open->rank; i++)
    fits = declared->dims[i] < 0 || open->dims[i] < 0 || open->dims[i] == declared->dims[i];
  if (!fits && !port->type->is_unranked)
    fail(ctx, "expected shape %s, found %s", shape_string(ctx, declared), shape_string(ctx, open));
  Shape shape = SCALAR_SHAPE;
  for (int axis = 0; axis < open->rank; axis++)
    shape_push(ctx, &shape,
               !port->type->is_unranked && declared->dims[axis] >= 0
                   ? shape_dim(declared, axis)
                   : open_dim(z, port, open, axis));
  return shape;
}

Shape *hlo_input_shapes(Builder *b, HloPorts ports, const Request *request) {
  Context *ctx = b->ctx;
  Sizing z = {b, ctx, ports, .request = request};
  for (int i = 0; i < ports.count; i++)
    for (int axis = 0; axis < ports.items[i].type->shape.rank; axis++)
      if (ports.items[i].sizes[axis] && size_fed(&z, &ports.items[i], axis) >= 0 &&
          !shape_dim(&hlo_feed(request, &ports.items[i])->shape, axis).extent)
        solve(&z, ports.items[i].sizes[axis], size_fed(&z, &ports.items[i], axis));
  Shape *shapes = NEW_ARRAY(ctx, Shape, ports.count);
  for (int i = 0; i < ports.count; i++) {
    subject_push(ctx, format(ctx, "input '%s'", ports.items[i].name));
    shapes[i] = input_shape(&z, &ports.items[i]);
    subject_pop(ctx);
  }
  Text flags = text_new(ctx);
  for (int i = 0; i < z.unsized.count; i++)
    text_printf(&flags, " --dim '%s=1..512'", z.unsized.items[i]);
  if (z.unsized.count)
    fail(ctx, "nothing gives the size of '%s'\nhint: give a number or a range, as in%s",
         join(ctx, z.unsized, "', '"), text_string(&flags));
  return shapes;
}
