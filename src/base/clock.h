// Time since some moment in the past, for measuring.
#ifndef INGOT_BASE_CLOCK_H
#define INGOT_BASE_CLOCK_H

#include "base/system.h"

static inline int64_t clock_nanoseconds(void) { return system_nanoseconds(); }

static inline double seconds_since(int64_t start) {
  return 1e-9 * (double)(clock_nanoseconds() - start);
}

#endif
