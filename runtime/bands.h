/* Tends the bands of a chain on a microcontroller, whose C library may go byte by byte. A band
 * starts on a word, and both its size and its moves are multiples of 64 bytes. */

#ifdef __GNUC__
#define MAY_ALIAS __attribute__((may_alias))
#else
#define MAY_ALIAS
#endif

typedef struct {
  uint32_t words[4];
} MAY_ALIAS band_piece;

/* Keeps a loop from becoming a call of the library after all. */
#ifdef __GNUC__
#define KEEP_LOOP(pointer) __asm__("" : "+r"(pointer))
#else
#define KEEP_LOOP(pointer) (void)0
#endif

/* May move a few bytes more. */
KERNEL void band_move(void *to, const void *from, size_t size) {
  band_piece *target = to;
  const band_piece *source = from;
  for (size_t turns = (size + 31) / 32; turns > 0; turns--) {
    *target++ = *source++;
    *target++ = *source++;
    KEEP_LOOP(target);
  }
}

/* Up to the band's end. */
KERNEL void band_fill(void *from, int byte, size_t size) {
  const uint32_t word = (uint8_t)byte * 0x01010101u;
  const band_piece piece = {{word, word, word, word}};
  unsigned char *first = from;
  band_piece *end = (void *)(first + size);
  for (; size >= sizeof piece; size -= sizeof piece) {
    *--end = piece;
    KEEP_LOOP(end);
  }
  memset(first, byte, size);
}
