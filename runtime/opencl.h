/* OpenCL C's words for what a GPU's kernels use. */

#define INLINE static inline
#define GLOBAL __global
#define LOCAL __local __attribute__((aligned(16)))
#define GROUP_INDEX (int)get_group_id(0)
#define ITEM_INDEX (int)get_local_id(0)
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)

#define GPU_KERNEL(name, items)                                                                    \
  __kernel __attribute__((reqd_work_group_size(items, 1, 1))) void name(                           \
      __global char *arena, __global const char *restrict constants, struct places at)

typedef char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long int64_t;
typedef uchar uint8_t;
typedef ushort uint16_t;
typedef uint uint32_t;
typedef ulong uint64_t;

#define INT8_MIN CHAR_MIN
#define INT8_MAX CHAR_MAX
#define INT16_MIN SHRT_MIN
#define INT16_MAX SHRT_MAX
#define INT32_MIN INT_MIN
#define INT32_MAX INT_MAX
#define INT64_MIN LONG_MIN
#define INT64_MAX LONG_MAX
#define UINT8_MAX UCHAR_MAX
#define UINT16_MAX USHRT_MAX
#define UINT32_MAX UINT_MAX
#define UINT64_MAX ULONG_MAX
#define INT64_C(value) value##L
#define UINT64_C(value) value##UL

INLINE float f32_from_bits(uint32_t bits) { return as_float(bits); }
INLINE uint32_t f32_bits(float x) { return as_uint(x); }
INLINE float f32_from_f16(uint16_t x) { return vload_half(0, (const half *)&x); }

INLINE uint16_t f32_to_f16(float x) {
  uint16_t bits;
  vstore_half_rte(x, 0, (half *)&bits);
  return bits;
}

/* The driver fuses it where that is faster. */
INLINE float f32_accumulate(float sum, float a, float b) { return sum + a * b; }
