#include "formats/sniff.h"

#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "formats/checkpoint.h"
#include "formats/foreign.h"
#include "formats/jax_export.h"
#include "formats/table.h"
#include "formats/wire.h"

#define MODEL_KINDS "a GraphDef, a SavedModel, a .meta, a .tflite, an ONNX or a StableHLO file"

static bool has_field_named(const MessageType *type, const char *name) {
  return protobuf_c_message_descriptor_get_field_by_name(type, name) != NULL;
}

static ModelKind text_kind(Context *ctx, Bytes bytes) {
  const char *first = proto_first_field(ctx, bytes);
  if (has_field_named(&graph_def__descriptor, first))
    return MODEL_GRAPH;
  if (has_field_named(&meta_graph_def__descriptor, first))
    return MODEL_META_GRAPH;
  if (has_field_named(&saved_model_proto__descriptor, first))
    return MODEL_SAVED_MODEL;
  if (has_field_named(&aot_config__descriptor, first))
    fail(ctx, "this is a tf2xla.Config, not a model\nhint: give the graph, and this as --config");
  fail(ctx, "expected " MODEL_KINDS ", found text that does not start as any of them does");
}

// Empty if there is no such field. This works on a file that is cut short, too.
static Bytes payload_of(Bytes message, uint32_t number) {
  for (WireField field; take_field(&message, &field);)
    if (field.number == number)
      return field.payload;
  return (Bytes){0};
}

// The second field of a NodeDef is its op's name. That of a MetaInfoDef is a list of messages,
// whose tag is the byte of a newline.
static bool is_node(Bytes message) {
  Bytes op = payload_of(message, 2);
  return op.size && op.data[0] != '\n';
}

// Both ONNX and SavedModel files start with a version. A SavedModel's is 1, and it has no field
// past the second. Later versions of ONNX are told from it even if they are cut short.
static bool is_onnx(Bytes bytes) {
  enum { GRAPH_FIELD = 7, FIRST_WITH_OPSETS = 3, FAR_OFF_VERSION = 64 };
  WireField field;
  if (!take_field(&bytes, &field) || field.number != 1 || field.type != WIRE_VARINT)
    return false;
  bool found = field.value >= FIRST_WITH_OPSETS && field.value < FAR_OFF_VERSION;
  while (!found && take_field(&bytes, &field))
    found = field.number == GRAPH_FIELD && field.type == WIRE_SIZED;
  return found;
}

static ModelKind binary_kind(Context *ctx, Bytes bytes) {
  WireField first;
  Bytes rest = bytes;
  if (!take_field(&rest, &first) || first.number > 5 ||
      (first.type != WIRE_SIZED && first.type != WIRE_VARINT))
    fail(ctx, "expected " MODEL_KINDS ", found none of them");
  if (first.number == 1 && first.type == WIRE_VARINT)
    return MODEL_SAVED_MODEL;
  if (first.number == 1 && is_node(first.payload))
    return MODEL_GRAPH;
  // What is left is told by the second field: a MetaGraphDef's graph, the MetaGraphDef of a
  // SavedModel that leaves out its version, or a graph's functions.
  const Bytes second = payload_of(bytes, 2);
  if (is_node(payload_of(second, 1)))
    return MODEL_META_GRAPH;
  const bool holds_graph = is_node(payload_of(payload_of(second, 2), 1));
  return holds_graph && !payload_of(bytes, 1).size ? MODEL_SAVED_MODEL : MODEL_GRAPH;
}

ModelKind model_kind(Context *ctx, Bytes bytes) {
  Bytes identifier;
  if (!bytes.size)
    fail(ctx, "the file is empty");
  if (bytes_slice(bytes, 4, 4, &identifier) && bytes_start_with(identifier, "TFL3") &&
      bytes.data[3] == 0)
    return MODEL_TFLITE;
  if (is_hlo_file(ctx, bytes))
    return MODEL_STABLEHLO;
  refuse_foreign_model(ctx, bytes);
  if (is_onnx(bytes))
    return MODEL_ONNX;
  return proto_is_text(bytes) ? text_kind(ctx, bytes) : binary_kind(ctx, bytes);
}

static const char *saved_model_in(Context *ctx, const char *folder) {
  const char *binary = path_join(ctx, folder, "saved_model.pb");
  const char *text = path_join(ctx, folder, "saved_model.pbtxt");
  return is_file(binary) ? binary : is_file(text) ? text : NULL;
}

// As a model server does, takes the highest of the numbered folders.
static const char *latest_version_in(Context *ctx, const char *folder) {
  Strings names = folder_list(ctx, folder);
  const char *latest = NULL;
  unsigned long long highest = 0;
  int versions = 0;
  for (int i = 0; i < names.count; i++) {
    char *end;
    unsigned long long version = strtoull(names.items[i], &end, 10);
    const char *file = *end ? NULL : saved_model_in(ctx, path_join(ctx, folder, names.items[i]));
    versions += file != NULL;
    if (file && version >= highest) {
      latest = file;
      highest = version;
    }
  }
  if (versions > 1)
    warn(ctx, "%s holds %d versions; reading the latest, %s", folder, versions, latest);
  return latest;
}

// The graph that goes with the checkpoint that `path` stands for; null if it stands for none.
static const char *graph_of_checkpoint(Context *ctx, const char *path) {
  const char *prefix = checkpoint_locate(ctx, path);
  if (!prefix)
    return NULL;
  const char *meta = format(ctx, "%s.meta", prefix);
  if (is_file(meta))
    return meta;
  const char *owner = saved_model_in(ctx, path_join(ctx, path_folder(ctx, prefix), ".."));
  if (owner && string_equal(path_name(prefix), "variables"))
    return owner;
  fail(ctx,
       "%s is a checkpoint, which holds weights but no graph, and %s is missing\n"
       "hint: give the graph as the model, with --checkpoint %s",
       path, meta, prefix);
}

static const char *model_in_folder(Context *ctx, const char *folder) {
  const char *file = saved_model_in(ctx, folder);
  file = file ? file : latest_version_in(ctx, folder);
  file = file ? file : graph_of_checkpoint(ctx, folder);
  if (!file)
    fail(ctx, "%s holds no saved_model.pb and no checkpoint\nhint: give the model's own file",
         folder);
  return file;
}

static bool is_part_of_checkpoint(const char *path, Bytes bytes) {
  return is_table(bytes) || strstr(path_name(path), ".data-") ||
         bytes_start_with(bytes, "model_checkpoint_path");
}

// The SavedModel that the file is one of the lesser parts of, or null.
static const char *owner_of_part(Context *ctx, const char *path, Bytes bytes) {
  const char *folder = path_folder(ctx, path);
  if (string_equal(path_name(path), "saved_model_debug_info.pb"))
    return saved_model_in(ctx, path_join(ctx, folder, ".."));
  return saved_model_part_name(bytes) ? saved_model_in(ctx, folder) : NULL;
}

ModelFile model_file_open(Context *ctx, const char *path) {
  const char *found = NULL;
  if (!is_file(path))
    found = is_folder(path) ? model_in_folder(ctx, path) : graph_of_checkpoint(ctx, path);
  ModelFile file = {.path = found ? found : path};
  file.bytes = file_read_until(ctx, file.path, &file.release);
  found = is_part_of_checkpoint(file.path, file.bytes) ? graph_of_checkpoint(ctx, path)
                                                       : owner_of_part(ctx, file.path, file.bytes);
  if (found) {
    file.path = found;
    file.bytes = file_read_until(ctx, found, &file.release);
  }
  subject_push(ctx, file.path);
  if (!file.bytes.size && system_status(file.path).kind == FILE_PIPE)
    fail(ctx, "the pipe is empty, or this command reads its model more than once\n"
              "hint: save the model to a file first");
  file.kind = model_kind(ctx, file.bytes);
  subject_pop(ctx);
  return file;
}
