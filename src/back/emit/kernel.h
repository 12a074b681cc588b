// Prints each distinct kernel once, as a C function.
#ifndef INGOT_EMIT_KERNEL_H
#define INGOT_EMIT_KERNEL_H

#include "emit/printer.h"

typedef struct {
  Code *code;
  const char *prefix;
  Map by_text;
  int count;
} KernelSet;

// Returns the function's name. Its parameters are a pointer for each operand, followed, where the
// buffer is banded, by what to add to every offset; then its sizes, and the range, if the kernel
// takes one.
const char *emit_kernel(KernelSet *set, const Kernel *kernel);

void append_statements(Text *body, const Printer *p); // that it has printed

#endif
