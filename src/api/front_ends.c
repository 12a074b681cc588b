#include "api/front_ends.h"

#include "onnx/import.h"
#include "stablehlo/import.h"
#include "tf/guest_ops.h"
#include "tf/import.h"
#include "tflite/import.h"

static const ModelFormat FORMATS[] = {
    [MODEL_GRAPH] = {&tf_front_end, overview_tf, &tf_guest_ops},
    [MODEL_META_GRAPH] = {&tf_front_end, overview_tf, NULL},
    [MODEL_SAVED_MODEL] = {&tf_front_end, overview_tf, NULL},
    [MODEL_TFLITE] = {&tflite_front_end, overview_tflite, NULL},
    [MODEL_ONNX] = {&onnx_front_end, overview_onnx, NULL},
    [MODEL_STABLEHLO] = {&stablehlo_front_end, overview_stablehlo, &stablehlo_guest_ops},
};

const ModelFormat *format_of(const ModelFile *file) { return &FORMATS[file->kind]; }
const GuestOps *guest_ops(ModelKind kind) { return FORMATS[kind].guest_ops; }
