// Runs a model once under QEMU, where SysTick counts instructions. Prints that count, the bytes of
// stack that the run took, and its outputs.
#include "board.h"
#include "input.h"
#include "model.h"

enum { MOST_TICKS = 0xffffff, PAINT = 0x5a17c3e9, KNOWN_TURNS = 500000 };

#define SYSTICK ((volatile struct { uint32_t control, reload, count; } *)0xe000e010)

static _Alignas(MODEL_ARENA_ALIGN) unsigned char arena[MODEL_BYTES_WITH_IO];
static input_type *const input = (void *)(arena + INPUT_OFFSET);
static output_type *const output = (void *)(arena + OUTPUT_OFFSET);

static uint32_t ticks_since(uint32_t start) { return (start - SYSTICK->count) & MOST_TICKS; }

static uint32_t ticks_of_known_loop(void) {
  uint32_t turns = KNOWN_TURNS, start = SYSTICK->count;
  __asm__ volatile("1: subs %0, #1\n\tbne 1b" : "+l"(turns) : : "cc");
  return ticks_since(start);
}

static void report(int32_t number) {
  print_number(number);
  print(" ");
}

int main(void) {
  for (size_t i = 0; i < sizeof sample / sizeof *sample; i++)
    input[i] = sample[i];
  SYSTICK->reload = MOST_TICKS;
  SYSTICK->control = 5; // on, and by the processor's clock
  ticks_of_known_loop();
  const uint32_t known = ticks_of_known_loop();

  volatile uint32_t *here, *deepest = stack_limit;
  __asm__ volatile("mov %0, sp" : "=r"(here));
  for (volatile uint32_t *word = deepest; word < here; word++)
    *word = PAINT;
  const uint32_t start = SYSTICK->count;
  const int error = model_run(arena, input, output);
  const uint32_t ticks = ticks_since(start);
  while (*deepest == PAINT)
    deepest++;

  report((int32_t)((uint64_t)ticks * 2 * KNOWN_TURNS / known));
  report((int32_t)sizeof *here * (here - deepest));
  for (int i = 0; i < OUTPUT_COUNT; i++)
    report(output[i]);
  return error;
}
