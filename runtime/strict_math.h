/* The code below needs each operation rounded as IEEE 754 says. Flags that would relax that are
 * undone here where the compiler allows it, and refused where it does not. */
#ifdef __FAST_MATH__
#error "this code relies on IEEE arithmetic: build it with -fno-fast-math"
#endif
#if defined(__ORDER_BIG_ENDIAN__) && __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
#error "this code is for little-endian machines"
#endif
typedef char needs_ints_of_32_bits[sizeof(int) >= 4 ? 1 : -1];

#if defined(__clang__)
/* No macro tells of most such flags, but what they let the compiler conclude does. */
__attribute__((used)) static void refuse_relaxed_arithmetic(float x) {
  union {
    float value;
    uint32_t bits;
  } same = {x}, sum = {x + 0.0f}, quotient = {x / 3}, product = {x * (1.0f / 3)};
  if (__builtin_constant_p(x != x) || __builtin_constant_p(x == __builtin_inff()) ||
      __builtin_constant_p(sum.bits - same.bits) ||
      __builtin_constant_p(quotient.bits - product.bits))
    __asm__(".error \"this code relies on IEEE arithmetic: build it with -fno-fast-math\"");
}
/* Without optimisation it concludes nothing, and these keep it from regrouping. */
#ifdef __x86_64__
#pragma float_control(precise, on)
#endif
#pragma clang fp reassociate(off) contract(off)
#if (defined(__i386__) || defined(__x86_64__)) && !defined(__SSE2_MATH__)
#error "the x87 keeps too many digits: build it with -msse2 -mfpmath=sse"
#endif
#elif defined(__GCC_IEC_559)
/* Firmware is often built with -Os, which saves little here and costs much time. */
#if defined(__OPTIMIZE_SIZE__) && defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'
#pragma GCC optimize("O2")
#endif
#if __GCC_IEC_559 == 0 || !defined(__STRICT_ANSI__)
#pragma GCC optimize("no-unsafe-math-optimizations", "no-associative-math", "no-reciprocal-math")
#pragma GCC optimize("no-finite-math-only", "signed-zeros", "fp-contract=off")
#endif
#if (defined(__i386__) || defined(__x86_64__)) && __FLT_EVAL_METHOD__ != 0
#pragma GCC target("sse2", "fpmath=sse")
#endif
#elif defined(_MSC_VER)
#pragma float_control(precise, on)
#pragma fp_contract(off)
#endif

#if defined(_WIN64) && defined(__x86_64__) && defined(__GCC_IEC_559) && !defined(__clang__)
/* Here GCC takes the stack to be aligned for wide vectors, and it is not. */
#define RESPELL(from, to) ".macro vmov" #from " all:vararg\n vmov" #to " \\all\n.endm\n"
__asm__(".ifndef .Lrespelt\n.Lrespelt:\n" RESPELL(aps, ups) RESPELL(apd, upd) RESPELL(dqa, dqu)
            RESPELL(dqa32, dqu32) RESPELL(dqa64, dqu64) ".endif");
#endif

#if defined(__GNUC__) && (defined(__i386__) || defined(__x86_64__))
__attribute__((used)) static void refuse_swapped_operands(void) {
  __asm__("{|.error \"this code has AT&T's syntax: build it with -masm=att\"}" : :);
}
#elif defined(__GNUC__) && defined(__ARM_EABI__) && defined(__ELF__)
/* No wchar_t or enum crosses the interface, so the linker need not compare their sizes. */
__asm__(".eabi_attribute 18, 0\n\t.eabi_attribute 26, 0");
#endif
