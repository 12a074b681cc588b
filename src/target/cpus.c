// A CPU is a row: an instruction set and the few figures that tiles are chosen by. Its other names
// are those that C compilers take for -march and -mcpu.
#include "target/cpus.h"

#include <string.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "base/system.h"
#include "base/text.h"

#include "../../runtime/cpu_features.h"

#define ON(arch) (1u << ARCH_##arch)
#define KIB(count) ((int64_t)(count) << 10)

enum { ON_EVERY_ARCH = 0xffff };

typedef struct {
  unsigned archs;
  Cpu cpu;
  const char *other_names;
} Row;

#define AVX2_SET "avx2,fma,f16c"
#define AVX512_SET AVX2_SET ",avx512f,avx512dq,avx512bw,avx512vl"

// What rows of one family share: ISA, lanes, registers, and whether a multiply-add is fused.
#define FAMILY(id, lane_count, register_count, is_fused)                                           \
  .isa = ISA_##id, .lanes = (lane_count), .registers = (register_count), .has_fma = (is_fused)
// Multiply-adds a cycle and their latency, loads a cycle, and the caches in KiB.
#define SPEED(fmas, latency, loads, l1, l2)                                                        \
  .fma_per_cycle = (fmas), .fma_latency = (latency), .loads_per_cycle = (loads),                   \
  .l1_bytes = KIB(l1), .l2_bytes = KIB(l2)

#define SSE2_CORE FAMILY(SSE2, 4, 16, false), SPEED(1, 4, 2, 32, 256), .dot = DOT_PAIRS
#define AVX2_CORE FAMILY(AVX2, 8, 16, true)
#define WIDE_CORE(isa) FAMILY(isa, 16, 32, true), SPEED(2, 4, 2, 32, 1024)
#define NEON_CORE FAMILY(NEON, 4, 32, true)
#define SCALAR_CORE FAMILY(PORTABLE, 1, 16, false), SPEED(1, 4, 1, 32, 256)
#define SMALL_CORE SPEED(1, 2, 1, 16, 64), .is_microcontroller = true
#define MICROCONTROLLER FAMILY(PORTABLE, 1, 12, false), SMALL_CORE

// Its kernels load words from any address, and want every register.
#define DSP_CORE(name)                                                                             \
  FAMILY(ARM_DSP, 1, 12, false), SMALL_CORE,                                                       \
      .dot = DOT_QUADS, .flags = "-mcpu=" name " -mthumb -munaligned-access -fomit-frame-pointer"

// One register is for masks. Where registers have 128 bits, a vector is two of them: clang would
// move a shorter one through general registers, as the ABI passes it.
#define RVV_CORE(registers, arch)                                                                  \
  FAMILY(RVV, 8, registers, true), SPEED(1, 4, 1, 32, 512),                                        \
      .oldest_clang = 18, .flags = "-march=" arch " -mabi=lp64d -mcmodel=medany"

// clang-format off
static const Row rows[] = {
  {ON(X86_64), {"x86-64", SSE2_CORE}, "sse2 k8 nocona core2 penryn atom bonnell btver1"},
  {ON(X86_64), {"x86-64-v2", SSE2_CORE, .features = "sse4.2", .needs = HAS_SSE42},
   "sse4.2 nehalem corei7 westmere sandybridge ivybridge silvermont goldmont tremont btver2 "
   "bdver1 bdver2 bdver3"},
  {ON(X86_64), {"x86-64-v3", AVX2_CORE, SPEED(2, 4, 2, 32, 256), .dot = DOT_PAIRS,
                .features = AVX2_SET, .needs = HAS_AVX2},
   "avx2 core-avx2 haswell broadwell skylake bdver4"},
  {ON(X86_64), {"znver2", AVX2_CORE, SPEED(2, 5, 2, 32, 512), .dot = DOT_PAIRS,
                .features = AVX2_SET, .needs = HAS_AVX2},
   "znver1 znver3"},
  {ON(X86_64), {"alderlake", AVX2_CORE, SPEED(2, 4, 3, 32, 1024), .dot = DOT_MIXED_QUADS,
                .features = AVX2_SET ",avxvnni", .needs = HAS_AVX2 | HAS_AVX_VNNI},
   "avxvnni raptorlake meteorlake arrowlake lunarlake sierraforest"},
  {ON(X86_64), {"x86-64-v4", WIDE_CORE(AVX512), .dot = DOT_PAIRS,
                .features = AVX512_SET, .needs = HAS_AVX2 | HAS_AVX512},
   "avx512 skylake-avx512 skx cannonlake"},
  {ON(X86_64), {"cascadelake", WIDE_CORE(AVX512), .dot = DOT_MIXED_QUADS,
                .features = AVX512_SET ",avx512vnni",
                .needs = HAS_AVX2 | HAS_AVX512 | HAS_AVX512_VNNI},
   "avx512vnni icelake-client icelake-server tigerlake rocketlake"},
  {ON(X86_64), {"cooperlake", WIDE_CORE(AVX512), .dot = DOT_MIXED_QUADS, .has_bfloat16_dot = true,
                .features = AVX512_SET ",avx512vnni",
                .needs = HAS_AVX2 | HAS_AVX512 | HAS_AVX512_VNNI | HAS_AVX512_BF16},
   "avx512bf16 sapphirerapids emeraldrapids graniterapids znver5"},
  {ON(X86_64), {"znver4", FAMILY(AVX512, 16, 32, true), SPEED(1, 4, 1, 32, 1024),
                .has_half_units = true, .has_spare_adders = true, .streams_panels = true,
                .dot = DOT_MIXED_QUADS, .has_bfloat16_dot = true,
                .features = AVX512_SET ",avx512vnni",
                .needs = HAS_AVX2 | HAS_AVX512 | HAS_AVX512_VNNI | HAS_AVX512_BF16}, ""},
  {ON(X86), {"pentium4", FAMILY(SSE2, 4, 8, false), SPEED(1, 4, 1, 16, 256), .dot = DOT_PAIRS,
             .flags = "-msse2 -mfpmath=sse"},
   "sse2 prescott pentium-m core2 atom"},

  {ON(AARCH64), {"armv8-a", NEON_CORE, SPEED(2, 4, 2, 32, 512), .dot = DOT_PAIRS},
   "neon armv8.1-a armv8.2-a armv8.3-a cortex-a35 cortex-a53 cortex-a57 cortex-a72 cortex-a73 "
   "apple-a7 cyclone"},
  {ON(AARCH64), {"armv8.2-a+dotprod", NEON_CORE, SPEED(2, 4, 2, 64, 512), .dot = DOT_QUADS,
                 .features = "dotprod", .needs = HAS_DOTPROD},
   "dotprod armv8.4-a armv8.5-a cortex-a55 cortex-a75 cortex-a76 cortex-a77 cortex-a78 cortex-x1 "
   "neoverse-n1"},
  {ON(AARCH64), {"armv8.4-a+fp16", NEON_CORE, SPEED(2, 4, 2, 64, 512), .dot = DOT_QUADS,
                 .has_float16_dot = true, .features = "dotprod,fp16fml",
                 .needs = HAS_DOTPROD | HAS_FP16_FML},
   "fp16fml armv9-a apple-a13 apple-a14 apple-m1"},
  {ON(AARCH64), {"armv8.6-a", NEON_CORE, SPEED(2, 4, 2, 64, 512), .dot = DOT_QUADS,
                 .has_bfloat16_dot = true, .has_float16_dot = true, .has_byte_matrices = true,
                 .features = "dotprod,fp16fml,i8mm,bf16",
                 .needs = HAS_DOTPROD | HAS_FP16_FML | HAS_I8MM_BF16},
   "i8mm cortex-a510 cortex-a710 cortex-x2 neoverse-n2 neoverse-v1 neoverse-v2 apple-m2 apple-m3 "
   "apple-m4"},

  {ON(ARM), {"armv5te", SCALAR_CORE, .flags = "-march=armv5te -marm"}, "arm926ej-s"},
  {ON(ARM), {"armv6", SCALAR_CORE, .flags = "-march=armv6 -marm", .arm_fpu = "vfp"},
   "arm1176jzf-s"},
  {ON(ARM), {"armv7-a", SCALAR_CORE, .flags = "-march=armv7-a", .arm_fpu = "vfpv3-d16"},
   "cortex-a5 cortex-a9"},
  {ON(ARM), {"armv7-a+neon", FAMILY(GENERIC, 4, 16, false), SPEED(1, 4, 1, 32, 256),
             .needs = HAS_NEON, .flags = "-march=armv7-a", .arm_fpu = "neon"},
   "neon cortex-a7 cortex-a8 cortex-a15 cortex-a17 cortex-a53 cortex-a72"},
  {ON(ARM), {"cortex-m0", MICROCONTROLLER, .flags = "-mcpu=cortex-m0 -mthumb"}, "cortex-m0plus"},
  {ON(ARM), {"cortex-m3", MICROCONTROLLER, .flags = "-mcpu=cortex-m3 -mthumb"}, ""},
  {ON(ARM), {"cortex-m23", MICROCONTROLLER, .flags = "-mcpu=cortex-m23 -mthumb"}, ""},
  {ON(ARM), {"armv8-m.main", MICROCONTROLLER, .flags = "-march=armv8-m.main -mthumb",
             .arm_fpu = "fpv5-sp-d16"}, ""},
  {ON(ARM), {"cortex-m4", DSP_CORE("cortex-m4"), .arm_fpu = "fpv4-sp-d16"}, ""},
  {ON(ARM), {"cortex-m7", DSP_CORE("cortex-m7"), .arm_fpu = "fpv5-sp-d16"}, ""},
  {ON(ARM), {"cortex-m33", DSP_CORE("cortex-m33"), .arm_fpu = "fpv5-sp-d16"}, "cortex-m35p"},
  {ON(ARM), {"armv8.1-m.main", MICROCONTROLLER, .flags = "-march=armv8.1-m.main -mthumb",
             .arm_fpu = "fpv5-sp-d16"}, ""},
  {ON(ARM), {"cortex-m55", FAMILY(HELIUM, 4, 8, true), SMALL_CORE,
             .flags = "-mcpu=cortex-m55 -mthumb", .arm_fpu = ""}, "helium cortex-m85"},

  {ON(PPC64LE), {"power8", FAMILY(GENERIC, 4, 32, true), SPEED(2, 6, 2, 32, 512),
                 .flags = "-mcpu=power8"},
   "ppc64le pwr8 pwr9 pwr10 power9 power10"},
  {ON(RISCV64), {"rv64gc", SCALAR_CORE, .flags = "-march=rv64gc -mabi=lp64d -mcmodel=medany"},
   "generic-rv64"},
  {ON(RISCV64), {"rv64gcv", RVV_CORE(15, "rv64gcv")},
   "rvv rv64gcv_zvl128b rva23u64 sifive-p470 sifive-p670"},
  {ON(RISCV64), {"rv64gcv_zvl256b", RVV_CORE(31, "rv64gcv_zvl256b"),
                 .needs = HAS_RVV_256}, "spacemit-x60 sifive-x280"},
  {ON(RISCV32), {"rv32imac", MICROCONTROLLER, .flags = "-march=rv32imac -mabi=ilp32"},
   "generic-rv32"},
  {ON(RISCV32), {"rv32imc", MICROCONTROLLER, .flags = "-march=rv32imc -mabi=ilp32"}, ""},
  {ON(RISCV32), {"rv32imafc", MICROCONTROLLER, .flags = "-march=rv32imafc -mabi=ilp32f"}, ""},
  {ON(RISCV32), {"rv32gc", SCALAR_CORE, .flags = "-march=rv32gc -mabi=ilp32d"}, ""},
  {ON(WASM32), {"simd128", FAMILY(WASM, 4, 16, false), SPEED(1, 4, 2, 32, 256), .dot = DOT_PAIRS,
                .flags = "-msimd128"}, ""},
  {ON(WASM32), {"mvp", SCALAR_CORE, .flags = "-mcpu=mvp"}, ""},

  {ON_EVERY_ARCH, {"portable", SCALAR_CORE}, ""},
  {ON_EVERY_ARCH, {"microcontroller", MICROCONTROLLER}, ""},
  // The plans of x86-64-v4 and cascadelake on any CPU: the C compiler splits the vectors.
  {ON_EVERY_ARCH, {"generic-512", WIDE_CORE(GENERIC), .dot = DOT_PAIRS}, ""},
  {ON_EVERY_ARCH, {"generic-512-vnni", WIDE_CORE(GENERIC), .dot = DOT_MIXED_QUADS}, ""},
};
// clang-format on

static bool is_for(const Row *row, Arch arch) { return row->archs >> arch & 1; }

static bool lists_word(const char *list, const char *word) {
  while (*list) {
    size_t length = strcspn(list, " ");
    if (length == strlen(word) && strncmp(list, word, length) == 0)
      return true;
    list += length + (list[length] == ' ');
  }
  return false;
}

const Cpu *cpu_named(Context *ctx, Arch arch, const char *name) {
  Text known = text_new(ctx);
  for (const Row *row = rows; row < rows + COUNT_OF(rows); row++) {
    if (!is_for(row, arch))
      continue;
    if (string_equal(name, row->cpu.name) || lists_word(row->other_names, name))
      return &row->cpu;
    text_printf(&known, "%s%s", known.size ? ", " : "", row->cpu.name);
  }
  fail_as(ctx, FAILURE_USAGE, "no CPU '%s' is known for this target\nhint: choose among %s", name,
          text_string(&known));
}

static int rank(const Cpu *cpu) {
  int lanes = cpu->isa == ISA_GENERIC ? 2 : cpu->lanes;
  return 32 * lanes + __builtin_popcount(cpu->needs);
}

bool cpu_outranks(const Cpu *a, const Cpu *b) { return rank(a) > rank(b); }

static void measure_caches(Cpu *cpu) {
  const int64_t l1 = system_cache_bytes(1), l2 = system_cache_bytes(2);
  if (l1 >= KIB(8) && l2 >= l1) {
    cpu->l1_bytes = l1;
    cpu->l2_bytes = l2;
  }
}

// Rows with the same instructions differ in speed alone, which no feature tells.
static const Cpu *row_of_this_model(Context *ctx, Arch arch, const Cpu *capable) {
#ifdef __x86_64__
  unsigned signature = 0, other;
  __get_cpuid(1, &signature, &other, &other, &other);
  const unsigned family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
  if (__builtin_cpu_is("amd") && family == 0x19 && capable->has_bfloat16_dot)
    return cpu_named(ctx, arch, "znver4");
#else
  (void)ctx, (void)arch;
#endif
  return capable;
}

const Cpu *cpu_native(Context *ctx, Arch arch, const Cpu *baseline) {
  uint32_t features = cpu_features();
  const Cpu *best = baseline;
  for (const Row *row = rows; row < rows + COUNT_OF(rows); row++)
    if (is_for(row, arch) && row->cpu.needs && !(row->cpu.needs & ~features) &&
        cpu_outranks(&row->cpu, best))
      best = &row->cpu;
  Cpu *native = duplicate(ctx, row_of_this_model(ctx, arch, best), sizeof *best);
  measure_caches(native);
  return native;
}

bool cpu_runs_here(const Cpu *cpu) { return !(cpu->needs & ~known_features()); }
