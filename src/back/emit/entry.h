// The public functions and data of a unit's source, which lead to its bodies.
#ifndef INGOT_EMIT_ENTRY_H
#define INGOT_EMIT_ENTRY_H

#include "emit/unit.h"

// What starts the names of a CPU's, or of one body's, static functions; "" if it is the only one.
const char *cpu_prefix(const Unit *unit, int cpu);
const char *body_prefix(const Unit *unit, const EntryPoint *entry, int cpu);

const char *weights_base(const Unit *unit); // in a function that takes any weights file

void emit_entry_points(Code *code, const Unit *unit);
void emit_info(Code *code, const Unit *unit); // each entry as an ingot_info_v1

#endif
