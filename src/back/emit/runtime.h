// Gives generated code the definitions of runtime/ that it uses, and no others.
//
// Uses are found by name, outside comments and strings. The C file must include <stddef.h> and
// <stdint.h> first; memcpy, memset, memmove and libm's functions are declared here.
#ifndef INGOT_EMIT_RUNTIME_H
#define INGOT_EMIT_RUNTIME_H

#include "base/text.h"
#include "target/target.h"

// What one C file has been given so far.
typedef struct Runtime Runtime;

Runtime *runtime_new(Context *ctx);

// Appends the definitions that `code` needs and the file lacks, then `code` itself.
//
// With a `cpu`, the code may use its vectors, and stands between pragmas that enable its
// instructions, so the C compiler needs no flag. Call this once for each CPU, with a different
// `prefix` ("" for one of them): it renames the definitions that depend on the CPU, in `code` too.
// Without a `cpu`, the code runs anywhere and may use only the definitions that do.
void runtime_emit(Runtime *runtime, Text *out, const Cpu *cpu, const char *prefix,
                  const char *code);

// The same for a source of its own, from those files alone, the most specific first. A null ends
// them.
void runtime_emit_from(Text *out, const char *const *files, const char *code);

bool runtime_needs_libm(const Runtime *runtime);          // for all that has been emitted
bool runtime_defines(Runtime *runtime, const char *name); // for any CPU

// A C condition that holds if the running CPU can run `cpu`'s code. `features` names a variable
// that holds the `uint32_t` result of cpu_features(), which is slow and never 0.
const char *runtime_cpu_test(Context *ctx, const Cpu *cpu, const char *features);

#endif
