// A block's steps as the neutral list of source ops.
#ifndef INGOT_TF_SOURCE_OPS_H
#define INGOT_TF_SOURCE_OPS_H

#include "ir/source.h"
#include "tf/execute.h"
#include "tf/interface.h"

// Sets `listed_as` on the steps that do some work.
void source_ops_number(Context *ctx, const Block *block);
// Once the block has run.
const SourceModel *source_ops_list(Frame *f, const Block *block, const Interface *interface);

#endif
