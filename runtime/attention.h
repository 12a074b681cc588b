/* Attention. A vector holds one feature, or one key's score, of LANES queries. The softmax thus
 * never crosses lanes, and keys and values are read where they lie, an element at a time. */

/* The next loop's counter is to be a constant. */
#if defined(__clang__) || __GNUC__ >= 8
#define UNROLLED _Pragma("GCC unroll 16")
#else
#define UNROLLED
#endif

#define ZIP_LOW(i) (i) / 2 + (i) % 2 * LANES
#define ZIP_HIGH(i) ZIP_LOW(i) + LANES / 2

#ifdef __clang__
#define SHUFFLE(a, b, source) __builtin_shufflevector(a, b, EACH_LANE(source))
#else
#define SHUFFLE(a, b, source) __builtin_shuffle(a, b, (vi){EACH_LANE(source)})
#endif

/* Transposes a square of LANES vectors. Each round of zips turns the bits of an index by one. */
KERNEL void vf_transpose(float *to, ptrdiff_t to_stride, const float *from, ptrdiff_t from_stride) {
  vf rows[LANES], zipped[LANES];
  UNROLLED for (int i = 0; i < LANES; i++) rows[i] = vf_load(from + i * from_stride);
  UNROLLED for (int round = 0; round < 2 + LANES / 8; round++) {
    UNROLLED for (int i = 0; i < LANES / 2; i++) {
      zipped[2 * i] = SHUFFLE(rows[i], rows[i + LANES / 2], ZIP_LOW);
      zipped[2 * i + 1] = SHUFFLE(rows[i], rows[i + LANES / 2], ZIP_HIGH);
    }
    UNROLLED for (int i = 0; i < LANES; i++) rows[i] = zipped[i];
  }
  UNROLLED for (int i = 0; i < LANES; i++) vf_store(to + i * to_stride, rows[i]);
}

/* Puts up to LANES rows of `width` features into the lanes of vectors that lie `apart`, of which
 * there are whole squares. Other lanes get zeros. */
INLINE void rows_to_lanes(vf *to, ptrdiff_t apart, const float *rows, ptrdiff_t stride,
                          ptrdiff_t count, int width) {
  ROLLED for (int k = 0; k < width; k += LANES) {
    const int is_whole = k + LANES <= width;
    vf square[LANES];
    if (is_whole && count >= LANES) {
      vf_transpose((float *)(to + k * apart), apart * LANES, rows + k, stride);
      continue;
    }
    ROLLED for (int i = 0; i < LANES; i++) square[i] =
        i >= count ? vf_splat(0.0f)
        : is_whole ? vf_load(rows + i * stride + k)
                   : vf_load_first(rows + i * stride + k, (width - 1) % LANES + 1);
    vf_transpose((float *)(to + k * apart), apart * LANES, (const float *)square, LANES);
  }
}

/* The way back, for the lanes from `first` to `end`. */
INLINE void lanes_to_rows(float *rows, ptrdiff_t stride, const vf *from, ptrdiff_t apart,
                          ptrdiff_t first, ptrdiff_t end, int width) {
  ROLLED for (int k = 0; k < width; k += LANES) {
    const int is_whole = k + LANES <= width;
    vf square[LANES];
    if (is_whole && first <= 0 && end >= LANES) {
      vf_transpose(rows + k, stride, (const float *)(from + k * apart), apart * LANES);
      continue;
    }
    vf_transpose((float *)square, LANES, (const float *)(from + k * apart), apart * LANES);
    ROLLED for (ptrdiff_t i = first > 0 ? first : 0; i < LANES; i++) if (i < end && is_whole)
        vf_store(rows + i * stride + k, square[i]);
    else if (i < end) vf_store_first(rows + i * stride + k, square[i], (width - 1) % LANES + 1);
  }
}

/* Keys or values, where they lie. */
typedef struct {
  const float *first;
  ptrdiff_t rows, row_stride, terms, term_stride;
} lanes_factor;

/* Sets y[row] to the sum of each of that row's terms times x[term], plus y[row] * `kept` unless
 * that is null. Each of those is so many vectors. A tile that passes the last row takes that one
 * again. */
INLINE void multiply_lanes(int height, int vectors, vf *y, const vf *kept, lanes_factor m,
                           const vf *x) {
  ROLLED for (ptrdiff_t row = 0; row < m.rows; row += height, y += height * vectors) {
    const float *rows[8];
    vf sums[8][4];
    UNROLLED for (int r = 0; r < height; r++) {
      rows[r] = m.first + (row + r < m.rows ? row + r : m.rows - 1) * m.row_stride;
      UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] =
          kept ? y[r * vectors + v] * kept[v] : vf_splat(0.0f);
    }
    const vf *held = x, *end = x + m.terms * vectors;
    ROLLED for (ptrdiff_t at = 0; held != end; held += vectors, at += m.term_stride) {
      UNROLLED for (int r = 0; r < height; r++) {
        const vf next = vf_splat(rows[r][at]);
        UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] =
            vf_accumulate(sums[r][v], next, held[v]);
      }
    }
    UNROLLED for (int r = 0; r < height; r++) {
      UNROLLED for (int v = 0; v < vectors; v++) y[r * vectors + v] = sums[r][v];
    }
  }
}

/* A tile may need every register, and only a function of its own is sure to get them. */
#define LANES_PRODUCT vf *y, const vf *kept, lanes_factor m, const vf *x
KERNEL void multiply_lanes_4x1(LANES_PRODUCT) { multiply_lanes(4, 1, y, kept, m, x); }
KERNEL void multiply_lanes_4x2(LANES_PRODUCT) { multiply_lanes(4, 2, y, kept, m, x); }
KERNEL void multiply_lanes_4x3(LANES_PRODUCT) { multiply_lanes(4, 3, y, kept, m, x); }
KERNEL void multiply_lanes_4x4(LANES_PRODUCT) { multiply_lanes(4, 4, y, kept, m, x); }
KERNEL void multiply_lanes_8x1(LANES_PRODUCT) { multiply_lanes(8, 1, y, kept, m, x); }
KERNEL void multiply_lanes_8x2(LANES_PRODUCT) { multiply_lanes(8, 2, y, kept, m, x); }
KERNEL void multiply_lanes_8x3(LANES_PRODUCT) { multiply_lanes(8, 3, y, kept, m, x); }

/* A score so far below the greatest has a weight of exactly 0. */
#define WEIGHTLESS (-88.0f)

/* e^x for x <= 0. The smaller the result, the less its error counts, so one step reduces. */
INLINE vf vf_weight(vf x) {
  const vf bounded = vf_max_fast(x, vf_splat(WEIGHTLESS));
  const vf shifted = horner(bounded, vf_splat(LOG2_E), ROUNDER + 127);
  const vf r = add_scaled(bounded, shifted - (ROUNDER + 127), -0.6931472f);
  return exp_near_zero(r) * power_of_two(vf_bits(shifted));
}

/* The bits of the greatest size so far. As integers, those of a NaN are greater than any. */
INLINE vi vf_largest(vi so_far, vf x) { return vi_max(so_far, vf_bits(vf_abs(x))); }

/* The lanes, of the first `count`, where a score may have some weight. */
INLINE vi vf_may_weigh(vf score, vf greatest, ptrdiff_t count) {
  return ~vf_below(score - greatest, WEIGHTLESS) & vi_first(count < LANES ? (int)count : LANES);
}
