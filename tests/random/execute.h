// Compiles an optimised sample, and runs the code.
#ifndef INGOT_TESTS_RANDOM_EXECUTE_H
#define INGOT_TESTS_RANDOM_EXECUTE_H

#include "sample.h"
#include "toolchain/load.h"

// Picks one of the settings that the planner offers, for each of its choices.
Tuning *sample_tune_at_random(Sample *sample, BuildOptions options);
const Executable *sample_load(Sample *sample, const BuildOptions *options);
// Outputs have just the room that `expected` says they need. It maps memory that it never unmaps,
// so call it in a process that soon ends.
Outcome sample_execute(const Sample *sample, const Executable *executable, SizeValues sizes,
                       const Outcome *expected);
// Makes a program of its own with the command `linker`, which `emulator`, if not empty, runs.
const char *sample_link(Sample *sample, const BuildOptions *options, const char *linker);
Outcome sample_execute_apart(const Sample *sample, const char *runner, const char *emulator,
                             SizeValues sizes);
const char *sample_build(Sample *sample,
                         const BuildOptions *options); // returns the object's folder
void sample_write(Sample *sample, const BuildOptions *options, const char *prefix);

#endif
