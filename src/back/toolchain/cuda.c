#include "toolchain/cuda.h"

#include <string.h>

#include "base/process.h"
#include "base/system.h"
#include "base/words.h"

const char *cuda_source(const Unit *unit, const char *header) {
  Code code = code_new(unit->ctx, NULL);
  comment(&code, format(unit->ctx,
                        "The CUDA kernels of the model %s, compiled by Ingot, and the code that "
                        "launches them. Build it with nvcc, and link it with the model's C.",
                        unit->name));
  line(&code, "%s\n%s", header, unit->devices->cuda_source);
  return text_string(&code.text);
}

static void run_nvcc(Context *ctx, const char *command, const char *flags, Strings inputs,
                     const char *output) {
  const char *named = system_variable(ctx, "NVCC");
  Strings arguments = split(ctx, command ? command : named ? named : "nvcc", " \t");
  if (!arguments.count || !program_find(ctx, arguments.items[0]))
    fail_as(ctx, FAILURE_SYSTEM,
            "cannot find CUDA's compiler '%s'\nhint: name it with --nvcc; `ingot compile --emit c` "
            "needs none",
            join(ctx, arguments, " "));
  append_strings(ctx, &arguments, split(ctx, flags, " "));
  append_strings(ctx, &arguments, inputs);
  PUSH(ctx, &arguments, "-o");
  PUSH(ctx, &arguments, output);
  const ProcessResult result = process_run(ctx, arguments, path_folder(ctx, output));
  if (!result.succeeded)
    fail_as(ctx, FAILURE_SYSTEM, "%s %s:\n%s", arguments.items[0], result.ending, result.printed);
}

const char *link_with_cuda(const Unit *unit, const Compiler *compiler, const char *nvcc,
                           const char *object, Artifact artifact) {
  Context *ctx = unit->ctx;
  const char *folder = path_folder(ctx, object), *text = cuda_source(unit, emit_header(unit, ""));
  Strings sources = {0}, objects = {0};
  PUSH(ctx, &sources, path_join(ctx, folder, "kernels.cu"));
  PUSH(ctx, &objects, object);
  PUSH(ctx, &objects, path_join(ctx, folder, "kernels.o"));
  file_write(ctx, sources.items[0], text, strlen(text));
  progress(ctx, "compiling the CUDA");
  // Without C++'s guards and exceptions, the object needs no C++ library.
  run_nvcc(ctx, nvcc, "-O2 -Xcompiler -fPIC,-fno-threadsafe-statics,-fno-exceptions -c", sources,
           LAST(objects));
  const char *path = path_join(ctx, folder, artifact == ARTIFACT_OBJECT ? "whole.o" : "whole.so");
  if (artifact == ARTIFACT_OBJECT)
    merge_objects(ctx, compiler, objects, path);
  else
    run_nvcc(ctx, nvcc, "-shared -Xlinker -Bsymbolic", objects, path);
  return path;
}
