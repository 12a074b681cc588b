/* Readies a matrix that is known only at run time for Winograd's inner product. The rules are those
 * that the compiler applies to constants, but a row or a column of zeros does not suit. */

/* What is summed for each column: each is an array of whole vectors. */
typedef struct {
  float *squares, *excess, *slight, *ignored;
} survey_sums;

INLINE float survey_power(int exponent) { return f32_from_bits((uint32_t)(exponent + 127) << 23); }
INLINE int survey_exponent(float x) { return (int)(f32_bits(x) >> 23 & 255) - 127; }
INLINE void survey_add(float *sums, vf terms) { vf_store(sums, vf_load(sums) + terms); }

/* A power of two near the row's typical size, with a sign of its own. */
INLINE float survey_row_factor(const float *row, ptrdiff_t columns, uint32_t place, vi *fractions) {
  vi exponents = vi_splat(0);
  ROLLED for (ptrdiff_t j = 0; j < columns; j += LANES) {
    const vf w = pairing_load(row + j, columns - j);
    exponents += vf_size(w) >> 23;
    *fractions |= vf_ne(vf_floor(w), w);
  }
  const float factor = survey_power((int)(vf_fold_add(vf_from_i32(exponents)) / columns) - 127);
  return place * place * 0x9e3779b9u >> 31 ? -factor : factor;
}

/* Finds the rows' factors, and the columns' squares and excess without them. Returns whether any
 * weight has a fraction. */
INLINE int survey_sizes(float *factors, survey_sums sums, const float *w, ptrdiff_t rows,
                        ptrdiff_t columns, ptrdiff_t stride) {
  vi fractions = vi_splat(0);
  ROLLED for (ptrdiff_t i = 0; i < rows; i++) {
    const float *row = w + i * stride;
    factors[i] = survey_row_factor(row, columns, (uint32_t)i, &fractions);
    const int ends_pair = i % 3 == 1;
    const float up = 1 / factors[i], up_before = 1 / factors[i - ends_pair];
    ROLLED for (ptrdiff_t j = 0; j < columns; j += LANES) {
      const vf term = pairing_load(row + j, columns - j) * up;
      survey_add(sums.squares + j, term * term);
      if (ends_pair)
        survey_add(sums.excess + j,
                   pairing_load(row + (j - stride), columns - j) * up_before * term);
    }
  }
  return vi_fold_or(fractions);
}

/* Counts each column's small weights. Returns whether no row has too many. */
INLINE int survey_density(const float *factors, survey_sums sums, const float *w, ptrdiff_t rows,
                          ptrdiff_t columns, ptrdiff_t stride) {
  ROLLED for (ptrdiff_t i = 0; i < rows; i++) {
    const float up = 1 / factors[i];
    vi count = vi_splat(0);
    ROLLED for (ptrdiff_t j = 0; j < columns; j += LANES) {
      const vf term = pairing_load(w + (i * stride + j), columns - j) * up;
      const vf size = term * term * (float)rows, usual = vf_load(sums.squares + j);
      const vi is_slight = vf_lt(size, usual * 0x1p-14f);
      count -= is_slight;
      survey_add(sums.slight + j, vf_from_i32(-is_slight));
      survey_add(sums.ignored + j, vf_from_i32(-vf_lt(size, usual * 0x1p-34f)));
    }
    if (vi_fold_add(count) > columns / 4)
      return 0;
  }
  return 1;
}

/* Brings the largest factor to 1, and each column's norm near 1. Returns whether all are in range.
 */
INLINE int survey_finish(float *factors, float *scales, survey_sums sums, ptrdiff_t rows,
                         ptrdiff_t columns) {
  int32_t top = -127, least = 127;
  ROLLED for (ptrdiff_t i = 0; i < rows; i++) {
    top = i32_max(top, survey_exponent(factors[i]));
    least = i32_min(least, survey_exponent(factors[i]));
  }
  if (top > 30 || least < -60)
    return 0;
  ROLLED for (ptrdiff_t i = 0; i < rows; i++) factors[i] *= survey_power(-top);
  ROLLED for (ptrdiff_t j = 0; j < columns; j++) {
    const float squares = sums.squares[j];
    if (!(squares > 0x1p-60f && squares < 0x1p60f) || sums.ignored[j] > 3 ||
        sums.slight[j] * 4 > (float)rows)
      return 0;
    const int exponent = (survey_exponent(squares) + 65) / 2 - 32;
    scales[j] = survey_power(exponent + top);
    scales[columns + j] = -sums.excess[j] * survey_power(-2 * exponent);
  }
  return 1;
}

/* Fills in a factor for each row, and a scale and then minus the excess for each column. Both
 * arrays end with the squared norm for the rows of x, which is 0 if the matrix does not suit. */
INLINE void survey(float *factors, float *scales, float *scratch, const float *w, ptrdiff_t rows,
                   ptrdiff_t columns, ptrdiff_t stride) {
  const ptrdiff_t width = (columns + LANES - 1) / LANES * LANES;
  const survey_sums sums = {scratch, scratch + width, scratch + 2 * width, scratch + 3 * width};
  ROLLED for (ptrdiff_t j = 0; j < 4 * width; j += LANES) vf_store(scratch + j, vf_splat(0));
  const int suits = survey_sizes(factors, sums, w, rows, columns, stride) &&
                    survey_density(factors, sums, w, rows, columns, stride) &&
                    survey_finish(factors, scales, sums, rows, columns);
  factors[rows] = scales[2 * columns] = (float)suits;
  if (suits)
    return;
  ROLLED for (ptrdiff_t i = 0; i < rows; i++) factors[i] = 1;
  ROLLED for (ptrdiff_t j = 0; j < 2 * columns; j++) scales[j] = j < columns;
}
