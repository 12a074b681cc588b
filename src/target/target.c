// Puts a triple and a list of CPUs together, and derives the C compiler's flags from them.
#include "target/target.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "base/text.h"
#include "base/words.h"
#include "target/cpus.h"
#include "target/triple.h"

#if defined(__x86_64__)
static const char host_arch[] = "x86_64";
#elif defined(__aarch64__)
static const char host_arch[] = "aarch64";
#else
#error "Ingot runs on x86-64 and AArch64 hosts"
#endif

static const Cpu *find_cpu(Context *ctx, const Target *target, const Cpu *baseline,
                           const char *name) {
  if (string_equal(name, "generic"))
    return baseline;
  if (!string_equal(name, "native"))
    return cpu_named(ctx, target->arch, name);
  if (!target->is_host)
    fail_as(ctx, FAILURE_USAGE, "the CPU 'native' is this machine's, which is not %s",
            target->triple);
  return cpu_native(ctx, target->arch, baseline);
}

static void apply_setting(Context *ctx, Cpu *cpu, const char *setting) {
  enum { KIB = 1024, LARGEST = 1 << 24 };
  const char *equals = strchr(setting, '=');
  char *end = NULL;
  int64_t value = equals ? strtol(equals + 1, &end, 10) : 0;
  bool is_number = value > 0 && value <= LARGEST && !*end;
  if (is_number && starts_with(setting, "l1="))
    cpu->l1_bytes = value * KIB;
  else if (is_number && starts_with(setting, "l2="))
    cpu->l2_bytes = value * KIB;
  else if (is_number && starts_with(setting, "task="))
    cpu->task_cycles = value;
  else
    fail_as(ctx, FAILURE_USAGE,
            "expected l1=KIB, l2=KIB or task=CYCLES after the CPU's name, found '%s'", setting);
}

// NAME, then any settings, each after a colon.
static const Cpu *read_cpu(Context *ctx, const Target *target, const Cpu *baseline,
                           const char *text) {
  Strings parts = split(ctx, text, ":");
  const Cpu *named = find_cpu(ctx, target, baseline, parts.count ? parts.items[0] : text);
  if (parts.count < 2)
    return named;
  Cpu *cpu = duplicate(ctx, named, sizeof *named);
  for (int i = 1; i < parts.count; i++)
    apply_setting(ctx, cpu, parts.items[i]);
  return cpu;
}

// Keeps the most capable first. Of two that need the same instructions, the first stays.
static void add_cpu(Context *ctx, Target *target, const Cpu *cpu) {
  for (int i = 0; i < target->cpus.count; i++) {
    const Cpu *other = target->cpus.items[i];
    if (other != cpu && (other->flags || cpu->flags))
      fail_as(ctx, FAILURE_USAGE,
              "code for %s cannot choose between %s and %s as it runs\nhint: name one CPU",
              target->triple, other->name, cpu->name);
    if (other->isa == cpu->isa && other->needs == cpu->needs)
      return;
  }
  PUSH(ctx, &target->cpus, cpu);
  const Cpu **cpus = target->cpus.items;
  for (int i = target->cpus.count - 1; i > 0 && cpu_outranks(cpu, cpus[i - 1]); i--) {
    cpus[i] = cpus[i - 1];
    cpus[i - 1] = cpu;
  }
}

// Under the soft-float ABI, the float unit is used only where it is sure to be there.
static const char *arm_float_flags(Context *ctx, const Triple *triple, const Cpu *cpu) {
  if (triple->hard_float && !cpu->arm_fpu)
    fail_as(ctx, FAILURE_USAGE,
            "%s passes floats in registers that %s does not have\nhint: end the triple in eabi",
            triple->normalised, cpu->name);
  bool is_sure = cpu->lanes > 1 || triple->system == SYSTEM_ANDROID;
  if (!triple->hard_float && !(is_sure && cpu->arm_fpu))
    return "-mfloat-abi=soft";
  return format(ctx, "-mfloat-abi=%s %s%s", triple->hard_float ? "hard" : "softfp",
                *cpu->arm_fpu ? "-mfpu=" : "", cpu->arm_fpu);
}

static Strings compiler_flags(Context *ctx, const Triple *triple, const Cpu *cpu) {
  const char *floats = triple->arch == ARCH_ARM ? arm_float_flags(ctx, triple, cpu) : "";
  return split(ctx, format(ctx, "%s %s", cpu->flags ? cpu->flags : "", floats), " ");
}

static const char *automatic_cpus(const Target *target) {
  if (target->arch == ARCH_X86_64)
    return "x86-64,x86-64-v3,alderlake,x86-64-v4,cascadelake";
  return target->arch == ARCH_AARCH64 && target_can_ask_cpu(target) ? "neon,dotprod" : "generic";
}

const Target *target_resolve(Context *ctx, const char *triple_text, const char *cpus) {
  const char *host_triple =
      triple_read(ctx, format(ctx, "%s-%s", host_arch, SYSTEM.triple), false).normalised;
  Triple triple = triple_read(
      ctx, triple_text ? triple_text : host_triple,
      cpus && (string_equal(cpus, "portable") || string_equal(cpus, "microcontroller")));
  Target *target = NEW(ctx, Target);
  *target = (Target){.triple = triple.normalised,
                     .gnu_triple = triple.gnu,
                     .is_host = string_equal(triple.normalised, host_triple),
                     .arch = triple.arch,
                     .system = triple.system,
                     .object_format = triple.object_format,
                     .pointer_bytes = triple.pointer_bytes};
  target->is_baseline = triple_text && !cpus;
  if (!cpus)
    cpus = triple_text ? "generic" : "native";
  target->is_automatic = string_equal(cpus, "auto");
  if (target->is_automatic)
    cpus = automatic_cpus(target);
  const Cpu *baseline = cpu_named(ctx, triple.arch, triple.baseline);
  Strings names = split_list(ctx, cpus);
  if (!names.count)
    fail_as(ctx, FAILURE_USAGE, "the list of CPUs is empty");
  for (int i = 0; i < names.count; i++)
    add_cpu(ctx, target, read_cpu(ctx, target, baseline, names.items[i]));
  assert(target->cpus.items);
  const Cpu *first = target->cpus.items[0];
  target->flags = compiler_flags(ctx, &triple, first->flags ? first : baseline);
  return target;
}

// Arm's own registers answer only privileged code.
bool target_can_ask_cpu(const Target *target) {
  if (target->arch == ARCH_ARM)
    return target->system == SYSTEM_LINUX || target->system == SYSTEM_ANDROID;
  return target->arch != ARCH_AARCH64 ||
         (target->system != SYSTEM_NONE && target->system != SYSTEM_POSIX);
}

const Target *target_without_byte_products(Context *ctx, const Target *target) {
  if (!target->is_automatic)
    return target;
  Target *fewer = duplicate(ctx, target, sizeof *target);
  memset(&fewer->cpus, 0, sizeof fewer->cpus);
  for (int i = 0; i < target->cpus.count; i++)
    if (i + 1 == target->cpus.count || target->cpus.items[i + 1]->isa != target->cpus.items[i]->isa)
      PUSH(ctx, &fewer->cpus, target->cpus.items[i]);
  return fewer;
}

bool target_multiplies_quads(const Target *target) {
  for (int i = 0; i < target->cpus.count; i++)
    if (target->cpus.items[i]->dot == DOT_QUADS || target->cpus.items[i]->dot == DOT_MIXED_QUADS)
      return true;
  return false;
}
