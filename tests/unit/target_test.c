// Triples and lists of CPUs, as people and build systems spell them.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>
#undef fail // ours is a function

#include "base/words.h"
#include "target/target.h"

typedef struct {
  const char *triple, *cpus;
  const char *wanted; // the triple, the CPUs and the flags; or part of the refusal
} Example;

static const Example accepted[] = {
    {"x86_64-pc-linux", NULL, "x86_64-unknown-linux-gnu x86-64"},
    {"x86_64-linux-gnu", "auto",
     "x86_64-unknown-linux-gnu cascadelake x86-64-v4 alderlake x86-64-v3 x86-64"},
    {"aarch64-linux-gnu", "auto", "aarch64-unknown-linux-gnu armv8.2-a+dotprod armv8-a"},
    {"aarch64-none-elf", "auto", "aarch64-unknown-elf armv8-a"},
    {"x86_64-none-darwin", "sse2,znver4,haswell,avx2",
     "x86_64-apple-macosx10.13 znver4 x86-64-v3 x86-64"},
    {"x86_64-w64-mingw32", "portable", "x86_64-w64-windows-gnu portable"},
    {"x86_64-none-windows", NULL, "x86_64-pc-windows-msvc x86-64"},
    {"i686-none-android", NULL, "i686-unknown-linux-android pentium4 -msse2 -mfpmath=sse"},
    {"arm64-apple-darwin23", "apple-m1", "aarch64-apple-macosx11.0 armv8.4-a+fp16"},
    {"aarch64-linux-android21", NULL, "aarch64-unknown-linux-android armv8-a"},
    {"armv5-none-android", NULL,
     "armv5te-unknown-linux-androideabi armv5te -march=armv5te -marm -mfloat-abi=soft"},
    {"armv7-none-android", NULL,
     "armv7a-unknown-linux-androideabi armv7-a -march=armv7-a -mfloat-abi=softfp -mfpu=vfpv3-d16"},
    {"arm-linux-gnueabihf", "portable",
     "armv7a-unknown-linux-gnueabihf portable -march=armv7-a -mfloat-abi=hard -mfpu=vfpv3-d16"},
    {"thumbv7em-none-eabi", NULL,
     "thumbv7em-none-eabi cortex-m4 -mcpu=cortex-m4 -mthumb -munaligned-access "
     "-fomit-frame-pointer -mfloat-abi=soft"},
    {"ppc64le-ibm-linux-gnu", NULL, "powerpc64le-unknown-linux-gnu power8 -mcpu=power8"},
    {"arm64-apple-ios14.0-simulator", NULL, "aarch64-apple-ios14.0-simulator armv8-a"},
    {"arm-buildroot-linux-uclibcgnueabihf", NULL,
     "armv7a-unknown-linux-gnueabihf armv7-a -march=armv7-a -mfloat-abi=hard -mfpu=vfpv3-d16"},
    {"riscv-none-elf", NULL, "riscv32-unknown-elf rv32imac -march=rv32imac -mabi=ilp32"},
    {"x86_64h-apple-darwin", NULL, "x86_64-apple-macosx10.13 x86-64-v3"},
    {"thumbv7neon-linux-gnueabihf", NULL,
     "armv7a-unknown-linux-gnueabihf armv7-a+neon -march=armv7-a -mfloat-abi=hard -mfpu=neon"},
    {"riscv64gcv-linux-gnu", NULL,
     "riscv64-unknown-linux-gnu rv64gcv -march=rv64gcv -mabi=lp64d -mcmodel=medany"},
    {"xtensa-esp32-elf", "auto", "xtensa-esp32-elf microcontroller"},
    {"mips64el-linux-gnuabi64", NULL, "mips64el-linux-gnuabi64 portable"},
    {"aarch64-unknown-nto-qnx7.1.0", "auto", "aarch64-unknown-nto-qnx7.1.0 armv8-a"},
    {"vax-dec-ultrix", "portable", "vax-dec-ultrix portable"},
    {"wasm32-wasi", NULL, "wasm32-unknown-unknown simd128 -msimd128"},
};

static const Example refused[] = {
    {"powerpc64-linux-gnu", NULL, "big-endian"},
    {"armv7eb-linux-gnueabi", NULL, "big-endian"},
    {"s390x-linux-gnu", "portable", "big-endian"},
    {"vax -o x", "portable", "only letters"},
    {"vax-linux", NULL, "the architecture 'vax' is not known"},
    {"", NULL, "the architecture '' is not known"},
    {"x86_64", NULL, "it names no system"},
    {"x86_64-pc-linux-gnux32", NULL, "'gnux32' is not known"},
    {"riscv64-apple-darwin", NULL, "not supported on that architecture"},
    {"thumbv6m-none-eabihf", NULL, "registers that cortex-m0 does not have"},
    {"thumbv7em-none-eabi", "cortex-m4,cortex-m7", "cannot choose between"},
    {"wasm32", "native", "is this machine's"},
    {"aarch64-linux-gnu", "haswell", "choose among armv8-a"},
    {NULL, ",", "empty"},
};

static void describe(Context *ctx, void *argument) {
  Example *example = argument;
  const Target *target = target_resolve(ctx, example->triple, example->cpus);
  Strings words = {0};
  PUSH(ctx, &words, target->triple);
  for (int i = 0; i < target->cpus.count; i++)
    PUSH(ctx, &words, target->cpus.items[i]->name);
  for (int i = 0; i < target->flags.count; i++)
    PUSH(ctx, &words, target->flags.items[i]);
  example->wanted = join(ctx, words, " ");
}

static void test_spellings(void **state) {
  for (int i = 0; i < COUNT_OF(accepted); i++) {
    Example found = accepted[i];
    assert_true(attempt(*state, describe, &found));
    assert_string_equal(found.wanted, accepted[i].wanted);
  }
}

static void test_refusals(void **state) {
  for (int i = 0; i < COUNT_OF(refused); i++) {
    Example found = refused[i];
    assert_false(attempt(*state, describe, &found));
    assert_int_equal(failure_kind(*state), FAILURE_USAGE);
    if (!strstr(failure_message(*state), refused[i].wanted))
      assert_string_equal(failure_message(*state), refused[i].wanted);
  }
}

static void test_native_runs_here(void **state) {
  const Target *target = target_resolve(*state, NULL, NULL);
  assert_true(target->is_host);
  assert_true(cpu_runs_here(target->cpus.items[0]));
#ifdef __x86_64__
  assert_int_equal(target->cpus.items[0]->lanes >= 8, __builtin_cpu_supports("avx2") != 0);
#endif
}

int main(void) {
  Context *ctx = context_create();
  const struct CMUnitTest tests[] = {cmocka_unit_test_prestate(test_spellings, ctx),
                                     cmocka_unit_test_prestate(test_refusals, ctx),
                                     cmocka_unit_test_prestate(test_native_runs_here, ctx)};
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  context_destroy(ctx);
  return failures;
}
