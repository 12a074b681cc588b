/* Winograd's inner product: the balancing of rows, their guard, and the direct sum that it falls
 * back on. A balanced row of `count` terms is followed by minus its excess, at its own size, and
 * its scale. */

/* Three vectors hold whole threes of terms. */
#define PAIRING_TURN (3 * LANES)

INLINE vf pairing_load(const float *x, ptrdiff_t left) {
  return left >= LANES ? vf_load(x) : vf_load_first(x, (int)left);
}

/* Up to one turn of terms, times their factors. Returns their squares, summed by lane. */
INLINE vf pairing_take_turn(float *y, const float *x, const float *factors, int count) {
  vf squares = vf_splat(0);
  UNROLLED for (int k = 0; k < count; k += LANES) {
    const vf terms = pairing_load(x + k, count - k) * pairing_load(factors + k, count - k);
    vf_store(y + k, terms);
    squares = k ? vf_fma(terms, terms, squares) : terms * terms;
  }
  return squares;
}

/* The same for a whole run of a row. */
INLINE vf pairing_take(float *y, const float *x, const float *factors, ptrdiff_t count) {
  const ptrdiff_t whole = count - count % PAIRING_TURN;
  vf squares = pairing_take_turn(y + whole, x + whole, factors + whole, (int)(count - whole));
  ROLLED for (ptrdiff_t k = 0; k < whole; k += PAIRING_TURN) squares +=
      pairing_take_turn(y + k, x + k, factors + k, PAIRING_TURN);
  return squares;
}

/* Whether a row is finite and of a moderate size, and four lanes or more have 2^-7 of its norm. */
INLINE int pairing_is_even(vf squares, float total) {
  const unsigned large = __builtin_ia32_cmpps512_mask(vf_splat(total * 0x1p-14f), squares,
                                                      1 /* less */, 0xffff, CURRENT_ROUNDING);
  const unsigned second = large & (large - 1), third = second & (second - 1);
  return total > 0x1p-80f && total < 0x1p80f && (third & (third - 1));
}

#define LANE_BEFORE(i) LANES - 1 + i

/* Scales up to one turn of terms. Returns the products of its pairs, summed by lane. */
INLINE vf pairing_scale_turn(float *y, int count, vf factor) {
  vf excess = vf_splat(0), before = excess;
  UNROLLED for (int k = 0; k < count; k += LANES) {
    const vf terms = pairing_load(y + k, count - k) * factor;
    const uint16_t ends_of_pairs = (uint16_t)(0x92492 >> k % 3);
    vf_store(y + k, terms);
    excess = __builtin_ia32_vfmaddps512_mask3(SHUFFLE(before, terms, LANE_BEFORE), terms, excess,
                                              ends_of_pairs, CURRENT_ROUNDING);
    before = terms;
  }
  return excess;
}

/* Brings the row's norm near that of the weights' columns, by a power of two. A row that the guard
 * refuses is left as it is, with a scale of 0; so is any row, with a scale of 1, if the weights do
 * not suit. */
INLINE void pairing_balance(float *y, ptrdiff_t count, vf squares, float wanted_squares) {
  const float total = vf_fold_add(squares);
  if (wanted_squares == 0 || !pairing_is_even(squares, total)) {
    y[count] = 0;
    y[count + 1] = wanted_squares == 0;
    return;
  }
  const uint32_t up = (f32_bits(wanted_squares) + (255u << 23) - f32_bits(total)) >> 24 << 23;
  const vf factor = vf_splat(f32_from_bits(up));
  const ptrdiff_t whole = count - count % PAIRING_TURN;
  vf excess = pairing_scale_turn(y + whole, (int)(count - whole), factor);
  ROLLED for (ptrdiff_t k = 0; k < whole; k += PAIRING_TURN) excess +=
      pairing_scale_turn(y + k, PAIRING_TURN, factor);
  y[count + 1] = f32_from_bits((254u << 23) - up);
  y[count] = -vf_fold_add(excess) * y[count + 1];
}

INLINE vf pairing_restore(vf sum, float row_scale, float row_excess, vf column_scales) {
  return vf_fma(sum, vf_splat(row_scale), vf_splat(row_excess)) * column_scales;
}

#define pairing_is_refused(scale) __builtin_expect(f32_bits(scale) == 0, 0)

/* One vector of a refused row's sums. Such rows are often mostly zeros, and weights are finite. */
KERNEL vf pairing_sum_directly(const float *x, ptrdiff_t count, const float *w, ptrdiff_t stride,
                               vf scales) {
  vf sums[4] = {0};
  const ptrdiff_t whole = count - count % LANES;
  ROLLED for (ptrdiff_t k = 0; k < whole; k += LANES) {
    if (!vi_fold_or(vf_size(vf_load(x + k))))
      continue;
    UNROLLED for (int i = 0; i < LANES; i++) sums[i % 4] =
        vf_fma(vf_splat(x[k + i]), vf_load(w + (k + i) * stride) * scales, sums[i % 4]);
  }
  ROLLED for (ptrdiff_t k = whole; k < count; k++) sums[0] =
      vf_fma(vf_splat(x[k]), vf_load(w + k * stride) * scales, sums[0]);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}
