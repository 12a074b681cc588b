// A StableHLO module as plain structs. Every index in them has been checked against what it
// indexes, and every value is defined before it is used.
#ifndef INGOT_FORMATS_STABLEHLO_H
#define INGOT_FORMATS_STABLEHLO_H

#include "base/map.h"
#include "base/text.h"
#include "ir/source.h"

typedef struct {
  const char *name; // of its elements, or of what it is instead of a tensor
  DType dtype;      // DT_NONE if none of ours holds it
  int bits;         // of an element; fewer than the dtype's for bools, int4 and int2
  bool is_unranked;
  Shape shape; // a dimension that is left open is -1
} HloType;

typedef enum {
  HLO_OTHER,
  HLO_INTEGER, // also a bool, or a member of an enumeration
  HLO_FLOAT,
  HLO_TEXT,
  HLO_TENSOR,
  HLO_LIST,
  HLO_DICTIONARY,
  HLO_LOCATION, // its text is the name that it gives, if any
} HloKind;

typedef struct HloAttribute HloAttribute;

typedef struct {
  const char *name; // empty in a list
  HloAttribute *value;
} HloField;

typedef Array(HloField) HloFields;

struct HloAttribute {
  HloKind kind;
  int64_t integer;
  double real;
  const char *text;
  HloFields fields;
  const HloType *type; // of a tensor
  Bytes stored;        // of a tensor, or of a text
  Tensor tensor;       // see hlo_tensor()
};

typedef struct HloOp HloOp;

// Values are numbered within their function.
typedef struct {
  Indices arguments, results;
  Array(HloOp) ops; // without the return
} HloRegion;

struct HloOp {
  const char *type;      // "add". One of another dialect or an unknown version has its whole name.
  const char *name;      // the scope that it was traced in, or else its type
  HloFields own, others; // attributes: those that its type defines, and any more
  Indices inputs, outputs;
  Array(HloRegion) regions;
};

typedef struct {
  const HloType *type;
  const char *name; // that the source gives an argument; or null
} HloValue;

typedef struct {
  const char *name;
  const HloOp *op; // its one region is the body
  Array(HloValue) values;
} HloFunction;

typedef struct {
  const char *producer;
  Array(HloFunction *) functions;
  Map functions_by_name;
  const HloFunction *main;
} HloModule;

// The bytes must outlive the module.
const HloModule *hlo_read(Context *ctx, Bytes bytecode);
bool is_mlir_bytecode(Bytes bytes);

static inline const HloRegion *hlo_body(const HloFunction *f) { return &f->op->regions.items[0]; }
static inline bool hlo_is_narrow(const HloType *type) {
  return dtype_is_integer(type->dtype) && type->bits < 8;
}

// Wide integers and bools are sizes, indices and masks, which retraining leaves alone.
static inline bool hlo_holds_weights(const HloType *type) {
  return dtype_is_float(type->dtype) || (dtype_is_integer(type->dtype) && type->bits < 32);
}

// These give null for what is absent. The dictionary may be null, or something else.
HloAttribute *hlo_field(const HloAttribute *dictionary, const char *name);
HloAttribute *hlo_attribute(const HloOp *op, const char *name);
const char *hlo_text(const HloAttribute *attribute);
// The name that users know an op by, which a custom call or a composite has among its attributes.
const char *hlo_op_label(const HloOp *op);
// A tensor's values, decoded once. If the file gives one for all, that is a scalar.
Tensor hlo_tensor(Context *ctx, HloAttribute *attribute);

#endif
