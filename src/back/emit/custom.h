// The user's functions, and calls of them.
#ifndef INGOT_EMIT_CUSTOM_H
#define INGOT_EMIT_CUSTOM_H

#include "emit/unit.h"
#include "ir/custom_op.h"

const char *custom_op_header(const char *name); // the text of "custom_op.h"

// In a unit that is loaded, each function is a pointer of its name, which the loader sets.
void emit_custom_declarations(Code *code, const Unit *unit);
void emit_custom_pointers(Code *code, const Unit *unit);

// `pointers` has the expression of each of the planned call's operands.
void emit_custom_call(Code *code, const CustomCall *call, Strings pointers,
                      const DimSpelling *spelling);

#endif
