// What a unit with devices has besides the CPU's code. gpu/ writes it; emit/ gives it its place.
#ifndef INGOT_EMIT_DEVICES_H
#define INGOT_EMIT_DEVICES_H

#include <stdint.h>

// A generated handle starts so.
enum { DEVICE_NAME_BYTES = 128, DEVICE_MESSAGE_BYTES = 1024 };
typedef struct {
  char name[DEVICE_NAME_BYTES], message[DEVICE_MESSAGE_BYTES];
  int is_a_cpu;
} DeviceStatus;

typedef struct {
  const char *declarations, *late_declarations; // for the header: before its runs, and after
  const char *support, *definitions; // for the source: what the bodies call, and what callers do
  const char *cuda_source;           // which follows the header in a source of its own; or null
  const char *opener;                // the function that opens it on whatever device there is
  const char *language, *libraries;
  int64_t arena_bytes, weight_bytes; // on the GPU
} DeviceCode;

#endif
