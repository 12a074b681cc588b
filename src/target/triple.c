// A triple is an architecture, then in any order words for a vendor, a system and an ABI. Triples
// in the wild leave some out, so each word is told by its spelling and not by its place.
#include "target/triple.h"

#include <string.h>

#include "base/text.h"
#include "base/words.h"

typedef struct {
  const char *spellings; // * stands for any characters
  Arch arch;
  const char *llvm, *baseline;
} ArchRow;

// The first match counts.
static const ArchRow archs[] = {
    {"x86_64 amd64", ARCH_X86_64, "x86_64", "x86-64"},
    {"x86_64h", ARCH_X86_64, "x86_64", "x86-64-v3"},
    {"i386 i486 i586 i686 x86", ARCH_X86, "i686", "pentium4"},
    {"aarch64 arm64", ARCH_AARCH64, "aarch64", "armv8-a"},
    {"thumbv6m armv6m", ARCH_ARM, "thumbv6m", "cortex-m0"},
    {"thumbv7m armv7m", ARCH_ARM, "thumbv7m", "cortex-m3"},
    {"thumbv7em armv7em", ARCH_ARM, "thumbv7em", "cortex-m4"},
    {"thumbv8m.base armv8m.base", ARCH_ARM, "thumbv8m.base", "cortex-m23"},
    {"thumbv8m.main armv8m.main", ARCH_ARM, "thumbv8m.main", "armv8-m.main"},
    {"thumbv8.1m.main armv8.1m.main", ARCH_ARM, "thumbv8.1m.main", "armv8.1-m.main"},
    {"armv7 armv7a armv7l armv7hl armv7ve thumbv7 thumbv7a", ARCH_ARM, "armv7a", "armv7-a"},
    {"thumbv7neon armv8 armv8a armv8l", ARCH_ARM, "armv7a", "armv7-a+neon"},
    {"armv6*", ARCH_ARM, "armv6", "armv6"},
    {"armv5*", ARCH_ARM, "armv5te", "armv5te"},
    {"arm thumb", ARCH_ARM, NULL, NULL}, // the system says which
    {"ppc64le powerpc64le", ARCH_PPC64LE, "powerpc64le", "power8"},
    {"riscv64 riscv64gc", ARCH_RISCV64, "riscv64", "rv64gc"},
    {"riscv64gcv riscv64a23", ARCH_RISCV64, "riscv64", "rv64gcv"},
    {"riscv32 riscv32imac riscv", ARCH_RISCV32, "riscv32", "rv32imac"},
    {"riscv32imc", ARCH_RISCV32, "riscv32", "rv32imc"},
    {"riscv32imafc", ARCH_RISCV32, "riscv32", "rv32imafc"},
    {"riscv32gc", ARCH_RISCV32, "riscv32", "rv32gc"},
    {"wasm32", ARCH_WASM32, "wasm32", "simd128"},
    {"xtensa arc microblazeel nios2 tricore", ARCH_OTHER, NULL, "microcontroller"},
    {"loongarch* mips*el arc64 csky hexagon sh4 wasm64", ARCH_OTHER, NULL, "portable"},
};

static const char big_endian_archs[] = "*_be *eb armeb* thumbeb* ppc ppc64 powerpc powerpc64 mips "
                                       "mips64 s390* sparc* m68k or1k hppa* microblaze";
static const char vendors[] = "unknown none pc apple ibm w64 redhat suse alpine amazon poky oe "
                              "buildroot conda unikraft esp* zephyr";
static const char abis[] = "gnu gnuabi64 musl uclibc ohos *eabi *eabihf elf msvc simulator macabi";

static bool fits(const char *pattern, const char *word) {
  const char *star = strchr(pattern, '*');
  if (!star)
    return string_equal(pattern, word);
  return strncmp(pattern, word, (size_t)(star - pattern)) == 0 && ends_with(word, star + 1);
}

static bool matches(Context *ctx, const char *patterns, const char *word) {
  Strings each = split(ctx, patterns, " ");
  for (int i = 0; i < each.count; i++)
    if (fits(each.items[i], word))
      return true;
  return false;
}

static bool any_matches(Context *ctx, Strings words, const char *patterns) {
  for (int i = 1; i < words.count; i++)
    if (matches(ctx, patterns, words.items[i]))
      return true;
  return false;
}

_Noreturn static void refuse(Context *ctx, const char *text, const char *why) {
  fail_as(ctx, FAILURE_USAGE,
          "cannot compile for '%s': %s\nhint: give a triple such as aarch64-linux-gnu or "
          "thumbv7em-none-eabihf; for other little-endian machines, add --cpu portable --emit c",
          text, why);
}

static const ArchRow *find_arch(Context *ctx, const char *text, const char *word,
                                bool is_portable) {
  if (matches(ctx, big_endian_archs, word))
    refuse(ctx, text, "it is big-endian, and weights are stored little-endian");
  for (int i = 0; i < COUNT_OF(archs); i++)
    if (matches(ctx, archs[i].spellings, word))
      return &archs[i];
  if (!is_portable || !*word)
    refuse(ctx, text, format(ctx, "the architecture '%s' is not known", word));
  return &archs[COUNT_OF(archs) - 1];
}

// In the order of precedence: Android's triples also say linux.
static const struct {
  const char *spellings;
  System system;
} systems[] = {
    {"android*", SYSTEM_ANDROID},
    {"linux", SYSTEM_LINUX},
    {"freebsd*", SYSTEM_FREEBSD},
    {"ios*", SYSTEM_IOS},
    {"darwin* macos*", SYSTEM_MACOS},
    {"windows win32 mingw32", SYSTEM_WINDOWS},
    {"netbsd* openbsd* dragonfly* solaris* haiku fuchsia nto qnx*", SYSTEM_POSIX},
    {"wasi* emscripten rtems* nuttx", SYSTEM_NONE},
};

static System find_system(Context *ctx, const char *text, Strings words, bool is_portable) {
  int first = COUNT_OF(systems);
  for (int i = 1; i < words.count; i++) {
    const char *word = words.items[i];
    int row = 0;
    while (row < COUNT_OF(systems) && !matches(ctx, systems[row].spellings, word))
      row++;
    bool may_be_vendor = i == 1 && words.count > 2;
    if (row == COUNT_OF(systems) && !is_portable && !may_be_vendor &&
        !matches(ctx, vendors, word) && !matches(ctx, abis, word))
      refuse(ctx, text, format(ctx, "the system or ABI '%s' is not known", word));
    first = row < first ? row : first;
  }
  return first < COUNT_OF(systems) ? systems[first].system : SYSTEM_NONE;
}

// What a bare `arm` means to the toolchains that are named so.
static const char *usual_arm(const Triple *triple) {
  if (triple->system == SYSTEM_NONE)
    return triple->hard_float ? "thumbv7em" : "thumbv6m";
  return triple->hard_float || triple->system == SYSTEM_ANDROID ? "armv7" : "armv5";
}

static bool is_supported(Arch arch, System system) {
  if (system == SYSTEM_MACOS || system == SYSTEM_IOS)
    return arch == ARCH_X86_64 || arch == ARCH_AARCH64;
  if (system == SYSTEM_WINDOWS)
    return arch == ARCH_X86_64 || arch == ARCH_AARCH64 || arch == ARCH_X86;
  return arch != ARCH_WASM32 || system == SYSTEM_NONE;
}

static void name_triple(Context *ctx, Triple *triple, const char *llvm, Strings words) {
  bool is_mingw = any_matches(ctx, words, "mingw32 gnu");
  bool is_arm = triple->arch == ARCH_ARM;
  const char *eabi = !is_arm ? "" : triple->hard_float ? "eabihf" : "eabi";
  const char *gnu = is_arm ? "arm" : llvm, *rest = NULL;
  switch (triple->system) {
  case SYSTEM_NONE:
    rest = is_arm                        ? format(ctx, "none-%s", eabi)
           : triple->arch == ARCH_WASM32 ? "unknown-unknown"
                                         : "unknown-elf";
    triple->gnu = format(ctx, "%s-%s", gnu, is_arm ? "none-eabi" : "unknown-elf");
    break;
  case SYSTEM_LINUX:
    rest = format(ctx, "unknown-linux-gnu%s", eabi);
    triple->gnu = format(ctx, "%s-linux-gnu%s", gnu, eabi);
    break;
  case SYSTEM_ANDROID:
    rest = format(ctx, "unknown-linux-android%s", eabi);
    break;
  case SYSTEM_FREEBSD:
    rest = is_arm ? format(ctx, "unknown-freebsd-gnu%s", eabi) : "unknown-freebsd";
    break;
  case SYSTEM_MACOS:
    rest = triple->arch == ARCH_AARCH64 ? "apple-macosx11.0" : "apple-macosx10.13";
    break;
  case SYSTEM_IOS:
    // The linker keeps objects for devices, for simulators and for Macs apart.
    rest = any_matches(ctx, words, "simulator") ? "apple-ios14.0-simulator"
           : any_matches(ctx, words, "macabi")  ? "apple-ios14.0-macabi"
                                                : "apple-ios12.0";
    break;
  case SYSTEM_POSIX:
    rest = join(ctx, (Strings){.items = words.items + 1, .count = words.count - 1}, "-");
    break;
  case SYSTEM_WINDOWS:
    rest = is_mingw ? "w64-windows-gnu" : "pc-windows-msvc";
    triple->gnu = is_mingw ? format(ctx, "%s-w64-mingw32", gnu) : NULL;
    break;
  }
  triple->normalised = format(ctx, "%s-%s", llvm, rest);
}

static ObjectFormat object_format(const Triple *triple) {
  if (triple->system == SYSTEM_MACOS || triple->system == SYSTEM_IOS)
    return OBJECT_MACHO;
  if (triple->system == SYSTEM_WINDOWS)
    return OBJECT_COFF;
  return triple->arch == ARCH_WASM32 ? OBJECT_WASM : OBJECT_ELF;
}

static int pointer_bytes(Arch arch, const char *word) {
  if (arch == ARCH_OTHER)
    return strstr(word, "64") ? 8 : 4;
  return arch == ARCH_X86 || arch == ARCH_ARM || arch == ARCH_RISCV32 || arch == ARCH_WASM32 ? 4
                                                                                             : 8;
}

Triple triple_read(Context *ctx, const char *text, bool is_portable) {
  if (text[strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-")])
    refuse(ctx, text, "a triple has only letters, digits and _.-");
  Strings words = split(ctx, text, "-");
  const char *first = words.count ? words.items[0] : "";
  const ArchRow *row = find_arch(ctx, text, first, is_portable);
  Triple triple = {.arch = row->arch,
                   .system = find_system(ctx, text, words, is_portable),
                   .pointer_bytes = pointer_bytes(row->arch, first)};
  if (words.count == 1 && row->llvm && !starts_with(row->llvm, "thumb") && row->arch != ARCH_WASM32)
    refuse(ctx, text, "it names no system");
  if (!is_supported(triple.arch, triple.system) && !is_portable)
    refuse(ctx, text, "that system is not supported on that architecture");
  triple.hard_float = row->arch == ARCH_ARM &&
                      (any_matches(ctx, words, "*eabihf") || string_equal(first, "armv7hl"));
  if (!row->baseline)
    row = find_arch(ctx, text, usual_arm(&triple), false);
  triple.baseline = row->baseline;
  triple.object_format = object_format(&triple);
  if (triple.arch == ARCH_OTHER)
    triple.normalised = triple.gnu = text;
  else
    name_triple(ctx, &triple, row->llvm, words);
  return triple;
}
