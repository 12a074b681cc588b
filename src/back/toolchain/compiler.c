#include "toolchain/compiler.h"

#include <string.h>

#include "base/process.h"
#include "base/system.h"
#include "base/words.h"
#include "emit/weights.h"

// A build with sanitizers checks the code that it loads, too. ASan sees the accesses that the
// checks of pointers would foretell, and with those GCC can take twenty times as long.
#ifdef INGOT_SANITIZE
#define SANITIZER_FLAGS                                                                            \
  " -O1 -fsanitize=address,undefined -fno-sanitize=null,object-size,pointer-overflow"              \
  " -fno-sanitize-recover=all"
#else
#define SANITIZER_FLAGS ""
#endif

enum { QUICKLY_PARSED_BYTES = 32 << 10, SHOWN_LINES = 20, SHOWN_COLUMNS = 240 };

static void stage_source(const Unit *unit, const char *path, bool inlines_weights) {
  Output *source = output_open(unit->ctx, path);
  write_source(unit, source, path, emit_header(unit, ""), inlines_weights);
  outputs_commit(&source, 1);
}

static void stage_sources(const Unit *unit, const Compiler *compiler, Staged *staged) {
  Context *ctx = unit->ctx;
  const Target *target = unit->target;
  // Plain C may be for a compiler that knows nothing of GCC's ways.
  const bool can_link = target->is_host && target->object_format == OBJECT_ELF &&
                        !compiler->lacks_incbin && target->cpus.items[0]->isa != ISA_PORTABLE;
  const Strings codes = can_link ? unit_code_in_parts(unit) : (Strings){0};
  Unit part = *unit;
  part.code = codes.count ? codes.items[0] : unit->code;
  stage_source(&part, staged->source, !staged->weights);
  part.weight_bytes = 0;
  for (int i = 1; i < codes.count; i++) {
    part.code = codes.items[i];
    PUSH(ctx, &staged->parts, path_join(ctx, staged->folder, format(ctx, "kernels%d.c", i)));
    stage_source(&part, LAST(staged->parts), true);
  }
}

Staged stage_unit(const Unit *unit, const Compiler *compiler, const char *folder,
                  const char *weights_file) {
  Context *ctx = unit->ctx;
  Staged staged = {folder, path_join(ctx, folder, "model.c"), .weights = NULL};
  staged.library = unit->devices ? unit->devices->libraries : NULL;
  if (!compiler->lacks_incbin && !unit->has_weights_file &&
      unit->weight_bytes > QUICKLY_PARSED_BYTES)
    staged.weights = format(ctx, "%s" WEIGHTS_SUFFIX, staged.source);
  stage_sources(unit, compiler, &staged);
  if (staged.weights &&
      !(weights_file && system_link(path_absolute(ctx, weights_file), staged.weights))) {
    Output *weights = output_open(ctx, staged.weights);
    write_packed_weights(unit, weights);
    outputs_commit(&weights, 1);
  }
  return staged;
}

// A stack protector would need a symbol of libc's. Sections let the linker drop what is not used.
Strings compiler_arguments(Context *ctx, const Compiler *compiler, Artifact artifact) {
  const char *common = "-std=c11 -O2 -ffp-contract=off -fno-stack-protector";
  const char *specific = artifact == ARTIFACT_OBJECT
                             ? "-ffunction-sections -fdata-sections -c"
                             : format(ctx, "%s" SANITIZER_FLAGS, SYSTEM.library_flags);
  Strings arguments = {0};
  append_strings(ctx, &arguments, compiler->command);
  append_strings(ctx, &arguments, split(ctx, common, " "));
  append_strings(ctx, &arguments, split(ctx, specific, " "));
  append_strings(ctx, &arguments, compiler->flags);
  return arguments;
}

static const char *first_lines(Context *ctx, const char *printed) {
  Strings lines = split(ctx, printed, "\n");
  Text text = text_new(ctx);
  for (int i = 0; i < lines.count && i < SHOWN_LINES; i++)
    text_printf(&text, "\n  %.*s", SHOWN_COLUMNS, lines.items[i]);
  return text_string(&text);
}

// What remove_stack_note() reads of a 32-bit ELF file.
typedef struct {
  char identity[32];
  uint32_t sections_at;
  char between[12];
  uint16_t section_count, names_section;
} ElfHeader;

typedef struct {
  uint32_t name, type, flags, address, offset, rest[5];
} ElfSection;

// clang always says that its object needs no executable stack. GNU ld then warns of every other
// object that does not say so, which on bare metal is all of them.
static void remove_stack_note(Context *ctx, const char *path) {
  const Bytes file = file_read(ctx, path);
  if (file.size < sizeof(ElfHeader) || memcmp(file.data, "\177ELF\1", 5) != 0)
    return;
  char *object = duplicate(ctx, file.data, file.size);
  const ElfHeader *header = (const void *)object;
  ElfSection *sections = (void *)(object + header->sections_at);
  for (int i = 0; i < header->section_count && header->names_section < header->section_count; i++)
    if (string_equal(object + sections[header->names_section].offset + sections[i].name,
                     ".note.GNU-stack"))
      sections[i] = (ElfSection){0};
  file_write(ctx, path, object, file.size);
}

static Process *start_compiler(Context *ctx, Strings arguments, Strings inputs, const char *output,
                               const char *folder) {
  Strings all = {0};
  append_strings(ctx, &all, arguments);
  append_strings(ctx, &all, inputs);
  PUSH(ctx, &all, "-o");
  PUSH(ctx, &all, output);
  return process_start(ctx, all, folder);
}

static void await_compiler(Context *ctx, const Compiler *compiler, Process *process,
                           const char *output) {
  const ProcessResult result = process_wait(process);
  if (!result.succeeded || !is_file(output))
    fail_as(ctx, FAILURE_SYSTEM,
            "the C compiler failed: %s %s%s\n"
            "hint: choose another with --cc; `ingot compile --emit c` keeps the source",
            join(ctx, compiler->command, " "), result.succeeded ? "wrote no file" : result.ending,
            first_lines(ctx, result.printed));
}

// Compiles all of the sources at once. Returns their objects.
static Strings compile_parts(Context *ctx, const Compiler *compiler, Staged staged,
                             Artifact artifact) {
  Strings arguments = compiler_arguments(ctx, compiler, ARTIFACT_OBJECT), objects = {0};
  if (artifact == ARTIFACT_LIBRARY)
    append_strings(ctx, &arguments, split(ctx, "-pthread" SANITIZER_FLAGS, " "));
  Array(Process *) processes = {0};
  for (int i = 0; i <= staged.parts.count; i++) {
    Strings source = {0};
    PUSH(ctx, &source, i ? staged.parts.items[i - 1] : staged.source);
    PUSH(ctx, &objects, format(ctx, "%s.part.o", source.items[0]));
    Process *process = start_compiler(ctx, arguments, source, LAST(objects), staged.folder);
    PUSH(ctx, &processes, process);
  }
  for (int i = 0; i < processes.count; i++)
    await_compiler(ctx, compiler, processes.items[i], objects.items[i]);
  return objects;
}

static Strings merging_arguments(Context *ctx, const Compiler *compiler) {
  Strings arguments = {0};
  append_strings(ctx, &arguments, compiler->command);
  append_strings(ctx, &arguments, split(ctx, "-r -nostdlib", " "));
  append_strings(ctx, &arguments, compiler->flags);
  return arguments;
}

void merge_objects(Context *ctx, const Compiler *compiler, Strings objects, const char *path) {
  Process *process =
      start_compiler(ctx, merging_arguments(ctx, compiler), objects, path, path_folder(ctx, path));
  await_compiler(ctx, compiler, process, path);
}

const char *compiler_run(Context *ctx, const Compiler *compiler, Staged staged, Artifact artifact) {
  const char *path = format(ctx, "%s%s", staged.source,
                            artifact == ARTIFACT_OBJECT ? ".o" : SYSTEM.library_suffix);
  progress(ctx, "compiling the C with %s", join(ctx, compiler->command, " "));
  Strings inputs = {0};
  if (staged.parts.count)
    inputs = compile_parts(ctx, compiler, staged, artifact);
  else
    PUSH(ctx, &inputs, staged.source);
  if (artifact == ARTIFACT_LIBRARY)
    PUSH(ctx, &inputs, "-lm");
  if (artifact == ARTIFACT_LIBRARY && staged.library)
    PUSH(ctx, &inputs, staged.library);
  const Strings arguments = staged.parts.count && artifact == ARTIFACT_OBJECT
                                ? merging_arguments(ctx, compiler)
                                : compiler_arguments(ctx, compiler, artifact);
  await_compiler(ctx, compiler, start_compiler(ctx, arguments, inputs, path, staged.folder), path);
  if (compiler->omits_stack_note)
    remove_stack_note(ctx, path);
  return path;
}
