/* CUDA's words for what a GPU's kernels use. */

#define INLINE static __device__ __forceinline__
#define GLOBAL
#define LOCAL __shared__ __align__(16)
#define GROUP_INDEX (int)blockIdx.x
#define ITEM_INDEX (int)threadIdx.x
#define BARRIER() __syncthreads()

/* With one block enough for a unit, nvcc takes the registers that it needs and spills none. */
#define GPU_KERNEL(name, items)                                                                    \
  static __global__ void __launch_bounds__(items, 1)                                               \
      name(char *arena, const char *__restrict__ constants, struct places at)

INLINE float f32_from_bits(uint32_t bits) { return __uint_as_float(bits); }
INLINE uint32_t f32_bits(float x) { return __float_as_uint(x); }
INLINE float f32_accumulate(float sum, float a, float b) { return fmaf(a, b, sum); }

/* Never merged with a sum. */
INLINE float f32_mul(float a, float b) { return __fmul_rn(a, b); }

#include <cuda_fp16.h>
INLINE float f32_from_f16(uint16_t x) { return __half2float(__ushort_as_half(x)); }

#include <cuda_fp16.h>
INLINE uint16_t f32_to_f16(float x) { return __half_as_ushort(__float2half_rn(x)); }
