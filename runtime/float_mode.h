/* The floating-point mode of a run: denormals are zeros, as in TensorFlow and LiteRT, rounding is
 * to nearest, and nothing traps. clang-cl has GCC's assembly, but not its macro. */

/* Sets this thread's mode, and returns the one that it had. The flags of exceptions stay. */
#if (defined(__GNUC__) || defined(__clang__)) && defined(__SSE2__)
static inline uint32_t swap_float_mode(uint32_t mode) {
  const uint32_t flags = 0x3f;
  uint32_t old;
  __asm__ volatile("stmxcsr %0" : "=m"(old) : : "memory");
  mode = (mode & ~flags) | (old & flags);
  if (mode != old)
    __asm__ volatile("ldmxcsr %0" : : "m"(mode) : "memory");
  return old;
}
#elif defined(__TINYC__) && defined(__x86_64__)
static inline uint32_t swap_float_mode(uint32_t mode) {
  const uint32_t flags = 0x3f;
  uint32_t old;
  /* stmxcsr and ldmxcsr, which its assembler does not know. */
  __asm__ volatile(".byte 0x0f, 0xae, 0x18" : : "a"(&old) : "memory");
  mode = (mode & ~flags) | (old & flags);
  __asm__ volatile(".byte 0x0f, 0xae, 0x10" : : "a"(&mode) : "memory");
  return old;
}
#elif (defined(__GNUC__) || defined(__clang__)) && defined(__aarch64__)
static inline uint32_t swap_float_mode(uint32_t mode) {
  uint64_t old;
  __asm__ volatile("mrs %0, fpcr" : "=r"(old) : : "memory");
  if (mode != old)
    __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)mode) : "memory");
  return (uint32_t)old;
}
#elif defined(__GNUC__) && defined(__arm__) && defined(__ARM_FP)
static inline uint32_t swap_float_mode(uint32_t mode) {
  const uint32_t control = 0x07c09f00;
  uint32_t old;
  __asm__ volatile("vmrs %0, fpscr" : "=r"(old) : : "memory");
  mode = (mode & control) | (old & ~control);
  if (mode != old)
    __asm__ volatile("vmsr fpscr, %0" : : "r"(mode) : "memory");
  return old;
}
#elif defined(__GNUC__) && defined(__riscv_flen)
static inline uint32_t swap_float_mode(uint32_t mode) {
  __asm__ volatile("fsrm %0, %1" : "=r"(mode) : "r"(mode & 7) : "memory");
  return mode;
}
#elif defined(__GNUC__) && defined(__powerpc64__)
static inline uint32_t swap_float_mode(uint32_t mode) {
  const uint64_t control = 0xff;
  f64_view old, wanted;
  __asm__ volatile("mffs %0" : "=d"(old.value) : : "memory");
  wanted.bits = (mode & control) | (old.bits & ~control);
  if (wanted.bits != old.bits)
    __asm__ volatile("mtfsf 3, %0" : : "d"(wanted.value) : "memory");
  return (uint32_t)old.bits;
}
#else
static inline uint32_t swap_float_mode(uint32_t mode) { return mode; }
#endif

/* Rounding is to nearest, nothing traps, and on x86 and Arm denormals are zeros. */
#if (defined(__GNUC__) || defined(__clang__)) && defined(__SSE2__) && defined(__i386__)
static inline uint32_t flushing_mode(void) {
  uint32_t saved[128] __attribute__((aligned(16))); /* The first SSE2 cores lack one of the bits. */
  __asm__("fxsave %0" : "=m"(saved));
  return 0x9f80 | (saved[7] & 0x40);
}
#elif defined(__SSE2__) || defined(__x86_64__)
static inline uint32_t flushing_mode(void) { return 0x9fc0; }
#else
static inline uint32_t flushing_mode(void) { return 1ul << 24; }
#endif
