#include "emit/weights.h"

#include <string.h>

#include "base/integer.h"
#include "emit/names.h"
#include "emit/weights_file.h"

enum { COLUMNS = 100, LONGEST_ELEMENT = 32 };

void output_code(Output *output, const Code *code) {
  output_write(output, text_string(&code->text), code->text.size);
}

static char *put_text(char *at, const char *text) {
  while (*text)
    *at++ = *text++;
  return at;
}

static char *put_digits(char *at, uint64_t value, unsigned base) {
  char digits[LONGEST_ELEMENT];
  int count = 0;
  do
    digits[count++] = "0123456789abcdef"[value % base];
  while (value /= base);
  while (count)
    *at++ = digits[--count];
  return at;
}

// By hand, since printf() would take most of the time of a compilation.
static char *put_element(char *at, DType dtype, const void *values, int64_t index) {
  int size = dtype_size(dtype);
  if (dtype_kind(dtype) == KIND_SIGNED) {
    int64_t value = element_as_int(dtype, values, index);
    if (value == INT64_MIN)
      return put_text(at, "INT64_MIN");
    return put_digits(put_text(at, value < 0 ? "-" : ""), (uint64_t)(value < 0 ? -value : value),
                      10);
  }
  uint64_t bits = 0;
  memcpy(&bits, (const char *)values + index * size, (size_t)size);
  return size == 1 || bits == 0 ? put_digits(at, bits, 10)
                                : put_digits(put_text(at, "0x"), bits, 16);
}

static void write_elements(Output *output, DType dtype, int64_t count, const void *values) {
  char row[COLUMNS + LONGEST_ELEMENT] = "  ";
  for (int64_t i = 0; i < count;) {
    char *at = row + 2;
    for (; i < count && at - row < COLUMNS - 3 * dtype_size(dtype) - 2; i++)
      at = put_text(put_element(at, dtype, values, i), ",");
    *at++ = '\n';
    output_write(output, row, (size_t)(at - row));
  }
}

static bool is_written_as_bits(DType dtype) { return dtype == DT_F32 || dtype == DT_F64; }

// `name` is declared as a union if the elements are written as bits, and else as an array.
static const char *array_declaration(Context *ctx, const char *name, DType dtype, long long count) {
  if (is_written_as_bits(dtype))
    return format(ctx, "union { uint%d_t bits[%lld]; %s values[%lld]; } %s", 8 * dtype_size(dtype),
                  count, dtype_c_name(dtype), count, name);
  return format(ctx, "%s %s[%lld]", dtype_c_name(dtype), name, count);
}

static void write_text(Output *output, const char *text) {
  output_write(output, text, strlen(text));
}

static void write_initializer(Output *output, DType dtype, int64_t count, const void *values) {
  write_text(output, is_written_as_bits(dtype) ? "{{\n" : "{\n");
  write_elements(output, dtype, count, values);
  write_text(output, is_written_as_bits(dtype) ? "}}" : "}");
}

void write_array(Context *ctx, Output *output, const char *name, DType dtype, int64_t count,
                 const void *values) {
  const char *own = is_written_as_bits(dtype) ? format(ctx, "%s_data", name) : name;
  write_text(output, format(ctx, "static const %s = ", array_declaration(ctx, own, dtype, count)));
  write_initializer(output, dtype, count, values);
  write_text(output, own == name ? ";\n\n"
                                 : format(ctx, ";\nstatic const %s *const %s = %s.values;\n\n",
                                          dtype_c_name(dtype), name, own));
}

// The block

static int64_t weight_bytes(const Weight *weight) {
  return weight->count * dtype_size(weight->dtype);
}

static void fill_from_recipe(Context *ctx, const Weight *weight, void *values) {
  (void)ctx;
  memcpy(values, weight->recipe, (size_t)weight_bytes(weight));
}

const Weight *plain_weight(Unit *unit, DType dtype, int64_t count, const void *values,
                           const char *description) {
  Weight *weight = NEW(unit->ctx, Weight);
  *weight = (Weight){.index = unit->pool.weights.count,
                     .dtype = dtype,
                     .count = count,
                     .description = description,
                     .fill = fill_from_recipe,
                     .recipe = values};
  PUSH(unit->ctx, &unit->pool.weights, weight);
  return weight;
}

bool member_starts_from_values(const Argument *member) {
  const uint8_t *bytes = member->variable->is_seed ? NULL : member->variable->initial;
  const size_t size = tensor_bytes(member->port->dtype, &member->port->shape);
  return bytes && size && (bytes[0] || memcmp(bytes, bytes + 1, size - 1) != 0);
}

// Plain C cannot ask for alignment, and its kernels need none.
static bool aligns_weights(const Unit *unit) { return unit->target->cpus.items[0]->lanes > 1; }

static int64_t first_offset(const Unit *unit) {
  return unit->has_weights_file ? WEIGHTS_HEADER_BYTES : 0;
}

void lay_out_weights(Unit *unit) {
  int64_t *offsets = NEW_ARRAY(unit->ctx, int64_t, unit->pool.weights.count);
  int64_t end = first_offset(unit);
  for (int i = 0; i < unit->pool.weights.count; i++) {
    const Weight *weight = unit->pool.weights.items[i];
    const bool is_aligned = aligns_weights(unit) && weight_bytes(weight) >= ARENA_ALIGN;
    offsets[i] =
        weight->count ? round_up(end, is_aligned ? ARENA_ALIGN : dtype_size(weight->dtype)) : end;
    end = checked_add(unit->ctx, offsets[i], weight_bytes(weight));
    unit->weight_bytes += weight_bytes(weight);
  }
  unit->layout.offsets = offsets;
  unit->layout.bytes = unit->has_weights_file ? round_up(end, ARENA_ALIGN) : end;
}

// The padding before a weight, or before the end.
static int64_t gap_before(const Unit *unit, int index) {
  const int64_t *offsets = unit->layout.offsets;
  return (index < unit->pool.weights.count ? offsets[index] : unit->layout.bytes) -
         (index ? offsets[index - 1] + weight_bytes(unit->pool.weights.items[index - 1])
                : first_offset(unit));
}

// The caller frees the blob.
static void *weight_values(Context *ctx, const Weight *weight) {
  void *values = blob_allocate(ctx, (size_t)weight_bytes(weight));
  weight->fill(ctx, weight, values);
  return values;
}

static void write_in_parts(Context *ctx, Output *output, const Weight *weight) {
  enum { PART_BYTES = 32 << 20 };
  for (int64_t first = 0; first < weight->count;) {
    const Weight part =
        weight->part ? weight->part(ctx, weight, first, PART_BYTES / dtype_size(weight->dtype))
                     : *weight;
    void *values = weight_values(ctx, &part);
    output_write(output, values, (size_t)weight_bytes(&part));
    blob_free(ctx, values);
    first += part.count;
  }
}

void write_packed_weights(const Unit *unit, Output *output) {
  static const char padding[ARENA_ALIGN];
  for (int i = 0; i < unit->pool.weights.count; i++) {
    output_write(output, padding, (size_t)gap_before(unit, i));
    write_in_parts(unit->ctx, output, unit->pool.weights.items[i]);
  }
  output_write(output, padding, (size_t)gap_before(unit, unit->pool.weights.count));
}

// In the source

static void print_weight_comment(Code *code, const Unit *unit, const Weight *weight) {
  comment(code, format(unit->ctx, "At %lld: %s", (long long)unit->layout.offsets[weight->index],
                       weight->description));
}

static void print_block_type(Code *code, const Unit *unit) {
  Context *ctx = unit->ctx;
  open_block(code, "\nstatic const struct");
  for (int i = 0; i < unit->pool.weights.count; i++) {
    const Weight *weight = unit->pool.weights.items[i];
    const char *name = format(ctx, "at_%lld", (long long)unit->layout.offsets[i]);
    if (gap_before(unit, i))
      line(code, "char gap_%d[%d];", i, (int)gap_before(unit, i));
    if (weight->count)
      line(code, "%s;", array_declaration(ctx, name, weight->dtype, weight->count));
  }
  code->depth--;
  line(code, "} weight_block%s%s = {",
       aligns_weights(unit) ? format(ctx, " __attribute__((aligned(%d)))", ARENA_ALIGN) : "",
       unit->weights_section
           ? format(ctx, " __attribute__((section(\"%s\")))", unit->weights_section)
           : "");
}

static void print_base_function(Code *code, const char *base) {
  line(code, "static const unsigned char *" WEIGHTS_FUNCTION "(void) { return %s; }", base);
}

void write_inline_weights(const Unit *unit, Output *output) {
  Context *ctx = unit->ctx;
  Code code = code_new(ctx, NULL);
  print_block_type(&code, unit);
  for (int i = 0; i < unit->pool.weights.count; i++) {
    const Weight *weight = unit->pool.weights.items[i];
    if (!weight->count)
      continue;
    if (gap_before(unit, i))
      line(&code, "{0},");
    print_weight_comment(&code, unit, weight);
    output_code(output, &code);
    void *values = weight_values(ctx, weight);
    write_initializer(output, weight->dtype, weight->count, values);
    blob_free(ctx, values);
    code = code_new(ctx, NULL);
    line(&code, ",");
  }
  line(&code, "};\n");
  print_base_function(&code, "(const unsigned char *)&weight_block");
  output_code(output, &code);
}

// Included by the assembler

// What each object format's assembler needs around a block of constant data.
typedef struct {
  const char *before, *after;
} Directives;

static Directives directives_for(const Unit *unit, const char *symbol, int64_t size) {
  Context *ctx = unit->ctx;
  const char *section = unit->weights_section;
  const char *own_section = section ? section : format(ctx, ".rodata.%s", symbol);
  switch (unit->target->object_format) {
  case OBJECT_MACHO:
    return (Directives){format(ctx, ".pushsection %s\n.private_extern %s",
                               section ? section : "__TEXT,__const", symbol),
                        ".popsection"};
  case OBJECT_COFF:
    return (Directives){format(ctx, ".section %s,\"dr\"", section ? section : ".rdata"), ".text"};
  case OBJECT_WASM:
    return (Directives){format(ctx, ".section %s,\"\",@\n.hidden %s", own_section, symbol),
                        format(ctx, ".size %s, %lld", symbol, (long long)size)};
  case OBJECT_ELF:
    break;
  }
  return (Directives){format(ctx, ".pushsection %s,\"a\"\n.hidden %s\n.type %s, %%object",
                             own_section, symbol, symbol),
                      format(ctx, ".size %s, %lld\n.popsection", symbol, (long long)size)};
}

static void print_assembly(Code *code, const char *text) {
  for (size_t length; *text; text += length + (text[length] != '\0')) {
    length = strcspn(text, "\n");
    line(code, "        %s",
         string_literal(code->ctx, format(code->ctx, "%.*s\n", (int)length, text)));
  }
}

// The path is found from __FILE__, so that the source builds from any folder. It reaches the
// assembler quoted, as a macro's argument, so that no character of it can end the directive. The
// count makes a file that is too short an error.
static void print_inclusion(Code *code, const Unit *unit, const char *symbol, int64_t size) {
  Context *ctx = unit->ctx;
  Directives directives = directives_for(unit, symbol, size);
  blank_line(code);
  comment(code, "The weights are in a file whose path is this one's with " WEIGHTS_SUFFIX
                " added. A build that rewrites __FILE__ must define one of these macros.");
  line(code, "#ifndef INGOT_SOURCE_PATH\n#define INGOT_SOURCE_PATH __FILE__\n#endif");
  line(code, "#ifndef %s_SOURCE_PATH\n#define %s_SOURCE_PATH INGOT_SOURCE_PATH\n#endif",
       unit->macro, unit->macro);
  line(code, "#define QUOTED(text) #text\n#define EXPANDED_AND_QUOTED(text) QUOTED(text)");
  line(code, "__asm__(\".macro include_weights source\\n\"");
  print_assembly(code, format(ctx, ".incbin \"\\source\\()" WEIGHTS_SUFFIX "\", 0, %lld\n.endm",
                              (long long)size));
  print_assembly(code, format(ctx, "%s\n.globl %s\n.balign %d\n%s:", directives.before, symbol,
                              ARENA_ALIGN, symbol));
  line(code, "        \"include_weights \" EXPANDED_AND_QUOTED(%s_SOURCE_PATH) \"\\n\"",
       unit->macro);
  print_assembly(code, directives.after);
  line(code, "        \".purgem include_weights\");");
  line(code, "extern const unsigned char %s[%lld] __asm__(\"%s\")", symbol, (long long)size,
       symbol);
  line(code, "    __attribute__((aligned(%d)%s));\n", ARENA_ALIGN,
       unit->target->object_format == OBJECT_COFF ? "" : ", visibility(\"hidden\")");
}

void write_included_weights(const Unit *unit, Output *output) {
  const char *symbol = format(unit->ctx, "%s_weights", unit->name);
  Code code = code_new(unit->ctx, NULL);
  print_inclusion(&code, unit, symbol, unit->layout.bytes);
  for (int i = 0; i < unit->pool.weights.count; i++)
    print_weight_comment(&code, unit, unit->pool.weights.items[i]);
  print_base_function(&code, symbol);
  output_code(output, &code);
}
