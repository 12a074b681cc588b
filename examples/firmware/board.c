// A reset vector, output by semihosting, and the three functions that a model calls. QEMU loads
// the data and clears the rest.
#include "board.h"

#include <stddef.h>

enum { WRITE_TEXT = 0x04, EXIT = 0x18, SUCCESS = 0x20026, FAILURE = 0x20023 };

#define CONFIGURATION (*(volatile uint32_t *)0xe000ed14)
#define COPROCESSORS (*(volatile uint32_t *)0xe000ed88)

int main(void);

static void ask_host(uint32_t operation, uintptr_t argument) {
  register uint32_t r0 __asm__("r0") = operation;
  register uintptr_t r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

void print(const char *text) { ask_host(WRITE_TEXT, (uintptr_t)text); }

void print_number(int32_t number) {
  char digits[12], *first = digits + sizeof digits;
  uint32_t rest = number < 0 ? 0 - (uint32_t)number : (uint32_t)number;
  *--first = 0;
  do
    *--first = (char)('0' + rest % 10);
  while (rest /= 10);
  if (number < 0)
    *--first = '-';
  print(first);
}

typedef uint32_t word __attribute__((aligned(1), may_alias));

void *memmove(void *to, const void *from, size_t size) {
  char *target = to;
  const char *source = from;
  if ((uintptr_t)to > (uintptr_t)from && (uintptr_t)to < (uintptr_t)from + size) {
    while (size--)
      target[size] = source[size];
    return to;
  }
  for (; size >= sizeof(word); size -= sizeof(word), target += sizeof(word), source += sizeof(word))
    *(word *)target = *(const word *)source;
  while (size--)
    *target++ = *source++;
  return to;
}

void *memcpy(void *to, const void *from, size_t size) { return memmove(to, from, size); }

void *memset(void *to, int value, size_t size) {
  char *target = to;
  for (; size >= sizeof(word); size -= sizeof(word), target += sizeof(word))
    *(word *)target = (uint8_t)value * 0x01010101u;
  while (size--)
    *target++ = (char)value;
  return to;
}

static void fault(void) {
  print("fault\n");
  ask_host(EXIT, FAILURE);
}

void reset(void) {
#ifdef __ARM_FP
  COPROCESSORS |= 0xf << 20; // turns on the float unit, and Helium
#endif
#ifndef __ARM_FEATURE_UNALIGNED
  CONFIGURATION |= 1 << 3; // traps what -mno-unaligned-access rules out
#endif
#ifdef __ARM_FEATURE_MVE
  CONFIGURATION |= 1 << 19; // lets loops run without their branches
#endif
  __asm__ volatile("dsb\n\tisb" : : : "memory");
  ask_host(EXIT, main() ? FAILURE : SUCCESS);
}

__attribute__((section(".vectors"), used)) static const struct {
  uint32_t *stack;
  void (*handlers[3])(void);
} vectors = {stack_top, {reset, fault, fault}};
