// Brings the user's own functions into this process.
#ifndef INGOT_TOOLCHAIN_LINK_H
#define INGOT_TOOLCHAIN_LINK_H

#include "ir/custom_op.h"

// Gives code to each op that lacks it, if one of the files has its function. Shared libraries are
// opened as they are, and the C compiler makes one more of the rest. They last as the context does.
void link_custom_ops(Context *ctx, CustomOps ops, Strings files, const char *compiler);

#endif
