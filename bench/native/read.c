// Reads BYTES of memory in order, PASSES times, and does nothing else: the bandwidth of a core.
// Build with -O2 -march=native.
#include <stdlib.h>
#include <string.h>

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

typedef unsigned Vector __attribute__((vector_size(VECTOR_BYTES)));

enum { PAIRS = BYTES / sizeof(Vector) / 2 };

void yardstick_run(int threads);

static Vector (*volatile memory)[2];

// Pages that were never written would all be the same one.
__attribute__((constructor)) static void start(void) {
  memory = memset(aligned_alloc(VECTOR_BYTES, PAIRS * sizeof *memory), 1, PAIRS * sizeof *memory);
}

void yardstick_run(int threads) {
  (void)threads;
  for (int pass = 0; pass < PASSES; pass++) {
    Vector(*pairs)[2] = memory, even = {0}, odd = {0};
    for (int i = 0; i < PAIRS; i++) {
      even += pairs[i][0];
      odd += pairs[i][1];
    }
    pairs[0][0] = even + odd;
  }
}
