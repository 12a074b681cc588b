#include "toolchain/link.h"

#include <string.h>

#include "base/process.h"
#include "base/system.h"
#include "base/words.h"
#include "emit/custom.h"
#include "toolchain/select.h"

static bool is_shared_library(const char *path) {
  return ends_with(path, SYSTEM.library_suffix) || strstr(path_name(path), ".so.");
}

// The sources find <ingot/custom_op.h> even where Ingot's headers are not installed.
static const char *build_library(Context *ctx, Strings files, const char *requested,
                                 const char *folder) {
  const char *header = custom_op_header("custom_op.h"),
             *library = format(ctx, "%s/ops%s", folder, SYSTEM.library_suffix);
  folder_create(ctx, path_join(ctx, folder, "ingot"));
  file_write(ctx, path_join(ctx, folder, "ingot/custom_op.h"), header, strlen(header));
  const Compiler compiler = compiler_select(ctx, target_resolve(ctx, NULL, NULL), requested);
  Strings arguments = {0};
  append_strings(ctx, &arguments, compiler.command);
  append_strings(ctx, &arguments, split(ctx, format(ctx, "-O2 %s", SYSTEM.library_flags), " "));
  PUSH(ctx, &arguments, format(ctx, "-I%s", folder));
  append_strings(ctx, &arguments, files);
  append_strings(ctx, &arguments, compiler.flags);
  append_strings(ctx, &arguments, split(ctx, "-lm -o", " "));
  PUSH(ctx, &arguments, library);
  const ProcessResult result = process_run(ctx, arguments, folder);

  if (!result.succeeded)
    fail(ctx, "--link: %s %s\n%s", join(ctx, compiler.command, " "), result.ending, result.printed);
  return library;
}

static void close_library(void *handle) {
  if (*(void **)handle)
    system_library_close(*(void **)handle);
}

static void take_functions(Context *ctx, CustomOps ops, const char *path, bool is_temporary) {
  void **handle = NEW(ctx, void *);
  cleanup_add(ctx, close_library, (void *)handle);
  const char *problem;
  *handle = system_library_open(ctx, path, is_temporary, &problem);
  if (!*handle)
    fail(ctx, "--link: %s", problem);
  for (int i = 0; i < ops.count; i++)
    if (!ops.items[i].code)
      ops.items[i].code = system_library_symbol(*handle, ops.items[i].function);
}

void link_custom_ops(Context *ctx, CustomOps ops, Strings files, const char *compiler) {
  Strings sources = {0};
  for (int i = 0; i < files.count; i++) {
    if (!is_file(files.items[i]))
      fail(ctx, "--link: there is no file '%s'", files.items[i]);
    const char *path = path_absolute(ctx, files.items[i]);
    if (is_shared_library(path))
      take_functions(ctx, ops, path, false);
    else
      PUSH(ctx, &sources, path);
  }
  if (sources.count == 0)
    return;
  const TemporaryFolder folder = temporary_folder(ctx);
  take_functions(ctx, ops, build_library(ctx, sources, compiler, folder.path), true);
  cleanup_run(folder.removal);
}
