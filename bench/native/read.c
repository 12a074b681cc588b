// Reads BYTES of the file WEIGHTS in order, PASSES times, and does nothing else: the bandwidth of
// a core. Other memory would not do, since some pages are read twice as fast as others on a virtual
// machine. Build with -O2 -march=native.
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>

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

static const Vector *volatile memory;
static volatile Vector total;

__attribute__((constructor)) static void start(void) {
  memory = mmap(NULL, BYTES, PROT_READ, MAP_PRIVATE, open(WEIGHTS, O_RDONLY), 0);
  if (memory == MAP_FAILED)
    exit(EXIT_FAILURE);
}

void yardstick_run(int threads) {
  (void)threads;
  for (int pass = 0; pass < PASSES; pass++) {
    const Vector *vectors = memory;
    Vector even = {0}, odd = {0};
    for (int i = 0; i < 2 * PAIRS; i += 2) {
      even += vectors[i];
      odd += vectors[i + 1];
    }
    total = even + odd;
  }
}
