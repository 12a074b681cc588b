// Integer, packed and 16-bit float convolutions and matmuls of random shapes, in each form of
// product, against the evaluator. One program holds them all; its generated test is built and run
// for each CPU.
#include <stdlib.h>
#include <string.h>

#include "base/process.h"
#include "base/words.h"
#include "emit/programs.h"
#include "ir/quantize.h"
#include "ir_fixture.h"
#include "passes/passes.h"
#include "toolchain/build.h"

enum { CASES = 20, FLOAT_CASES = 4, PACKED_CASES = 12, USUAL_CASES = 9 };

// Extremes are common, since they are what saturates or overflows.
static Node *random_constant(Fixture *f, DType dtype, Shape shape, int64_t low, int64_t high) {
  void *data = allocate(f->ctx, 1, tensor_bytes(dtype, &shape));
  for (int64_t i = 0; i < shape_count(&shape); i++) {
    int64_t kind = pick(f, 0, 3);
    element_set_int(dtype, data, i, kind == 0 ? low : kind == 1 ? high : pick(f, low, high));
  }
  return ir_const(f->b, (Tensor){dtype, shape, data});
}

static Node *quantized_input(Fixture *f, DType dtype, Shape shape) {
  Program *program = f->b->program;
  PUSH(f->ctx, &program->inputs,
       (Port){format(f->ctx, "x%d", program->inputs.count), NULL, dtype, shape,
              .quantization = {.scale = 1}});
  // The test's samples are small: this wraps them over the whole type.
  return ir_with(f->b, OP_MUL, ir_param(f->b, dtype, shape), dtype == DT_I16 ? 20011 : 77);
}

static Window random_window(Fixture *f, DType dtype) {
  Window window = {.pad_value = dtype == DT_U8 ? pick(f, 0, 255) : pick(f, -128, 127)};
  for (int axis = 0; axis < 2; axis++) {
    window.stride[axis] = pick(f, 1, 2);
    window.dilation[axis] = pick(f, 0, 4) ? 1 : 2;
    window.before[axis] = pick(f, 0, 2);
    window.after[axis] = pick(f, 0, 3);
  }
  return window;
}

static Node *random_sums(Fixture *f, int index) {
  DType x_dtype = (DType[]){DT_I8, DT_I8, DT_U8, DT_I16}[index % 4];
  DType w_dtype = index % 5 == 4 ? DT_I16 : DT_I8;
  int64_t most = w_dtype == DT_I8 ? 127 : 255, outputs = pick(f, 1, 40);
  if (index == 5 || index == 6 || index == 12 || index == 18)
    most = index < 18 ? 63 : 64; // just within what has small quads, and just past it
  if (index % 3 == 0) {
    int64_t depth = pick(f, 1, 300);
    Node *x = quantized_input(f, x_dtype, SHAPE(pick(f, 1, 9), depth));
    return ir_dot(f->b, x, random_constant(f, w_dtype, SHAPE(depth, outputs), ~most, most), DT_I32);
  }
  Window window = random_window(f, x_dtype);
  bool is_depthwise = index % 3 == 1;
  int64_t channels = is_depthwise ? 1 : pick(f, 1, 19);
  int64_t width = is_depthwise && index % 4 == 0 ? 9 : pick(f, 1, 3);
  window.groups = is_depthwise ? outputs : pick(f, 1, 2);
  Node *x = quantized_input(
      f, x_dtype, SHAPE(1, pick(f, 5, 7), 2 * width + pick(f, 0, 9), channels * window.groups));
  Shape filter =
      SHAPE(pick(f, 1, 3), width, channels, is_depthwise ? outputs : outputs * window.groups);
  return ir_conv(f->b, x, random_constant(f, w_dtype, filter, ~most, most), window, DT_I32);
}

// Windows as networks have them, whose padding some kernels skip and others replace.
static Node *random_usual_sums(Fixture *f, int index) {
  const DType x_dtype = index % 2 ? DT_I8 : DT_U8;
  const bool is_depthwise = index < 6;
  const int64_t rows = (int[]){3, 5, 7, 2}[index / 2 % 4], columns = index == 4 ? 9 : pick(f, 2, 3);
  const int64_t outputs = pick(f, 17, 36), channels = is_depthwise ? 1 : index == 8 ? 5 : 24;
  Window window = {.stride = {pick(f, 1, 2), pick(f, 1, 2)},
                   .dilation = {index == 8 ? 2 : 1, 1},
                   .before = {rows / 2, columns / 2},
                   .after = {rows - 1, is_depthwise ? pick(f, 0, 1) : 2},
                   .groups = is_depthwise ? outputs : 1,
                   .pad_value = is_depthwise && index % 3 ? 99 : 0};
  Node *x = quantized_input(
      f, x_dtype, SHAPE(2, pick(f, 3, 6), is_depthwise ? 12 : 7, channels * window.groups));
  Node *filter = random_constant(f, DT_I8, SHAPE(rows, columns, channels, outputs), -128, 127);
  return ir_conv(f->b, x, filter, window, DT_I32);
}

// Narrow weights of a float model are converted as they are loaded. Small whole numbers keep the
// sums exact, and there are too many weights to be widened beforehand.
static Node *random_float_sums(Fixture *f, DType w_dtype, bool is_depthwise) {
  int64_t outputs = is_depthwise ? 123 : 21, channels = is_depthwise ? outputs : 7;
  Node *x = ir_convert(f->b, quantized_input(f, DT_I8, SHAPE(1, 4, 7, channels)), DT_F32);
  Node *w = random_constant(f, w_dtype, SHAPE(3, 3, is_depthwise ? 1 : channels, outputs), -99, 99);
  Window window = {.groups = is_depthwise ? outputs : 1};
  return ir_convert(f->b, ir_conv(f->b, x, ir_convert(f->b, w, DT_F32), window, DT_F32), DT_I32);
}

// Powers of two, which keep every sum exact.
static Node *random_scales(Fixture *f, Shape shape) {
  Node *exponents = random_constant(f, DT_I32, shape, 127, 129);
  return ir_bitcast(f->b, ir_with(f->b, OP_SHL, exponents, 23), DT_F32);
}

static Node *random_blockwise_sums(Fixture *f, Node *x, int64_t blocks, int index) {
  Builder *b = f->b;
  const bool is_unsigned = index % 3 == 0;
  const int64_t low = is_unsigned ? 0 : index % 4 ? -8 : -40, outputs = pick(f, 33, 70);
  const Shape each = SHAPE(blocks, outputs);
  Node *w = random_constant(f, is_unsigned ? DT_U8 : DT_I8, SHAPE(x->shape.dims[1], outputs), low,
                            is_unsigned ? 15 : ~low);
  w = ir_dequantize(b, w, random_scales(f, each),
                    is_unsigned ? random_constant(f, DT_I32, each, 0, 15) : NULL);
  x = index % 2 ? ir_convert(b, x, DT_F32)
                : ir_dequantize(b, x, random_scales(f, SHAPE(x->shape.dims[0], 1)),
                                random_constant(f, DT_I32, SHAPE(x->shape.dims[0], 1), 0, 99));
  return ir_dot(b, x, w, DT_F32);
}

// By int4 weights, by weights in blocks, or of 16-bit floats; as int32.
static Node *random_packed_sums(Fixture *f, int index) {
  Builder *b = f->b;
  const int64_t blocks = pick(f, 2, 4), depth = blocks * pick(f, 16, 40), outputs = pick(f, 33, 70);
  const DType x_dtype = index == 10 ? DT_I16 : index % 4 < 2 ? DT_I8 : DT_U8;
  const DType half = index == 3 ? DT_BF16 : DT_F16;
  if (index == 0) {
    Node *filter = random_constant(f, DT_I8, SHAPE(3, 3, 7, outputs), -8, 7);
    return ir_conv(b, quantized_input(f, x_dtype, SHAPE(1, 6, 7, 7)), filter,
                   random_window(f, x_dtype), DT_I32);
  }
  Node *x = quantized_input(f, x_dtype, SHAPE(pick(f, 1, 7), depth));
  Node *w = random_constant(f, DT_I8, SHAPE(depth, outputs), -8, 7), *y;
  if (index == 1)
    y = ir_dot(b, ir_convert(b, x, DT_F32), ir_convert(b, w, DT_F32), DT_F32);
  else if (index == 2 || index == 10)
    y = ir_dot(b, x, w, DT_I32);
  else if (index == 3 || index == 11)
    y = ir_dot(b, ir_convert(b, x, half), random_constant(f, half, w->shape, -99, 99), DT_F32);
  else
    y = random_blockwise_sums(f, x, blocks, index);
  return ir_convert(b, y, DT_I32);
}

// The sums as they are, or requantised in floats or in fixed point.
static Node *random_epilogue(Fixture *f, Node *sums) {
  Builder *b = f->b;
  Shape columns = SHAPE(sums->shape.dims[sums->shape.rank - 1]);
  Node *y = ir_add(b, sums, random_constant(f, DT_I32, columns, -5000, 5000));
  switch (pick(f, 0, 2)) {
  case 0:
    return y;
  case 1:
    y = ir_with(b, OP_MUL, ir_convert(b, y, DT_F32), 0x1p-9);
    y = ir_with(b, OP_MIN, ir_with(b, OP_MAX, y, -128), 127);
    y = ir_convert(b, ir_bitcast(b, ir_with(b, OP_ADD, y, WHOLE_FLOATS), DT_I32), DT_I8);
    if (columns.dims[0] % 2)
      return ir_lookup(b, y, node_tensor(random_constant(f, DT_U8, SHAPE(256), 0, 255)));
    // As a residual reads it. The longer factor gives other bits if its product is fused.
    y = ir_with(b, OP_MUL, ir_convert(b, y, DT_F32),
                columns.dims[0] % 4 ? 0x1.3456p0 : 0x1.345678p0);
    return ir_bitcast(b, ir_with(b, OP_ADD, y, -7.3), DT_I32);
  default:
    y = ir_binary(b, OP_FIXED_MUL, y, random_constant(f, DT_I32, columns, 1 << 30, INT32_MAX));
    y = ir_binary(b, OP_ROUNDING_SHR, y, random_constant(f, DT_I32, columns, 0, 9));
    return ir_convert(b, y, DT_I16);
  }
}

// Every third is stored as uint8, by a scale that leaves ties, or one that passes all of int32.
static Node *after_relu(Builder *b, Node *sums, int index) {
  if (index % 3 != 2)
    return sums;
  Node *y = ir_with(b, OP_MUL, ir_convert(b, sums, DT_F32), index == 5 ? 0x1p20 : 0x1p-7);
  y = ir_with(b, OP_MIN, ir_with(b, OP_MAX, y, 0), UINT8_MAX);
  return ir_convert(b, ir_bitcast(b, ir_with(b, OP_ADD, y, WHOLE_FLOATS), DT_I32), DT_U8);
}

static Program *random_program(Fixture *f, const Target *target) {
  Program *program = f->b->program;
  const char *seed = getenv("INGOT_SEED");
  f->seed = seed ? hash_bytes(seed, strlen(seed), 0) : 0;
  const Cpu *cpu = target->cpus.items[0];
  const bool has_quads = cpu->dot >= DOT_QUADS && !cpu->is_microcontroller;
  for (int i = 0; i < CASES + PACKED_CASES + has_quads * USUAL_CASES; i++) {
    const int usual = i - CASES - PACKED_CASES;
    Node *y = usual >= 0        ? after_relu(f->b, random_usual_sums(f, usual), usual)
              : i < FLOAT_CASES ? random_float_sums(f, i % 2 ? DT_I8 : DT_F16, i / 2)
              : i >= CASES      ? random_epilogue(f, random_packed_sums(f, i - CASES))
                                : random_epilogue(f, random_sums(f, i));
    PUSH(f->ctx, &program->outputs,
         (Port){format(f->ctx, "y%d", i), NULL, y->dtype, .shape = y->shape});
    PUSH(f->ctx, &program->body->results, y);
  }
  optimize(program, target);
  return program;
}

static void run_command(Context *ctx, const char *command, Strings more) {
  Strings words = split(ctx, command, " ");
  for (int i = 0; i < more.count; i++)
    PUSH(ctx, &words, more.items[i]);
  ProcessResult result = process_run(ctx, words, NULL);
  if (!result.succeeded)
    print_message("%s %s: %s", words.items[0], result.ending, result.printed);
  assert_true(result.succeeded);
}

// Several entries have their weights laid out for sharing.
static Module *with_entries(Program *program, int count) {
  Module *module = module_of(program);
  if (count == 1)
    return module;
  module->entries.items[0].key = "first";
  PUSH(program->ctx, &module->entries, (Entry){.key = "second", .program = program});
  module_link(module);
  return module;
}

static void check_entries(Fixture *f, const char *triple, const char *cpu, const char *compiler,
                          const char *runner, int entries) {
  Context *ctx = f->ctx;
  const Target *target = target_resolve(ctx, triple, cpu);
  const char *folder = temporary_folder(ctx).path, *program = path_join(ctx, folder, "test");
  BuildOptions options = {.name = "model"};
  Unit *unit = unit_build(ctx, target, with_entries(random_program(f, target), entries), &options);
  Delivery delivery = {.ctx = ctx};
  const char *header = emit_header(unit, ""), *test = path_join(ctx, folder, "test.c");
  UnitPaths paths = {.source = path_join(ctx, folder, "model.c")};
  deliver_unit(&delivery, unit, header, paths, &options);
  write_test(unit, delivery_open(&delivery, test), (ModelPlace){.header = header},
             test_case_for(unit->module));
  delivery_commit(&delivery);
  run_command(ctx, format(ctx, "%s -std=c11 -O1 -Wall -Wextra -Werror", compiler),
              (Strings){(const char *[]){paths.source, test, "-o", program}, 4, 4});
  if (!*runner && !cpu_runs_here(target->cpus.items[0]))
    skip(); // it compiled, but this CPU cannot run it
  run_command(ctx, runner, (Strings){(const char *[]){program}, 1, 1});
}

static void check(Fixture *f, const char *triple, const char *cpu, const char *compiler,
                  const char *runner) {
  check_entries(f, triple, cpu, compiler, runner, 1);
}

#define AARCH64 "aarch64-linux-gnu"

static void test_portable(void **state) { check(*state, NULL, "portable", "tcc", ""); }

static void test_neon(void **state) {
  check(*state, AARCH64, "neon", AARCH64 "-gcc -static", "qemu-aarch64 -cpu cortex-a53");
}

static void test_neon_dot_product(void **state) {
  check(*state, AARCH64, "dotprod", AARCH64 "-gcc -static", "qemu-aarch64 -cpu max");
}

static void test_neon_matrices(void **state) {
  check(*state, AARCH64, "i8mm", AARCH64 "-gcc -static", "qemu-aarch64 -cpu max");
}

static void test_neon_under_clang(void **state) {
  if (!getenv("INGOT_SLOW"))
    skip();
  check(*state, AARCH64, "dotprod", "clang -static --target=" AARCH64, "qemu-aarch64 -cpu max");
  restart(*state);
  check(*state, AARCH64, "i8mm", "clang -static --target=" AARCH64, "qemu-aarch64 -cpu max");
}

// These run the lesser CPU's code, on weights that are laid out for the other.
static void test_neon_reads_quads(void **state) {
  check(*state, AARCH64, "auto", AARCH64 "-gcc -static", "qemu-aarch64 -cpu cortex-a53");
}

#ifdef __x86_64__
static void test_sse2_reads_quads(void **state) {
  check(*state, NULL, "sse2,avxvnni", "clang", "qemu-x86_64 -cpu core2duo");
}

static void test_avx2_reads_quads(void **state) {
  check(*state, NULL, "avx2,avxvnni", "gcc", "qemu-x86_64 -cpu Haswell");
}

static void test_avx512_reads_quads(void **state) {
  if (!getenv("INGOT_SLOW"))
    skip();
  check(*state, NULL, "avx512,avxvnni", "clang", "");
}
#endif

// On an M55's board, with a C library that only the slow tests install.
static void check_cortex_m(Fixture *f, const char *cpu, const char *flags, int entries) {
  if (!getenv("INGOT_SLOW"))
    skip();
  check_entries(f, "arm-none-eabihf", cpu,
                format(f->ctx,
                       "arm-none-eabi-gcc -mcpu=%s -mfloat-abi=hard %s @" TARGETS_FOLDER
                       "/newlib.flags " TARGETS_FOLDER "/newlib_reset.c",
                       cpu, flags),
                TARGETS_FOLDER "/cortex_m55.sh", entries);
}

static void test_cortex_m4(void **state) { check_cortex_m(*state, "cortex-m4", "", 1); }
static void test_cortex_m4_aligned(void **state) {
  check_cortex_m(*state, "cortex-m4", "-mno-unaligned-access", 1);
}
static void test_helium(void **state) { check_cortex_m(*state, "cortex-m55", "", 1); }

static void test_cortex_m_entries(void **state) {
  check_cortex_m(*state, "cortex-m4", "", 2);
  restart(*state);
  check_cortex_m(*state, "cortex-m55", "", 2);
}

static void test_rvv(void **state) {
  if (!getenv("INGOT_SLOW"))
    skip();
  check(*state, "riscv64-linux-gnu", "rvv",
        "clang-19 -static -fuse-ld=lld-19 --target=riscv64-linux-gnu -march=rv64gcv",
        "qemu-riscv64 -cpu rv64,v=true,vext_spec=v1.0");
}

static void test_vnni_logic(void **state) { check(*state, NULL, "generic-512-vnni", "clang", ""); }

#ifdef __x86_64__
static void test_sse2(void **state) { check(*state, NULL, "sse2", "gcc", ""); }
static void test_avx2(void **state) { check(*state, NULL, "avx2", "gcc", ""); }
static void test_avx_vnni(void **state) { check(*state, NULL, "avxvnni", "clang", ""); }
static void test_avx512_vnni(void **state) { check(*state, NULL, "avx512vnni", "clang", ""); }
static void test_avx512_bf16(void **state) { check(*state, NULL, "avx512bf16", "gcc", ""); }
#endif

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      IR_TEST(test_portable),
      IR_TEST(test_neon),
      IR_TEST(test_neon_dot_product),
      IR_TEST(test_neon_matrices),
      IR_TEST(test_neon_under_clang),
      IR_TEST(test_neon_reads_quads),
      IR_TEST(test_cortex_m4),
      IR_TEST(test_cortex_m4_aligned),
      IR_TEST(test_helium),
      IR_TEST(test_cortex_m_entries),
      IR_TEST(test_rvv),
      IR_TEST(test_vnni_logic),
#ifdef __x86_64__
      IR_TEST(test_sse2),
      IR_TEST(test_avx2),
      IR_TEST(test_avx_vnni),
      IR_TEST(test_avx512_vnni),
      IR_TEST(test_avx512_bf16),
      IR_TEST(test_sse2_reads_quads),
      IR_TEST(test_avx2_reads_quads),
      IR_TEST(test_avx512_reads_quads),
#endif
  };
  if (argc > 1)
    cmocka_set_test_filter(argv[1]);
  return cmocka_run_group_tests(tests, NULL, NULL);
}
