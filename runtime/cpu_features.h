/* Asks the running CPU what it can do. The compiler includes this file too, for `--cpu native`. */

#define HAS_BASELINE 1u
#define HAS_SSE42 2u
#define HAS_AVX2 4u
#define HAS_AVX_VNNI 8u
#define HAS_AVX512 16u
#define HAS_AVX512_VNNI 32u
#define HAS_DOTPROD 64u
#define HAS_NEON 128u
#define HAS_AVX512_BF16 256u
#define HAS_I8MM_BF16 512u
#define HAS_FP16_FML 1024u
#define HAS_RVV_256 2048u

#if defined(__x86_64__) || defined(__i386__)
static inline uint32_t cpu_features(void) {
  const uint32_t sse42 = 1u << 9 | 1u << 19 | 1u << 20;              /* SSSE3, SSE4.1, SSE4.2 */
  const uint32_t avx = 1u << 12 | 1u << 27 | 1u << 28 | 1u << 29;    /* FMA, OSXSAVE, AVX, F16C */
  const uint32_t avx512 = 1u << 16 | 1u << 17 | 1u << 30 | 1u << 31; /* F, DQ, BW, VL */
  uint32_t has = HAS_BASELINE, leaves, a, b, c, d, saved;
  __asm__ volatile("cpuid" : "=a"(leaves), "=b"(b), "=c"(c), "=d"(d) : "a"(0), "c"(0));
  __asm__ volatile("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "a"(1), "c"(0));
  if ((c & sse42) == sse42)
    has |= HAS_SSE42;
  if ((c & avx) != avx || leaves < 7)
    return has;
  /* Wide registers are of use only if the operating system saves them. */
  __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
  __asm__ volatile("cpuid" : "=a"(leaves), "=b"(b), "=c"(c), "=d"(d) : "a"(7), "c"(0));
  if ((saved & 0x6) != 0x6 || !(b & 1u << 5))
    return has;
  has |= HAS_AVX2;
  if ((saved & 0xe0) == 0xe0 && (b & avx512) == avx512)
    has |= c & 1u << 11 ? HAS_AVX512 | HAS_AVX512_VNNI : HAS_AVX512;
  __asm__ volatile("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "a"(7), "c"(1));
  if (leaves < 1)
    return has;
  return has | (a & 1u << 4 ? HAS_AVX_VNNI : 0) | (a & 1u << 5 ? HAS_AVX512_BF16 : 0);
}
#elif defined(__aarch64__) && defined(__linux__)
unsigned long getauxval(unsigned long);
static inline uint32_t cpu_features(void) {
  const unsigned long at_hwcap = 16, asimddp = 1ul << 20, asimdfhm = 1ul << 23;
  const unsigned long at_hwcap2 = 26, i8mm_bf16 = 3ul << 13, has = getauxval(at_hwcap);
  return HAS_BASELINE | (has & asimddp ? HAS_DOTPROD : 0) | (has & asimdfhm ? HAS_FP16_FML : 0) |
         ((getauxval(at_hwcap2) & i8mm_bf16) == i8mm_bf16 ? HAS_I8MM_BF16 : 0);
}
#elif defined(__aarch64__) && defined(__APPLE__)
int sysctlbyname(const char *, void *, size_t *, void *, size_t);
static inline uint32_t cpu_features(void) {
  const char *const names[] = {"hw.optional.arm.FEAT_DotProd", "hw.optional.arm.FEAT_I8MM",
                               "hw.optional.arm.FEAT_BF16", "hw.optional.arm.FEAT_FHM"};
  int has[4] = {0};
  for (int i = 0; i < 4; i++) {
    size_t size = sizeof has[i];
    sysctlbyname(names[i], &has[i], &size, NULL, 0);
  }
  return HAS_BASELINE | (has[0] ? HAS_DOTPROD : 0) | (has[1] && has[2] ? HAS_I8MM_BF16 : 0) |
         (has[3] ? HAS_FP16_FML : 0);
}
#elif defined(__aarch64__) && defined(__FreeBSD__)
int elf_aux_info(int, void *, int);
static inline uint32_t cpu_features(void) {
  unsigned long at_hwcap = 25, asimddp = 1ul << 20, asimdfhm = 1ul << 23, has = 0;
  unsigned long at_hwcap2 = 26, i8mm_bf16 = 3ul << 13, more = 0;
  elf_aux_info((int)at_hwcap, &has, sizeof has);
  elf_aux_info((int)at_hwcap2, &more, sizeof more);
  return HAS_BASELINE | (has & asimddp ? HAS_DOTPROD : 0) | (has & asimdfhm ? HAS_FP16_FML : 0) |
         ((more & i8mm_bf16) == i8mm_bf16 ? HAS_I8MM_BF16 : 0);
}
#elif defined(__aarch64__) && defined(_WIN32)
__declspec(dllimport) int IsProcessorFeaturePresent(unsigned long);
static inline uint32_t cpu_features(void) {
  const unsigned long arm_v82_dp = 43, arm_v82_i8mm = 66, arm_v86_bf16 = 68;
  const int both =
      IsProcessorFeaturePresent(arm_v82_i8mm) && IsProcessorFeaturePresent(arm_v86_bf16);
  return HAS_BASELINE | (IsProcessorFeaturePresent(arm_v82_dp) ? HAS_DOTPROD : 0) |
         (both ? HAS_I8MM_BF16 | HAS_FP16_FML : 0); /* It has no question for the last. */
}
#elif defined(__ARM_FEATURE_DOTPROD)
static inline uint32_t cpu_features(void) { return HAS_BASELINE | HAS_DOTPROD; }
#elif defined(__arm__) && defined(__linux__)
unsigned long getauxval(unsigned long);
static inline uint32_t cpu_features(void) {
  const unsigned long at_hwcap = 16, neon = 1ul << 12;
  return getauxval(at_hwcap) & neon ? HAS_BASELINE | HAS_NEON : HAS_BASELINE;
}
#elif defined(__riscv_vector)
static inline uint32_t cpu_features(void) {
  unsigned long bytes;
  __asm__("csrr %0, vlenb" : "=r"(bytes));
  return bytes >= 32 ? HAS_BASELINE | HAS_RVV_256 : HAS_BASELINE;
}
#else
static inline uint32_t cpu_features(void) { return HAS_BASELINE; }
#endif

/* Asking takes longer than a small model does, so the answer is kept. */
static inline uint32_t known_features(void) {
  static uint32_t known;
  uint32_t features = __atomic_load_n(&known, __ATOMIC_RELAXED);
  if (!features)
    __atomic_store_n(&known, features = cpu_features(), __ATOMIC_RELAXED);
  return features;
}
