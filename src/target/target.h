// Targets as rows of data: what the planner, the emitter and the C compiler need to know of a CPU.
#ifndef INGOT_TARGET_TARGET_H
#define INGOT_TARGET_TARGET_H

#include "base/array.h"

typedef enum {
  ARCH_X86_64,
  ARCH_X86,
  ARCH_AARCH64,
  ARCH_ARM,
  ARCH_PPC64LE,
  ARCH_RISCV32,
  ARCH_RISCV64,
  ARCH_WASM32,
  ARCH_OTHER, // little-endian, and served by portable C alone
} Arch;

typedef enum {
  SYSTEM_NONE, // bare metal, and WebAssembly
  SYSTEM_LINUX,
  SYSTEM_ANDROID,
  SYSTEM_FREEBSD,
  SYSTEM_MACOS,
  SYSTEM_IOS,
  SYSTEM_WINDOWS,
  SYSTEM_POSIX, // another with ELF objects and threads
} System;

typedef enum { OBJECT_ELF, OBJECT_MACHO, OBJECT_COFF, OBJECT_WASM } ObjectFormat;

// Which file of vector primitives in runtime/ the code is built on. ISA_GENERIC leaves the choice
// of instructions to the C compiler's vector extensions.
typedef enum {
  ISA_PORTABLE,
  ISA_ARM_DSP,
  ISA_GENERIC,
  ISA_SSE2,
  ISA_AVX2,
  ISA_AVX512,
  ISA_NEON,
  ISA_HELIUM,
  ISA_WASM,
  ISA_RVV,
} Isa;

// The widest exact sum of integer products that the CPU is quick to add into a 32-bit lane.
typedef enum {
  DOT_SINGLE,      // one product
  DOT_PAIRS,       // two of int8 or int16
  DOT_QUADS,       // four of int8
  DOT_MIXED_QUADS, // four of uint8 by int8
} IntegerDot;

typedef struct {
  const char *name; // as --cpu takes it
  Isa isa;
  int lanes;                  // of 32 bits in a vector; 1 for plain C
  int registers;              // vector registers, or float registers for plain C
  bool has_fma;               // without it, a multiply-add needs a register for the product
  int fma_per_cycle;          // vector multiply-adds
  int fma_latency;            // in cycles
  int loads_per_cycle;        // vector loads or broadcasts
  int64_t l1_bytes, l2_bytes; // data caches of one core
  bool has_half_units;        // half a vector takes half the time
  bool
      has_spare_adders; // float additions run beside multiply-adds, on AVX-512's operands in memory
  bool streams_panels;  // a tile runs as fast on weights from the second cache as from the first
  int64_t task_cycles;  // the least work that is worth a thread; 0 for the usual
  const char *features; // for the C compiler's target attribute, such as "avx2,fma"; or null
  uint32_t needs;       // the bits of runtime/cpu_features.h that its code relies on
  IntegerDot dot;
  bool has_bfloat16_dot;   // two products into a float32 lane
  bool has_float16_dot;    // the same, of float16
  bool has_byte_matrices;  // 2x8 by 8x2 int8 in one instruction
  bool is_microcontroller; // quantised models use no floats, and as little memory as they can
  const char *flags;       // for the C compiler, where a whole object is built for one CPU; or null
  const char *arm_fpu;     // the float unit that a 32-bit Arm core may have: "" if implied; or null
  int oldest_clang;        // if not 0, no other compiler will do, nor any older version
} Cpu;

typedef struct {
  const char *triple;     // normalised, as clang's --target takes it
  const char *gnu_triple; // what the name of a cross GCC starts with; or null
  Strings flags;          // what GCC or clang needs besides, for the CPU and the float ABI
  bool is_host;           // its objects can be loaded into this process
  Arch arch;
  System system;
  ObjectFormat object_format;
  int pointer_bytes;
  Array(const Cpu *) cpus; // variants to build, the most capable first
  bool is_automatic;       // they come from "auto", so those that a model does not gain by can go
  bool is_baseline;        // no CPU was named, so it has the least of its triple
} Target;

// `triple` is null for the host's. `cpus` is a comma-separated list; null means native without a
// triple, and the baseline with one. "auto" is a list that runs on any CPU of the triple.
const Target *target_resolve(Context *ctx, const char *triple, const char *cpus);

// The same target, without the automatic variants that differ from another only in such products.
const Target *target_without_byte_products(Context *ctx, const Target *target);
bool target_multiplies_quads(const Target *target); // on any of its CPUs

// Whether code for it can find out, as it runs, what the CPU has.
bool target_can_ask_cpu(const Target *target);

// Whether the host, if it is of the right architecture, has the instructions.
bool cpu_runs_here(const Cpu *cpu);

// Whether the CPU lacks quads, but has them for weights whose neighbours sum to no more than 128.
static inline bool cpu_has_small_quads(const Cpu *cpu) {
  return cpu->dot == DOT_PAIRS && (cpu->isa == ISA_AVX2 || cpu->isa == ISA_AVX512);
}

#endif
