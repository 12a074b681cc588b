#include "formats/checkpoint_files.h"

#include <stdlib.h>
#include <string.h>

#include "formats/checkpoint.h"
#include "formats/foreign.h"
#include "formats/table.h"

enum { SHARD_SUFFIX_SIZE = sizeof "-00000-of-00000" - 1 };

// Also takes the pattern "-?????-of-00002", which V1 state files hold.
static bool has_shard_suffix(const char *path) {
  size_t size = strlen(path);
  if (size < SHARD_SUFFIX_SIZE)
    return false;
  const char *suffix = path + size - SHARD_SUFFIX_SIZE;
  return suffix[0] == '-' && strspn(suffix + 1, "0123456789?") == 5 &&
         starts_with(suffix + 6, "-of-") && strspn(suffix + 10, "0123456789?") == 5;
}

// The prefix that a file of this name would belong to.
static const char *without_suffix(Context *ctx, const char *path) {
  static const char *const suffixes[] = {".index", ".meta", ".data"};
  if (has_shard_suffix(path))
    path = string_from(ctx, path, strlen(path) - SHARD_SUFFIX_SIZE);
  for (int i = 0; i < COUNT_OF(suffixes); i++)
    if (ends_with(path, suffixes[i]))
      return string_from(ctx, path, strlen(path) - strlen(suffixes[i]));
  return path;
}

Strings checkpoint_v1_files(Context *ctx, const char *prefix) {
  Strings files = {0};
  if (is_file(prefix) && !has_shard_suffix(prefix) && is_table(file_read(ctx, prefix))) {
    PUSH(ctx, &files, prefix);
    return files;
  }
  const char *folder = path_folder(ctx, prefix), *stem = path_name(prefix);
  Strings names = folder_list(ctx, folder);
  for (int i = 0; i < names.count; i++)
    if (starts_with(names.items[i], stem) && has_shard_suffix(names.items[i]) &&
        strlen(names.items[i]) == strlen(stem) + SHARD_SUFFIX_SIZE && !ends_with(stem, ".data"))
      PUSH(ctx, &files, path_join(ctx, folder, names.items[i]));
  long shards = files.count ? strtol(strrchr(files.items[0], '-') + 1, NULL, 10) : 0;
  if (files.count != shards)
    fail(ctx, "the checkpoint %s has %ld shards, and %d are here\nhint: copy all of its files",
         prefix, shards, files.count);
  return files;
}

// Follows no state file, so that one cannot lead to another.
static const char *from_name(Context *ctx, const char *path) {
  const char *prefixes[] = {path, without_suffix(ctx, path)};
  for (int i = 0; i < COUNT_OF(prefixes); i++)
    if (is_file(format(ctx, "%s.index", prefixes[i])))
      return prefixes[i];
  return checkpoint_v1_files(ctx, prefixes[1]).count ? prefixes[1] : NULL;
}

static bool is_state_file(Context *ctx, const char *path) {
  if (!is_file(path))
    return false;
  Bytes bytes = file_read(ctx, path);
  return proto_is_text(bytes) && protobuf_c_message_descriptor_get_field_by_name(
                                     &checkpoint_state__descriptor, proto_first_field(ctx, bytes));
}

static const char *latest_in_state(Context *ctx, const char *path) {
  const CheckpointState *state = proto_read_file(ctx, &checkpoint_state__descriptor, path);
  return state->model_checkpoint_path;
}

// The path may be another machine's, so a checkpoint of that name beside the state file wins.
static const char *from_state(Context *ctx, const char *path) {
  const char *latest = latest_in_state(ctx, path), *folder = path_folder(ctx, path);
  const char *name = path_name(latest), *backslash = strrchr(name, '\\');
  const char *beside = from_name(ctx, path_join(ctx, folder, backslash ? backslash + 1 : name));
  const char *as_written = path_is_absolute(latest) ? latest : path_join(ctx, folder, latest);
  if (beside && (path_is_absolute(latest) || !from_name(ctx, as_written)))
    return beside;
  return from_name(ctx, as_written);
}

static const char *only_checkpoint_in(Context *ctx, const char *folder) {
  Strings names = folder_list(ctx, folder);
  const char *only = NULL;
  for (int i = 0; i < names.count; i++) {
    const char *name = names.items[i];
    bool is_v1 = (strstr(name, ".ckpt") || has_shard_suffix(name)) && !strstr(name, ".data-");
    const char *prefix =
        is_v1 || ends_with(name, ".index") ? from_name(ctx, path_join(ctx, folder, name)) : NULL;
    if (prefix && only && !string_equal(prefix, only))
      fail(ctx, "%s holds several checkpoints\nhint: name one, such as %s", folder, prefix);
    only = prefix ? prefix : only;
  }
  return only;
}

static const char *from_folder(Context *ctx, const char *folder) {
  const char *prefix = from_name(ctx, path_join(ctx, folder, "variables/variables"));
  const char *state = path_join(ctx, folder, "checkpoint");
  if (!prefix && is_state_file(ctx, state))
    prefix = from_state(ctx, state);
  return prefix ? prefix : only_checkpoint_in(ctx, folder);
}

const char *checkpoint_locate(Context *ctx, const char *path) {
  const char *prefix = from_name(ctx, path);
  if (prefix)
    return prefix;
  if (is_folder(path))
    return from_folder(ctx, path);
  if (is_file(path) && starts_with(path_name(path), "saved_model.pb"))
    return from_folder(ctx, path_folder(ctx, path));
  return is_state_file(ctx, path) ? from_state(ctx, path) : NULL;
}

void fail_to_locate_checkpoint(Context *ctx, const char *path) {
  const char *state = is_folder(path) ? path_join(ctx, path, "checkpoint") : path;
  if (is_state_file(ctx, state))
    fail(ctx, "%s names the checkpoint %s, which is neither there nor beside it", state,
         latest_in_state(ctx, state));
  if (is_folder(path))
    fail(ctx, "%s holds no checkpoint: expected a file whose name ends in .index", path);
  const char *prefix = without_suffix(ctx, path);
  if (is_file(path) && string_equal(prefix, path)) {
    subject_push(ctx, path);
    refuse_foreign_model(ctx, file_read(ctx, path));
    fail(ctx, "this is not a checkpoint, or it is cut short");
  }
  fail(ctx, "cannot read the checkpoint %s: %s.index is missing", prefix, prefix);
}
