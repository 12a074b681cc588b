// Independent multiply-adds and nothing else: the peak of a core, and how far two cores scale.
// Build with -O2 -march=native -ffp-contract=fast.
#include <pthread.h>
#include <stddef.h>

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

// Two to four units with a latency of four or five cycles need this many sums in flight.
#ifdef __aarch64__
#define SUMS 24
#else
#define SUMS 12
#endif

#define STEPS 4000000L
#define MAX_THREADS 64

typedef float Vector __attribute__((vector_size(VECTOR_BYTES)));

double fma_flops(void);
void yardstick_run(int threads);

static void *spin(void *steps) {
  volatile Vector opaque = (Vector){0} + 0.5F;
  Vector factor = opaque;
  Vector sums[SUMS];
  for (int i = 0; i < SUMS; i++)
    sums[i] = opaque;
  for (long step = *(const long *)steps; step > 0; step--) {
#pragma GCC unroll 24
    for (int i = 0; i < SUMS; i++)
      sums[i] = sums[i] * factor + factor;
  }
  for (int i = 0; i < SUMS; i++)
    opaque = sums[i];
  return NULL;
}

// Of one yardstick_run(), whatever the number of threads.
double fma_flops(void) { return 2.0 * STEPS * SUMS * sizeof(Vector) / sizeof(float); }

void yardstick_run(int threads) {
  pthread_t others[MAX_THREADS];
  long steps = STEPS / threads;
  for (int i = 1; i < threads; i++)
    pthread_create(&others[i], NULL, spin, &steps);
  spin(&steps);
  for (int i = 1; i < threads; i++)
    pthread_join(others[i], NULL);
}
