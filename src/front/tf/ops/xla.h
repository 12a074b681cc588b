// Reading what each axis is for from an Xla* op.
#ifndef INGOT_TF_OPS_XLA_H
#define INGOT_TF_OPS_XLA_H

#include "tf/ops/call.h"
#include "xla.pb-c.h"

// The message in the attribute 'dimension_numbers', and one of its lists.
const void *axes_attribute(const Call *c, const MessageType *type);
#define LISTED(message, field) ((Ints){(message)->field, (int)(message)->n_##field})

#endif
