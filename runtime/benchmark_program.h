/* Runs each entry on one thread, on zeros, for 3 s or for the microseconds in its argument. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MOST_SAMPLES = 1 << 14 };
static double samples[MOST_SAMPLES]; /* microseconds a run */

static double now_us(void) {
#if defined(CLOCK_MONOTONIC) && !defined(_WIN32) /* where it takes a library */
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return 1e6 * (double)now.tv_sec + 1e-3 * (double)now.tv_nsec;
#else
  return 1e6 * (double)clock() / CLOCKS_PER_SEC;
#endif
}

static double time_runs(int (*run)(void), long runs) {
  double start = now_us();
  for (; runs > 0; runs--)
    run();
  return now_us() - start;
}

static int compare_samples(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void print_mean(const char *label, int begin, int end) {
  double sum = 0;
  for (int i = begin; i < end; i++)
    sum += samples[i];
  printf("  %-22s %12.3f us\n", label, sum / (end - begin));
}

static void measure(int (*run)(void), double budget) {
  double total = 0;
  long runs = 1;
  int count = 0;
  printf("Running benchmark for %.0f us\n", budget);
  if (run() != 0)
    fprintf(stderr, "warning: the model rejects its input, so runs may end early\n");
  /* Short runs are timed in groups, so that the samples last out the budget. */
  while (time_runs(run, runs) < budget / MOST_SAMPLES)
    runs *= 2;
  do {
    double taken = time_runs(run, runs);
    samples[count++] = taken / (double)runs;
    total += taken;
  } while (total < budget && count < MOST_SAMPLES);
  qsort(samples, (size_t)count, sizeof *samples, compare_samples);
  printf("Benchmark ran %.0f iterations over %.0f us\n", (double)runs * count, total);
  print_mean("Best:", 0, 1);
  print_mean("Worst:", count - 1, count);
  print_mean("Median:", count / 2, count / 2 + 1);
  print_mean("Mean:", 0, count);
  print_mean("Mean with 25% trimmed:", count / 4, count - count / 4);
  print_mean("Mean of 10% best:", 0, count < 10 ? 1 : count / 10);
}

int main(int argc, char **argv) {
  start_model();
  for (size_t i = 0; i < sizeof entries / sizeof *entries; i++) {
    if (entries[i].key)
      printf("%sSignature %s\n", i ? "\n" : "", entries[i].key);
    measure(entries[i].run, argc > 1 ? strtod(argv[1], NULL) : 3e6);
  }
  return 0;
}
