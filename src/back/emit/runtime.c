// Splits the embedded files of runtime/ into definitions, and copies those that some code uses,
// each after the ones that it uses itself. runtime/README.md has the rules that the files follow.
#include "emit/runtime.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

#include "base/map.h"
#include "base/words.h"
#include "emit/names.h"
#include "emit/runtime_files.h"

// The files that serve any code, and those that serve each ISA, the most specific first.
static const char *const common_files[] = {
    "scalar.h",       "libm.h", "cpu_features.h", "float_mode.h", "threads.h",
    "weights_file.h", "seed.h", "ring.h",         "bands.h",      NULL};

#define OVER_PRIMITIVES                                                                            \
  "arithmetic.h", "elementary.h", "nibbles.h", "winograd.h", "suppression.h", NULL
#define OVER_VECTORS "vector.h", "dot.h", "attention.h", OVER_PRIMITIVES
static const char *const *const isa_files[] = {
    [ISA_PORTABLE] = (const char *const[]){"portable.h", OVER_PRIMITIVES},
    [ISA_ARM_DSP] = (const char *const[]){"arm_dsp.h", "portable.h", OVER_PRIMITIVES},
    [ISA_GENERIC] = (const char *const[]){OVER_VECTORS},
    [ISA_SSE2] = (const char *const[]){"sse2.h", OVER_VECTORS},
    [ISA_AVX2] = (const char *const[]){"avx2.h", "avx.h", OVER_VECTORS},
    [ISA_AVX512] =
        (const char *const[]){"avx512.h", "avx.h", "pairing.h", "survey.h", OVER_VECTORS},
    [ISA_NEON] = (const char *const[]){"neon.h", OVER_VECTORS},
    [ISA_HELIUM] = (const char *const[]){"helium.h", OVER_VECTORS},
    [ISA_WASM] = (const char *const[]){"wasm.h", OVER_VECTORS},
    [ISA_RVV] = (const char *const[]){"rvv.h", OVER_VECTORS},
};

typedef struct Library Library;

typedef struct {
  const char *text;
  Library *library;
  bool from_libm, is_used;
} Definition;

struct Library {
  Map definitions;
  Text used; // since the last runtime_emit()
};

struct Runtime {
  Context *ctx;
  Library common;
  Library of_every_isa; // read on demand, for its names
  bool needs_libm;
};

// Tokens

// The end of the word, comment, quoted literal or other single character that starts at `at`.
static const char *token_end(const char *at) {
  if (is_word_character(*at)) {
    while (is_word_character(*at))
      at++;
    return at;
  }
  if (at[0] == '/' && at[1] == '/')
    return at + strcspn(at, "\n");
  if (at[0] == '/' && at[1] == '*') {
    const char *end = at + 2;
    while (*end && !(end[0] == '*' && end[1] == '/'))
      end++;
    return *end ? end + 2 : end;
  }
  if (*at == '"' || *at == '\'') {
    const char *end = at + 1;
    while (*end && *end != *at)
      end += end[0] == '\\' && end[1] ? 2 : 1;
    return *end ? end + 1 : end;
  }
  return at + 1;
}

// The end of a directive's last line.
static const char *directive_end(const char *at) {
  while (*at && (*at != '\n' || at[-1] == '\\'))
    at++;
  return at;
}

// Reading

typedef struct {
  const char *start, *name;
  size_t name_size;
  int brackets, conditionals;
} Reading;

static void read_name(Reading *reading, const char *at) {
  if (!reading->name) {
    reading->name = at;
    reading->name_size = (size_t)(token_end(at) - at);
  }
}

// Takes in the token or directive at `*at`, and tells whether the definition may end with it.
static bool read_token(Reading *reading, const char **at) {
  const char *token = *at;
  if (*token == '#') {
    *at = directive_end(token);
    reading->conditionals += starts_with(token, "#if") - starts_with(token, "#endif");
    if (starts_with(token, "#define "))
      read_name(reading, token + strlen("#define "));
    return !starts_with(token, "#include");
  }
  *at = token_end(token);
  bool is_declarator = (**at && strchr("([;", **at)) || starts_with(*at, " __attribute__");
  if (is_word_character(*token) && is_declarator && reading->brackets == 0)
    read_name(reading, token);
  reading->brackets += (*token == '{' || *token == '(') - (*token == '}' || *token == ')');
  return (*token == ';' || *token == '}') && **at == '\n';
}

static void define(Context *ctx, Library *library, const char *name, const char *text,
                   bool from_libm) {
  if (map_get(&library->definitions, name))
    return;
  Definition *definition = NEW(ctx, Definition);
  *definition = (Definition){.text = text, .library = library, .from_libm = from_libm};
  map_put(ctx, &library->definitions, name, definition);
}

static void read_file(Context *ctx, Library *library, const char *file) {
  const char *at = strstr(runtime_file(file), "\n\n"); // past the file's own comment
  while (*(at += strspn(at, "\n"))) {
    Reading reading = {.start = at};
    while (!read_token(&reading, &at) || reading.brackets || reading.conditionals)
      assert(*at);
    assert(reading.name);
    define(ctx, library, string_from(ctx, reading.name, reading.name_size),
           string_from(ctx, reading.start, (size_t)(at - reading.start)),
           string_equal(file, "libm.h"));
  }
}

static void read_files(Context *ctx, Library *library, const char *const *files) {
  library->used = text_new(ctx);
  for (; *files; files++)
    read_file(ctx, library, *files);
}

static void define_lanes(Context *ctx, Library *library, int lanes) {
  Text each = text_new(ctx);
  for (int i = 0; i < lanes; i++)
    text_printf(&each, "%s f(%d)", i ? "," : "#define EACH_LANE(f)", i);
  define(ctx, library, "EACH_LANE", text_string(&each), false);
  define(ctx, library, "LANES", format(ctx, "#define LANES %d", lanes), false);
}

Runtime *runtime_new(Context *ctx) {
  Runtime *runtime = NEW(ctx, Runtime);
  runtime->ctx = ctx;
  read_files(ctx, &runtime->common, common_files);
  return runtime;
}

// Writing

static Definition *definition_of(const Library *library, const char *token, const char *end) {
  if (!is_word_character(*token))
    return NULL;
  Definition *definition = map_get_bytes(&library->definitions, token, (size_t)(end - token));
  // A parameter may well be called `log`.
  return definition && definition->from_libm && *end != '(' ? NULL : definition;
}

// Definitions of one line stand together, and longer ones apart.
static void append_definition(Text *out, const char *text) {
  bool is_long = strchr(text, '\n');
  if (is_long && out->size >= 2 && out->data[out->size - 2] != '\n')
    text_puts(out, "\n");
  text_printf(out, "%s\n%s", text, is_long ? "\n" : "");
}

// The depth of the recursion is that of our own definitions.
static void use_definitions(Runtime *runtime, Library *own, const char *code) {
  for (const char *end; *code; code = end) {
    end = token_end(code);
    Definition *definition = definition_of(own, code, end);
    if (!definition)
      definition = definition_of(&runtime->common, code, end);
    if (!definition || definition->is_used)
      continue;
    definition->is_used = true;
    runtime->needs_libm |= definition->from_libm;
    use_definitions(runtime, definition->library, definition->text);
    append_definition(&definition->library->used, definition->text);
  }
}

static void append_renamed(Text *out, const Library *library, const char *prefix,
                           const char *code) {
  const char *copied = code;
  for (const char *end; *prefix && *code; code = end) {
    end = token_end(code);
    if (definition_of(library, code, end)) {
      text_append(out, copied, (size_t)(code - copied));
      text_puts(out, prefix);
      copied = code;
    }
  }
  text_puts(out, copied);
}

static const char *take_used(Library *library) {
  Text used = library->used;
  if (used.size && !ends_with(text_string(&used), "\n\n"))
    text_puts(&used, "\n");
  library->used = text_new(used.ctx);
  return text_string(&used);
}

// For Arm, GCC wants each after a plus sign.
static const char *gcc_features(Context *ctx, const Cpu *cpu) {
  if (cpu->isa != ISA_NEON)
    return cpu->features;
  const Strings names = split(ctx, cpu->features, ",");
  Text text = text_new(ctx);
  for (int i = 0; i < names.count; i++)
    text_printf(&text, "+%s", names.items[i]);
  return text_string(&text);
}

static void open_features(Text *out, const Cpu *cpu) {
  if (cpu->oldest_clang)
    text_printf(
        out, "#if __clang_major__ < %d\n#error \"code for %s needs clang %d or later\"\n#endif\n\n",
        cpu->oldest_clang, cpu->name, cpu->oldest_clang);
  if (cpu->isa == ISA_GENERIC)
    text_puts(out, "/* No vector is passed to code outside this file. */\n"
                   "#pragma GCC diagnostic ignored \"-Wpsabi\"\n\n");
  if (cpu->features)
    text_printf(
        out,
        "#ifdef __clang__\n"
        "#pragma clang attribute push(__attribute__((target(\"%s\"))), apply_to = function)\n"
        "#else\n#pragma GCC push_options\n#pragma GCC target(\"%s\")\n#endif\n\n",
        cpu->features, gcc_features(out->ctx, cpu));
}

static void close_features(Text *out, const Cpu *cpu) {
  if (cpu->features)
    text_puts(out, "\n#ifdef __clang__\n#pragma clang attribute pop\n"
                   "#else\n#pragma GCC pop_options\n#endif\n");
}

void runtime_emit(Runtime *runtime, Text *out, const Cpu *cpu, const char *prefix,
                  const char *code) {
  Library own = {0};
  if (cpu) {
    define_lanes(runtime->ctx, &own, cpu->lanes);
    read_files(runtime->ctx, &own, isa_files[cpu->isa]);
  }
  use_definitions(runtime, &own, code);
  text_puts(out, take_used(&runtime->common));
  if (!cpu) {
    text_puts(out, code);
    return;
  }
  open_features(out, cpu);
  append_renamed(out, &own, prefix, take_used(&own));
  append_renamed(out, &own, prefix, code);
  close_features(out, cpu);
}

void runtime_emit_from(Text *out, const char *const *files, const char *code) {
  Runtime runtime = {.ctx = out->ctx};
  read_files(out->ctx, &runtime.common, files);
  runtime_emit(&runtime, out, NULL, "", code);
}

bool runtime_needs_libm(const Runtime *runtime) { return runtime->needs_libm; }

bool runtime_defines(Runtime *runtime, const char *name) {
  Library *all = &runtime->of_every_isa;
  if (!all->definitions.count) {
    define_lanes(runtime->ctx, all, 1);
    for (int isa = 0; isa < COUNT_OF(isa_files); isa++)
      read_files(runtime->ctx, all, isa_files[isa]);
  }
  return map_get(&all->definitions, name) || map_get(&runtime->common.definitions, name);
}

const char *runtime_cpu_test(Context *ctx, const Cpu *cpu, const char *features) {
  if (!cpu->needs)
    return "1";
  return format(ctx, "(%s & 0x%" PRIx32 "u) == 0x%" PRIx32 "u", features, cpu->needs, cpu->needs);
}
