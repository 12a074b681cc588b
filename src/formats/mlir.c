// MLIR bytecode is a header and sections: strings, the names of dialects and ops, attributes and
// types, the attributes of each op ("properties"), and the ops, which refer to all those by index.
#include "formats/mlir.h"

#include <string.h>

#include "formats/wire.h"

#define MAGIC "ML\xefR"

// The version of the bytecode that brought each feature.
enum {
  WITH_DIALECT_VERSIONS = 1,
  WITH_NESTED_SECTIONS,
  WITH_USE_ORDERS,
  WITH_OPTIONAL_LOCATIONS,
  WITH_PROPERTIES,
  NEWEST_VERSION
};

enum { STRINGS, DIALECTS, ENTRIES, ENTRY_SIZES, OPS, PROPERTIES = 8, SECTION_COUNT };

enum {
  HAS_ATTRIBUTES = 1,
  HAS_RESULTS = 2,
  HAS_OPERANDS = 4,
  HAS_SUCCESSORS = 8,
  HAS_REGIONS = 16,
  HAS_USE_ORDERS = 32,
  HAS_PROPERTIES = 64
};

enum { MAX_DEPTH = 100, MAX_ATTRIBUTES = 256, LONGEST_NAME = 256 };

// The file numbers values anew within an op that is isolated from those around it. A region takes
// a run of those numbers, and gives them back at its end.
typedef struct {
  Indices numbers; // ours, by the file's; -1 until defined
  int next, end;   // of the innermost region's run
} Numbering;

typedef struct {
  MlirTables tables;
  Context *ctx;
  const uint8_t *start;
  uint64_t version;
  Strings dialects;
  Array(OpSchema) schemas;
  Array(Bytes) properties;
  size_t values_left; // that a file of this size can define
  HloModule *module;
  HloFunction *function; // that is being read
} Reader;

bool is_mlir_bytecode(Bytes bytes) { return bytes_start_with(bytes, MAGIC); }

void mlir_damaged(Context *ctx, const char *problem) {
  fail(ctx, "the StableHLO bytecode is cut short or damaged: %s", problem);
}

void mlir_descend(MlirTables *t) {
  if (++t->depth > MAX_DEPTH)
    mlir_damaged(t->ctx, "its parts nest too deeply");
}

Bytes mlir_bytes(Context *ctx, Bytes *rest, uint64_t size) {
  Bytes taken;
  if (!take_bytes(rest, size, &taken))
    mlir_damaged(ctx, "a part of it ends too soon");
  return taken;
}

static int read_byte(Context *ctx, Bytes *rest) { return mlir_bytes(ctx, rest, 1).data[0]; }

// The first byte's trailing zeros count the bytes that follow.
uint64_t mlir_number(Context *ctx, Bytes *rest) {
  const unsigned first = (unsigned)read_byte(ctx, rest);
  const int more = __builtin_ctz(first | 0x100);
  const uint64_t tail = load_little(mlir_bytes(ctx, rest, (uint64_t)more).data, more);
  return first ? (tail << 8 | first) >> (more + 1) : tail;
}

static int checked_count(Context *ctx, uint64_t count, const Bytes *rest) {
  if (count > rest->size || count > INT32_MAX / 2)
    mlir_damaged(ctx, "it counts more items than it holds");
  return (int)count;
}

int mlir_count(Context *ctx, Bytes *rest) {
  return checked_count(ctx, mlir_number(ctx, rest), rest);
}

int mlir_checked_index(Context *ctx, uint64_t index, int count) {
  if (index >= (uint64_t)count)
    mlir_damaged(ctx, "it refers to something that it lacks");
  return (int)index;
}

int mlir_index(Context *ctx, Bytes *rest, int count) {
  return mlir_checked_index(ctx, mlir_number(ctx, rest), count);
}

// A number, with a flag in its lowest bit if the version has one there.
static uint64_t read_flagged(Context *ctx, Bytes *rest, bool has_flag, bool *flag) {
  const uint64_t number = mlir_number(ctx, rest);
  *flag = has_flag && (number & 1);
  return number >> has_flag;
}

static Bytes read_section(const Reader *r, Bytes *rest, int *id) {
  enum { IS_ALIGNED = 0x80 };
  const int head = read_byte(r->ctx, rest);
  const uint64_t size = mlir_number(r->ctx, rest);
  const uint64_t alignment = head & IS_ALIGNED ? mlir_number(r->ctx, rest) : 1;
  mlir_bytes(r->ctx, rest, (uint64_t)(r->start - rest->data) & (alignment - 1));
  *id = head & ~IS_ALIGNED;
  return mlir_bytes(r->ctx, rest, size);
}

// Tables

// Their sizes come first, from the last string's to the first's.
static void read_strings(Reader *r, Bytes rest) {
  Strings *strings = &r->tables.strings;
  strings->count = mlir_count(r->ctx, &rest);
  strings->items = NEW_ARRAY(r->ctx, const char *, strings->count);
  r->tables.lengths = NEW_ARRAY(r->ctx, size_t, strings->count);
  for (int i = strings->count - 1; i >= 0; i--) {
    const uint64_t size = mlir_number(r->ctx, &rest);
    if (size < 1 || size > rest.size || rest.data[rest.size - 1])
      mlir_damaged(r->ctx, "a string has no end");
    rest.size -= size;
    strings->items[i] = (const char *)rest.data + rest.size;
    r->tables.lengths[i] = (size_t)size - 1;
  }
}

static const char *shortened(Context *ctx, const char *text) {
  return memchr(text, 0, LONGEST_NAME) ? text : string_from(ctx, text, LONGEST_NAME);
}

static const char *read_name(const Reader *r, Bytes *rest, bool has_flag, bool *flag) {
  const uint64_t index = read_flagged(r->ctx, rest, has_flag, flag);
  const Strings *strings = &r->tables.strings;
  return shortened(r->ctx, strings->items[mlir_checked_index(r->ctx, index, strings->count)]);
}

static const char *read_dialect(const Reader *r, Bytes *rest) {
  return r->dialects.items[mlir_index(r->ctx, rest, r->dialects.count)];
}

static void read_dialects(Reader *r, Bytes rest) {
  Context *ctx = r->ctx;
  bool flag;
  for (int i = mlir_count(ctx, &rest), id; i > 0; i--) {
    PUSH(ctx, &r->dialects, read_name(r, &rest, r->version >= WITH_DIALECT_VERSIONS, &flag));
    if (flag)
      read_section(r, &rest, &id);
    if (string_equal(LAST(r->dialects), "func"))
      fail_as(ctx, FAILURE_UNSUPPORTED,
              "this is MLIR bytecode, but not StableHLO's portable form\nhint: save "
              "jax.export.export(...).serialize(), or stablehlo.serialize_portable_artifact(...)");
  }
  if (r->version >= WITH_OPTIONAL_LOCATIONS)
    mlir_number(ctx, &rest); // the count of op names
  while (rest.size) {
    const char *dialect = read_dialect(r, &rest);
    for (int i = mlir_count(ctx, &rest); i > 0; i--)
      PUSH(ctx, &r->schemas,
           mlir_op_schema(ctx, dialect, read_name(r, &rest, r->version >= WITH_PROPERTIES, &flag)));
  }
}

static MlirEntries read_entries(const Reader *r, int count, Bytes *sizes, Bytes *data) {
  MlirEntries entries = {0};
  while (entries.count < count) {
    const char *name = read_dialect(r, sizes);
    const Dialect dialect = string_equal(name, "vhlo")      ? DIALECT_VHLO
                            : string_equal(name, "builtin") ? DIALECT_BUILTIN
                                                            : DIALECT_OTHER;
    for (int i = mlir_count(r->ctx, sizes); i > 0; i--) {
      bool is_encoded;
      const Bytes bytes = mlir_bytes(r->ctx, data, read_flagged(r->ctx, sizes, true, &is_encoded));
      PUSH(r->ctx, &entries, (MlirEntry){is_encoded ? dialect : DIALECT_OTHER, .bytes = bytes});
    }
  }
  return entries;
}

static void read_tables(Reader *r, Bytes *sections) {
  Context *ctx = r->ctx;
  read_strings(r, sections[STRINGS]);
  read_dialects(r, sections[DIALECTS]);
  Bytes *sizes = &sections[ENTRY_SIZES], *rest = &sections[PROPERTIES];
  const int attribute_count = mlir_count(ctx, sizes), type_count = mlir_count(ctx, sizes);
  r->tables.attributes = read_entries(r, attribute_count, sizes, &sections[ENTRIES]);
  r->tables.types = read_entries(r, type_count, sizes, &sections[ENTRIES]);
  for (int i = rest->size ? mlir_count(ctx, rest) : 0; i > 0; i--)
    PUSH(ctx, &r->properties, mlir_bytes(ctx, rest, mlir_number(ctx, rest)));
}

// Ops

static int define_value(Reader *r, Numbering *n, uint64_t type, const char *name) {
  if (!r->function || n->next == n->end)
    mlir_damaged(r->ctx, "it defines more values than it has room for");
  PUSH(r->ctx, &r->function->values, (HloValue){mlir_type_at(&r->tables, type), name});
  return n->numbers.items[n->next++] = r->function->values.count - 1;
}

static int read_operand(const Reader *r, Bytes *rest, const Numbering *n) {
  const int value = n->numbers.items[mlir_index(r->ctx, rest, n->numbers.count)];
  if (value < 0)
    mlir_damaged(r->ctx, "a value is used before it is defined");
  return value;
}

static const char *read_location(Reader *r, Bytes *rest) {
  const HloAttribute *location = mlir_attribute(&r->tables, rest);
  return location->kind == HLO_LOCATION && location->text ? shortened(r->ctx, location->text)
                                                          : NULL;
}

static void skip_use_orders(Context *ctx, Bytes *rest, int value_count) {
  for (int i = value_count > 1 ? mlir_count(ctx, rest) : 1; i > 0; i--) {
    if (value_count > 1)
      mlir_number(ctx, rest);
    for (uint64_t uses = mlir_number(ctx, rest) >> 1; uses > 0; uses--)
      mlir_number(ctx, rest);
  }
}

static void read_attributes(Reader *r, Bytes *rest, int mask, Strings names, HloOp *op) {
  if (mask & HAS_ATTRIBUTES)
    op->others = mlir_attribute(&r->tables, rest)->fields;
  if (op->others.count > MAX_ATTRIBUTES)
    mlir_damaged(r->ctx, "an op has too many attributes");
  if (!(mask & HAS_PROPERTIES))
    return;
  Bytes own = r->properties.items[mlir_index(r->ctx, rest, r->properties.count)];
  for (int i = 0; i < names.count; i++)
    PUSH(r->ctx, &op->own, (HloField){names.items[i], mlir_attribute(&r->tables, &own)});
  if (names.count && own.size)
    mlir_damaged(r->ctx, "an op has more attributes than its type");
}

static HloRegion read_region(Reader *r, Bytes *rest, Numbering *n);

static void read_regions(Reader *r, Bytes *rest, Numbering *n, HloOp *op) {
  bool is_isolated;
  const int count = checked_count(r->ctx, read_flagged(r->ctx, rest, true, &is_isolated), rest);
  int id;
  Bytes section;
  if (is_isolated && r->version >= WITH_NESTED_SECTIONS) {
    section = read_section(r, rest, &id);
    rest = &section;
  }
  Numbering own = {0};
  mlir_descend(&r->tables);
  for (int i = 0; i < count; i++)
    PUSH(r->ctx, &op->regions, read_region(r, rest, is_isolated ? &own : n));
  r->tables.depth--;
}

static void read_function(Reader *r, Bytes *rest, Numbering *n, HloOp *op) {
  Context *ctx = r->ctx;
  HloFunction *function = r->function = NEW(ctx, HloFunction);
  read_regions(r, rest, n, op);
  r->function = NULL;
  function->name = hlo_text(hlo_attribute(op, "sym_name"));
  if (!function->name || op->regions.count != 1)
    mlir_damaged(ctx, "a function lacks its name or its body");
  function->op = duplicate(ctx, op, sizeof *op);
  PUSH(ctx, &r->module->functions, function);
  map_put(ctx, &r->module->functions_by_name, function->name, function);
}

// JAX starts each name with the functions that were traced: "jit(f)/jit(main)/Dense_0/add".
static const char *without_tracers(const char *name) {
  while (starts_with(name, "jit(") && strstr(name, ")/"))
    name = strstr(name, ")/") + 2;
  return name;
}

static HloOp read_op(Reader *r, Bytes *rest, Numbering *n) {
  Context *ctx = r->ctx;
  const OpSchema *schema = &r->schemas.items[mlir_index(ctx, rest, r->schemas.count)];
  const int mask = read_byte(ctx, rest);
  const char *location = read_location(r, rest);
  HloOp op = {schema->type, .name = location ? without_tracers(location) : schema->type};
  read_attributes(r, rest, mask, schema->attributes, &op);
  Bytes types = *rest;
  const int result_count = mask & HAS_RESULTS ? mlir_count(ctx, rest) : 0;
  for (int i = 0; i < result_count; i++)
    mlir_number(ctx, rest);
  for (int i = mask & HAS_OPERANDS ? mlir_count(ctx, rest) : 0; i > 0; i--)
    PUSH(ctx, &op.inputs, read_operand(r, rest, n));
  if (mask & HAS_SUCCESSORS)
    mlir_damaged(ctx, "an op jumps to another");
  if (mask & HAS_USE_ORDERS)
    skip_use_orders(ctx, rest, result_count);
  if (mask & HAS_REGIONS)
    (!r->function && string_equal(op.type, "func") ? read_function : read_regions)(r, rest, n, &op);
  // Only now, so that neither the op nor its regions can use its results.
  for (int i = result_count ? mlir_count(ctx, &types) : 0; i > 0; i--)
    PUSH(ctx, &op.outputs, define_value(r, n, mlir_number(ctx, &types), NULL));
  return op;
}

static void read_arguments(Reader *r, Bytes *rest, Numbering *n, HloRegion *region) {
  const bool may_lack_location = r->version >= WITH_OPTIONAL_LOCATIONS;
  for (int i = mlir_count(r->ctx, rest); i > 0; i--) {
    bool has_location;
    const uint64_t type = read_flagged(r->ctx, rest, may_lack_location, &has_location);
    const char *name = has_location || !may_lack_location ? read_location(r, rest) : NULL;
    PUSH(r->ctx, &region->arguments, define_value(r, n, type, name));
  }
  if (r->version >= WITH_USE_ORDERS && read_byte(r->ctx, rest))
    skip_use_orders(r->ctx, rest, region->arguments.count);
}

static HloRegion read_block(Reader *r, Bytes *rest, Numbering *n) {
  HloRegion region = {0};
  bool has_arguments;
  const int count = checked_count(r->ctx, read_flagged(r->ctx, rest, true, &has_arguments), rest);
  if (has_arguments)
    read_arguments(r, rest, n, &region);
  for (int i = 0; i < count; i++)
    PUSH(r->ctx, &region.ops, read_op(r, rest, n));
  if (!r->function)
    return region;
  if (!region.ops.count || !string_equal(LAST(region.ops).type, "return"))
    mlir_damaged(r->ctx, "a region does not return");
  region.results = region.ops.items[--region.ops.count].inputs;
  return region;
}

static HloRegion read_region(Reader *r, Bytes *rest, Numbering *n) {
  if (mlir_number(r->ctx, rest) != 1)
    mlir_damaged(r->ctx, "a region is not one block of ops");
  const Numbering outer = *n;
  const int count = mlir_count(r->ctx, rest);
  if (__builtin_sub_overflow(r->values_left, count, &r->values_left))
    mlir_damaged(r->ctx, "it counts more values than it holds");
  n->next = n->numbers.count;
  n->end = n->next + count;
  while (n->numbers.count < n->end)
    PUSH(r->ctx, &n->numbers, -1);
  const HloRegion region = read_block(r, rest, n);
  n->numbers.count = outer.numbers.count;
  n->next = outer.next;
  n->end = outer.end;
  return region;
}

static void read_header(Reader *r, Bytes *rest) {
  Context *ctx = r->ctx;
  if (!is_mlir_bytecode(*rest))
    mlir_damaged(ctx, "it does not start as bytecode does");
  mlir_bytes(ctx, rest, strlen(MAGIC));
  r->version = mlir_number(ctx, rest);
  if (r->version > NEWEST_VERSION)
    fail_as(ctx, FAILURE_UNSUPPORTED,
            "version %llu of MLIR bytecode is not supported, only 0 to %d",
            (unsigned long long)r->version, NEWEST_VERSION);
  r->module->producer = (const char *)rest->data;
  while (read_byte(ctx, rest))
    continue;
}

const HloModule *hlo_read(Context *ctx, Bytes bytecode) {
  Reader r = {.tables.ctx = ctx,
              .ctx = ctx,
              .start = bytecode.data,
              .values_left = bytecode.size,
              .module = NEW(ctx, HloModule)};
  read_header(&r, &bytecode);
  Bytes sections[SECTION_COUNT] = {0};
  for (int id; bytecode.size;) {
    const Bytes section = read_section(&r, &bytecode, &id);
    sections[mlir_checked_index(ctx, (uint64_t)id, SECTION_COUNT)] = section;
  }
  read_tables(&r, sections);
  read_block(&r, &sections[OPS], &(Numbering){0});
  r.module->main = map_get(&r.module->functions_by_name, "main");
  if (!r.module->main)
    fail(ctx, "the StableHLO module has no function 'main'");
  return r.module;
}
