#include "formats/jax_export.h"

#include <string.h>

#include "formats/flatbuffer.h"

// Fields of the FlatBuffer's root, and of the description of an array.
enum { VERSION, INPUTS = 3, PLATFORMS = 9, BYTECODE = 13, KEPT_INPUTS = 15 };
enum { DISTINCT_ARRAYS = 19, INPUT_ARRAYS = 22 };
enum { DIMENSIONS = 1 };

// It has no identifier. Only its start is looked at, so that one that is cut short is still known.
static void check_root(Context *ctx, void *bytes) {
  enum { FAR_OFF_VERSION = 64 };
  const FlatTable root = flat_root(ctx, *(const Bytes *)bytes);
  const int64_t version = flat_int(root, VERSION, 2, 0);
  if (root.field_count <= KEPT_INPUTS || version < 1 || version >= FAR_OFF_VERSION)
    fail(ctx, "it is something else");
}

bool is_hlo_file(Context *ctx, Bytes bytes) {
  return is_mlir_bytecode(bytes) || (bytes.size > 4 && !memcmp(bytes.data + 1, "\0\0\0", 3) &&
                                     attempt(ctx, check_root, &bytes));
}

// One of the attributes of an argument or a result.
static const char *note_on(const HloFunction *f, const char *side, int place, const char *name) {
  const HloAttribute *list = hlo_attribute(f->op, side);
  return list && place < list->fields.count
             ? hlo_text(hlo_field(list->fields.items[place].value, name))
             : NULL;
}

bool hlo_takes_platform(const HloModule *module) {
  const char *role = note_on(module->main, "arg_attrs", 0, "jax.global_constant");
  return role && string_equal(role, "_platform_index") && hlo_body(module->main)->arguments.count;
}

// A path through Python's containers, as a name that a shell leaves alone: p['w'][0] is p.w.0.
static const char *dotted(Context *ctx, const char *path) {
  Text name = text_new(ctx);
  for (; *path; path++)
    if (!strchr("']", *path))
      text_append(&name, *path == '[' ? "." : path, 1);
  return text_string(&name);
}

static void add_port(Context *ctx, HloPorts *ports, Map *taken, const char *path, const char *stem,
                     const HloType *type) {
  const char *name = path && *path ? dotted(ctx, path) : NULL;
  for (int number = ports->count; !name || map_get(taken, name); number++)
    name = format(ctx, "%s%d", stem, number);
  map_put(ctx, taken, name, name);
  PUSH(ctx, ports, (HloPort){name, .type = type});
}

// Where sizes vary, main only works them out, and the function that it wraps has the names.
static const char *argument_path(const HloModule *module, int place) {
  const HloFunction *f = map_get(&module->functions_by_name, "_wrapped_jax_export_main");
  const int from_end = hlo_body(module->main)->arguments.count - place;
  if (!f || hlo_body(f)->arguments.count < from_end)
    f = module->main;
  place = hlo_body(f)->arguments.count - from_end;
  const char *noted = note_on(f, "arg_attrs", place, "jax.arg_info");
  return noted ? noted : f->values.items[hlo_body(f)->arguments.items[place]].name;
}

// The members of a dictionary or a named tuple go by their own names.
static const char *result_path(Context *ctx, const HloFunction *main, int place) {
  const char *path = note_on(main, "res_attrs", place, "jax.result_info");
  if (!path)
    return NULL;
  path += starts_with(path, "result") ? strlen("result") : 0;
  return starts_with(path, "['") || *path == '.' ? path + 1 : format(ctx, "result%s", path);
}

static void find_ports(Context *ctx, HloFile *file) {
  const HloFunction *main = file->module->main;
  const HloRegion *body = hlo_body(main);
  Map taken = {0};
  for (int i = file->takes_platform; i < body->arguments.count; i++)
    add_port(ctx, &file->inputs, &taken, argument_path(file->module, i), "arg",
             main->values.items[body->arguments.items[i]].type);
  map_clear(ctx, &taken);
  for (int i = 0; i < body->results.count; i++)
    add_port(ctx, &file->outputs, &taken, result_path(ctx, main, i), "result",
             main->values.items[body->results.items[i]].type);
}

static FlatTable table_among(Context *ctx, FlatVector tables, int64_t index) {
  if (index < 0 || index >= tables.count)
    fail(ctx, "the file is damaged: it lacks the description of an input");
  return flat_table_at(tables, (int)index);
}

// The module has only those of the function's arguments that it uses. Later files describe equal
// arrays once.
static void find_sizes(Context *ctx, FlatTable root, HloPorts inputs) {
  const FlatVector kept = flat_vector(root, KEPT_INPUTS, 2);
  const FlatVector shared = flat_vector(root, INPUT_ARRAYS, 4);
  const FlatVector arrays =
      flat_vector(root, shared.count ? DISTINCT_ARRAYS : INPUTS, FLAT_OFFSET_SIZE);
  for (int i = 0; i < inputs.count && kept.count == inputs.count; i++) {
    HloPort *port = &inputs.items[i];
    int64_t index = (uint16_t)flat_int_at(kept, i);
    if (shared.count)
      index = index < shared.count ? flat_int_at(shared, (int)index) : -1;
    const FlatTable array = table_among(ctx, arrays, index);
    for (int axis = 0; axis < port->type->shape.rank; axis++) {
      if (port->type->shape.dims[axis] >= 0)
        continue;
      const FlatVector sizes = flat_vector(array, DIMENSIONS, FLAT_OFFSET_SIZE);
      port->sizes[axis] = axis < sizes.count ? flat_string_at(ctx, sizes, axis) : NULL;
    }
  }
}

const HloFile *hlo_file_read(Context *ctx, Bytes bytes) {
  HloFile *file = NEW(ctx, HloFile);
  file->is_from_jax = !is_mlir_bytecode(bytes);
  const FlatTable root = file->is_from_jax ? flat_root(ctx, bytes) : (FlatTable){0};
  file->module = hlo_read(ctx, file->is_from_jax ? flat_bytes(root, BYTECODE) : bytes);
  file->takes_platform = hlo_takes_platform(file->module);
  find_ports(ctx, file);
  find_sizes(ctx, root, file->inputs);
  const FlatVector platforms = flat_vector(root, PLATFORMS, FLAT_OFFSET_SIZE);
  for (int i = 0; i < platforms.count; i++)
    if (string_equal(flat_string_at(ctx, platforms, i), "cpu"))
      file->platform = i;
  return file;
}
