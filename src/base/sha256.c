#include "base/sha256.h"

#include <sha2.h>

struct Sha256 {
  SHA2_CTX state;
};

Sha256 *sha256_new(Context *ctx) {
  Sha256 *hash = NEW(ctx, Sha256);
  SHA256Init(&hash->state);
  return hash;
}

void sha256_add(Sha256 *hash, const void *data, size_t size) {
  if (size)
    SHA256Update(&hash->state, data, size);
}

void sha256_finish(Sha256 *hash, uint8_t digest[SHA256_BYTES]) {
  SHA256Final(digest, &hash->state);
}

const char *sha256_hex(Context *ctx, Bytes bytes) {
  uint8_t digest[SHA256_BYTES];
  Sha256 *hash = sha256_new(ctx);
  sha256_add(hash, bytes.data, bytes.size);
  sha256_finish(hash, digest);
  Text hex = text_new(ctx);
  for (int i = 0; i < SHA256_BYTES; i++)
    text_printf(&hex, "%02x", digest[i]);
  return text_string(&hex);
}
