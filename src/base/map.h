// A hash map from bytes to pointers. A zeroed map is empty and ready. It cannot be iterated, so no
// output ever depends on hash order. It frees what it outgrows, so a copy of a map is good only
// until the next put.
#ifndef INGOT_BASE_MAP_H
#define INGOT_BASE_MAP_H

#include "base/context.h"

typedef struct MapEntry MapEntry;

typedef struct {
  MapEntry *entries;
  size_t count, capacity;
  char *keys; // one after another
  size_t key_bytes, key_capacity;
} Map;

// Look-ups give null for a missing key. Keys are copied; putting a key again replaces its value.
void *map_get_bytes(const Map *map, const void *key, size_t size);
void map_put_bytes(Context *ctx, Map *map, const void *key, size_t size, const void *value);
void *map_get(const Map *map, const char *key);
void map_put(Context *ctx, Map *map, const char *key, const void *value);
void *map_get_pointer(const Map *map, const void *key);
void map_put_pointer(Context *ctx, Map *map, const void *key, const void *value);
// Frees its memory now, rather than with the context, and leaves it empty.
void map_clear(Context *ctx, Map *map);

// Fast, and not cryptographic.
uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed);

#endif
