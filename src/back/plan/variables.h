// How a module's variables lie in memory. Entries share them, so this is chosen once for all.
//
// A delay line, whose every step drops its oldest elements along an axis and appends new ones, is a
// ring. Its value is a window that moves along a longer axis, so a step writes only what is new and
// every kernel reads the window where it lies. A window that reaches the end is rewound: copied
// back to the start. The last four bytes of the storage say how far it has come.
#ifndef INGOT_PLAN_VARIABLES_H
#define INGOT_PLAN_VARIABLES_H

#include "ir/module.h"
#include "plan/layout.h"
#include "target/target.h"

typedef struct {
  int axis;
  int64_t slack; // how far the window can move; 0 if this is no ring
  bool descends; // new elements come first, so it moves towards lower addresses
} Ring;

typedef struct {
  DType dtype;
  Shape shape;
  int innermost; // the axis whose elements are adjacent; the others keep their order
  Ring ring;
  int64_t extents[MAX_RANK], strides[MAX_RANK]; // of the storage
  int64_t values; // elements of the storage, without a ring's position
  int64_t count;  // with it
} VariableLayout;

VariableLayout variable_layout(const Node *param, int innermost, Ring ring);
VariableLayout row_major_variable(const Node *param);
bool variable_is_row_major(const VariableLayout *variable);
// The value's elements, when its window starts so far along the ring.
Layout variable_window(const VariableLayout *variable, int64_t start);
const char *variable_form(Context *ctx, const VariableLayout *variable); // unless row-major
// The storage that holds a row-major value after a reset.
const void *variable_stored(Context *ctx, const VariableLayout *variable, const void *value);

// One for each of the module's variables. Those that the caller supplies stay row-major, and
// without a CPU to choose for, all do.
const VariableLayout *choose_layouts(const Module *module, const Cpu *cpu);
// Those of them that an entry has, in its own order.
const VariableLayout *entry_layouts(const Entry *entry, const VariableLayout *of_module);

#endif
