// For the host, the system's compiler is used. For another target it is clang, which needs no
// sysroot since the code is freestanding, or else the GCC that is named for the target. Failing
// those it is the spare one, which is how Python's package offers zig.
#include "toolchain/select.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/process.h"
#include "base/system.h"
#include "base/words.h"
#include "target/triple.h"

enum { OLDEST_CLANG = 11, NEWEST_CLANG = 30 };

static const char NO_COMPILER_HINT[] =
    "hint: install gcc, clang or the extra `cc` of the Python package, or name one with --cc; "
    "`ingot compile --emit c` needs none";

static const char *find_spare(Context *ctx) {
  const char *spare = system_variable(ctx, "INGOT_SPARE_CC");
  return spare && program_find(ctx, spare) ? spare : NULL;
}

static const char *find_native(Context *ctx) {
  static const char *const names[] = {"cc", "gcc", "clang"};
  const char *chosen = system_variable(ctx, "CC");
  if (chosen)
    return chosen;
  for (int i = 0; i < COUNT_OF(names); i++)
    if (program_find(ctx, names[i]))
      return names[i];
  if (find_spare(ctx))
    return find_spare(ctx);
  fail_as(ctx, FAILURE_SYSTEM, "cannot find a C compiler: looked for cc, gcc and clang\n%s",
          NO_COMPILER_HINT);
}

static const char *find_numbered_clang(Context *ctx, int oldest) {
  for (int version = NEWEST_CLANG; version >= oldest; version--) {
    const char *clang = format(ctx, "clang-%d", version);
    if (program_find(ctx, clang))
      return clang;
  }
  return NULL;
}

static const char *find_cross(Context *ctx, const Target *target) {
  // A clang with a number is often there because the usual one is too old.
  const int oldest = target->cpus.items[0]->oldest_clang;
  const char *clang = oldest ? find_numbered_clang(ctx, oldest) : NULL;
  if (!clang)
    clang = program_find(ctx, "clang") ? "clang" : find_numbered_clang(ctx, OLDEST_CLANG);
  if (clang)
    return clang;
  const char *gcc = target->gnu_triple ? format(ctx, "%s-gcc", target->gnu_triple) : NULL;
  if (gcc && program_find(ctx, gcc))
    return gcc;
  if (find_spare(ctx))
    return find_spare(ctx);
  fail_as(ctx, FAILURE_SYSTEM, "cannot find a C compiler for %s: looked for clang%s%s\n%s",
          target->triple, gcc ? " and " : "", gcc ? gcc : "", NO_COMPILER_HINT);
}

// A command is split at spaces, unless it is the path of a program.
static Strings command_words(Context *ctx, const char *command) {
  Strings words = program_find(ctx, command) ? (Strings){0} : split(ctx, command, " \t");
  if (!words.count)
    PUSH(ctx, &words, command);
  if (!program_find(ctx, words.items[0]))
    fail_as(ctx, FAILURE_SYSTEM, "cannot find the C compiler '%s'\n%s", words.items[0],
            NO_COMPILER_HINT);
  return words;
}

// The first line that the compiler prints for an option; empty if it has no such option.
static const char *ask(Context *ctx, const Compiler *compiler, const char *option) {
  Strings words = {0};
  append_strings(ctx, &words, compiler->command);
  PUSH(ctx, &words, option);
  ProcessResult result = process_run(ctx, words, NULL);
  return result.succeeded ? string_from(ctx, result.printed, strcspn(result.printed, "\n")) : "";
}

typedef struct {
  const char *text;
  Triple triple;
} Machine;

static void read_machine(Context *ctx, void *argument) {
  Machine *machine = argument;
  machine->triple = triple_read(ctx, machine->text, false);
}

// GCC has one target, and would quietly make an object for that. Returns the flags that it needs.
static const char *aim_gcc(Context *ctx, const Compiler *compiler, const Target *target) {
  Machine machine = {.text = ask(ctx, compiler, "-dumpmachine")};
  if (!attempt(ctx, read_machine, &machine))
    return ""; // a vendor's compiler, whose user knows best
  Arch arch = machine.triple.arch;
  bool narrows = (arch == ARCH_X86_64 && target->arch == ARCH_X86) ||
                 (arch == ARCH_RISCV64 && target->arch == ARCH_RISCV32);
  if ((arch != target->arch && !narrows) || machine.triple.object_format != target->object_format)
    fail_as(ctx, FAILURE_USAGE,
            "the C compiler '%s' builds for %s, not for %s\n"
            "hint: give --cc clang, or a cross compiler for the target",
            LAST(compiler->command), machine.text, target->triple);
  return target->arch == ARCH_X86 ? "-m32" : "";
}

static const char *cross_flags(Context *ctx, const Compiler *compiler, const Target *target) {
  if (!strstr(ask(ctx, compiler, "--version"), "clang"))
    return aim_gcc(ctx, compiler, target);
  // Otherwise clang calls Arm's own names for memcpy and memset.
  return format(ctx, "--target=%s %s", target->triple,
                target->arch == ARCH_ARM ? "-meabi gnu" : "");
}

// `zig cc` brings a C library and a linker, but has its own names for other targets, and unless
// told otherwise compiles for this very CPU. `zig clang` is plain clang, which cannot find its
// headers.
static void aim_zig(Context *ctx, Compiler *compiler, const Target *target) {
  const char *zig = program_find(ctx, compiler->command.items[0]);
  compiler->command.count = 1;
  PUSH(ctx, &compiler->command, target->is_host ? "cc" : "clang");
  if (target->is_host) {
    append_strings(ctx, &compiler->flags, split(ctx, "-mcpu=baseline -g0", " "));
  } else {
    PUSH(ctx, &compiler->flags, "-isystem");
    PUSH(ctx, &compiler->flags, path_join(ctx, path_folder(ctx, zig), "lib/include"));
  }
}

Compiler compiler_select(Context *ctx, const Target *target, const char *requested) {
  if (!requested)
    requested = target->is_host ? find_native(ctx) : find_cross(ctx, target);
  Strings words = command_words(ctx, requested);
  Compiler compiler = {0};
  int next = 0;
  do
    PUSH(ctx, &compiler.command, words.items[next++]);
  while (next < words.count && words.items[next][0] != '-');
  const char *program = path_name(compiler.command.items[0]);
  if (string_equal(program, "zig") || string_equal(program, "zig.exe"))
    aim_zig(ctx, &compiler, target);
  compiler.lacks_incbin = starts_with(path_name(LAST(compiler.command)), "tcc");
  compiler.omits_stack_note = target->arch == ARCH_ARM && target->system == SYSTEM_NONE;
  if (target->system != SYSTEM_NONE && target->system != SYSTEM_WINDOWS)
    PUSH(ctx, &compiler.flags, "-fPIC");
  if (!target->is_host) {
    const char *aim = cross_flags(ctx, &compiler, target);
    append_strings(ctx, &compiler.flags,
                   split(ctx, format(ctx, "%s -ffreestanding -fbuiltin", aim), " "));
  }
  append_strings(ctx, &compiler.flags, target->flags);
  for (; next < words.count; next++)
    PUSH(ctx, &compiler.flags, words.items[next]);
  return compiler;
}
