// The StableHLO front end: a file of its own, or a guest in a SavedModel or a .tflite.
#ifndef INGOT_STABLEHLO_IMPORT_H
#define INGOT_STABLEHLO_IMPORT_H

#include "front_end.h"
#include "guest.h"

extern const FrontEnd stablehlo_front_end;
extern const GuestOps stablehlo_guest_ops;
Strings stablehlo_supported_ops(Context *ctx); // sorted, with the targets of custom calls

#endif
