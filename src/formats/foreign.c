#include "formats/foreign.h"

#include <string.h>

#include "formats/wire.h"

#define EXPORT_FROM_KERAS                                                                          \
  "\nhint: use the `ingot` that pip installs, or export a SavedModel: "                            \
  "keras.models.load_model(FILE).export('saved_model')"
#define MLIR_TEXT                                                                                  \
  "this is MLIR as text\nhint: save the bytecode: jax.export.export(...).serialize()"
#define UNPACK "\nhint: unpack it, and give the model inside"

typedef struct {
  const char *start;
  const char *holding; // somewhere near the start, unless null
  const char *message;
} Signature;

static const Signature stand_ins[] = {
    {"version https://git-lfs", NULL,
     "this is a Git LFS pointer, not the file itself\nhint: fetch the file with `git lfs pull`"},
    {"<!DOCTYPE", NULL, "this is a web page\nhint: download the raw file again"},
    {"<!doctype", NULL, "this is a web page\nhint: download the raw file again"},
    {"<html", NULL, "this is a web page\nhint: download the raw file again"},
};

static const Signature foreign_models[] = {
    {"\x89HDF\r\n", NULL, "this is a Keras .h5 file, which holds no graph" EXPORT_FROM_KERAS},
    {"PK\3\4", "keras_version", "this is a .keras file, which holds no graph" EXPORT_FROM_KERAS},
    {"PK\3\4", "config.json", "this is a .keras file, which holds no graph" EXPORT_FROM_KERAS},
    {"PK\3\4", "data.pkl",
     "this is a PyTorch file\nhint: export the model with torch.onnx.export()"},
    {"PK\3\4", "\x93NUMPY", "this is a NumPy .npz file, not a model"},
    {"\x93NUMPY", NULL, "this is a NumPy .npy file, not a model"},
    {"module @", "func.func", MLIR_TEXT},
    {"module attributes", "func.func", MLIR_TEXT},
    {"module {", "func.func", MLIR_TEXT},
    {"#loc", " = loc(", MLIR_TEXT},
    {"PK\3\4", NULL, "this is a zip archive" UNPACK},
    {"\x1f\x8b", NULL, "this is a gzip archive" UNPACK},
    {"{", NULL,
     "this is JSON, which holds no graph that we read\nhint: give a SavedModel, a GraphDef, a "
     ".tflite or an ONNX file"},
};

enum { NEAR_START = 4096, TAR_MAGIC_AT = 257 };

static bool holds(Bytes bytes, const char *text) {
  for (size_t at = 0; at < bytes.size && at < NEAR_START; at++)
    if (bytes_start_with((Bytes){bytes.data + at, bytes.size - at}, text))
      return true;
  return false;
}

static void refuse_any(Context *ctx, Bytes bytes, const Signature *signatures, int count) {
  for (const Signature *s = signatures; s < signatures + count; s++)
    if (bytes_start_with(bytes, s->start) && (!s->holding || holds(bytes, s->holding)))
      fail(ctx, "%s", s->message);
}

void refuse_stand_in(Context *ctx, Bytes bytes) {
  Bytes blank;
  while (bytes_start_with(bytes, "\n") || bytes_start_with(bytes, "\r"))
    take_bytes(&bytes, 1, &blank);
  refuse_any(ctx, bytes, stand_ins, COUNT_OF(stand_ins));
}

void refuse_unmarked_text(Context *ctx, Bytes bytes) {
  const uint8_t *b = bytes.data;
  if (bytes.size >= 4 && !b[0] == !b[2] && !b[1] == !b[3] && !b[0] != !b[1])
    fail(ctx, "this looks like UTF-16 without a byte order mark\nhint: save it as UTF-8");
}

// A fingerprint starts with two hashes. Keras's metadata lists objects: a number,
// which may be left out, and then a path from "root".
const char *saved_model_part_name(Bytes bytes) {
  enum { LEAST_HASH = 1 << 16, KERAS_PATH = 3 };
  WireField first, next;
  if (!take_field(&bytes, &first) || first.number != 1)
    return NULL;
  if (first.type == WIRE_VARINT)
    return first.value >= LEAST_HASH && take_field(&bytes, &next) && next.number == 2 &&
                   next.type == WIRE_VARINT
               ? "fingerprint"
               : NULL;
  do
    if (first.type != WIRE_SIZED || !take_field(&first.payload, &next))
      return NULL;
  while (next.number == 2 && next.type == WIRE_VARINT);
  return next.number == KERAS_PATH && next.type == WIRE_SIZED &&
                 bytes_start_with(next.payload, "root")
             ? "Keras metadata"
             : NULL;
}

void refuse_foreign_model(Context *ctx, Bytes bytes) {
  refuse_stand_in(ctx, bytes);
  refuse_unmarked_text(ctx, bytes);
  refuse_any(ctx, bytes, foreign_models, COUNT_OF(foreign_models));
  Bytes magic;
  if (bytes_slice(bytes, TAR_MAGIC_AT, 6, &magic) &&
      (!memcmp(magic.data, "ustar\0", 6) || !memcmp(magic.data, "ustar ", 6)))
    fail(ctx, "this is a tar archive" UNPACK);
  if (saved_model_part_name(bytes))
    fail(ctx,
         "this is the %s of a SavedModel, without the saved_model.pb that goes beside it\n"
         "hint: give the SavedModel's folder",
         saved_model_part_name(bytes));
}
