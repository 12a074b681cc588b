// Lowering one op of a StableHLO module, and the table of the ops that we can.
//
// A row reads its op's inputs and attributes, and calls lower/ for what they mean. Nothing here
// trusts the module: each reader fails with what was expected and what was found.
#ifndef INGOT_STABLEHLO_OPS_SITE_H
#define INGOT_STABLEHLO_OPS_SITE_H

#include "ir/formula.h"
#include "lower/arrange.h"
#include "lower/combine.h"
#include "lower/complex.h"
#include "lower/custom.h"
#include "stablehlo/importer.h"

typedef struct HloRow HloRow;

typedef struct {
  HloImporter *im;
  Context *ctx;
  Builder *b;
  const HloOp *op;
  const HloRow *row;
  HloFrame *frame;          // null for an op that a host has decoded
  const DecodedOp *decoded; // and the other way about
  Values inputs, outputs;
} HloSite;

typedef void HloLowering(HloSite *s);

struct HloRow {
  const char *name; // an op's, or with an @ before it, a custom call's target
  HloLowering *lower;
  int variant;          // for a lowering that several rows share
  HloLowering *complex; // takes over when an input is complex; null leaves that to `lower`
  bool keeps_narrow;    // its results may be int4 or int2, since it makes no new values
  bool is_alias;        // its results are its inputs, whatever types another dialect gives them
};

// Each file of rows has one such list, which ends with an empty row; table.c names them all.
typedef const HloRow HloFamily[];

Map hlo_rows(Context *ctx);
const HloRow *hlo_row(const HloImporter *im, const HloOp *op);           // or null
const HloRow *hlo_composite_row(const HloImporter *im, const HloOp *op); // null to decompose it
extern const HloRow hlo_custom; // the row of every op that the user has a function for
const CustomOp *hlo_custom_op(const HloImporter *im, const HloOp *op);

// For an op that is linear in its complex inputs or only moves them: lowers it once for each part.
void hlo_each_part(HloSite *s);
#define MOVES .complex = hlo_each_part, .keeps_narrow = true

Value hlo_value(const HloSite *s, int place);
Node *hlo_input(const HloSite *s, int place); // not complex
Values hlo_values(const HloSite *s, int first, int count);
Dims hlo_sizes(const HloSite *s, int place, const char *name);

// Attributes are the op's own, or among those that a custom call or a composite passes on.
HloAttribute *hlo_setting(const HloSite *s, const char *name); // or null
int64_t hlo_int(const HloSite *s, const char *name);
Ints hlo_ints(const HloSite *s, const char *name); // empty if absent

int hlo_result_count(const HloSite *s);
const HloType *hlo_result_type(const HloSite *s, int index);
Shape hlo_result_shape(const HloSite *s); // of the first, which must be fixed
void hlo_give(HloSite *s, Node *node);
void hlo_give_value(HloSite *s, Value value);

int hlo_region_count(const HloSite *s);
Values hlo_run_region(const HloSite *s, int region, Values arguments);

// Regions of the IR and the functions of lower/ hold real tensors alone: a complex one is two.
Nodes hlo_parts(Context *ctx, Values values);
Values hlo_from_parts(Context *ctx, Nodes parts, Values like);

#endif
