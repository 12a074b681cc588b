#include "base/map.h"

#include <string.h>

struct MapEntry {
  uint32_t hash; // 0 in an empty slot
  uint32_t size;
  size_t place; // of the key in Map.keys
  const void *value;
};

static uint64_t mix(uint64_t x) {
  x = (x ^ (x >> 32)) * 0x9e3779b97f4a7c15U;
  return x ^ (x >> 29);
}

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed) {
  const char *next = bytes;
  uint64_t hash = mix(seed + size), word;
  for (; size >= sizeof word; size -= sizeof word, next += sizeof word) {
    memcpy(&word, next, sizeof word);
    hash = mix(hash ^ word);
  }
  word = 0;
  if (size)
    memcpy(&word, next, size);
  return mix(mix(hash ^ word));
}

static uint32_t hash_key(const void *key, size_t size) {
  uint32_t hash = (uint32_t)hash_bytes(key, size, 0);
  return hash ? hash : 1;
}

static MapEntry *find_slot(const Map *map, const void *key, size_t size, uint32_t hash) {
  for (size_t i = hash;; i++) {
    MapEntry *entry = &map->entries[i & (map->capacity - 1)];
    if (!entry->hash || (entry->hash == hash && entry->size == size &&
                         (!size || !memcmp(map->keys + entry->place, key, size))))
      return entry;
  }
}

static void grow(Context *ctx, Map *map) {
  Map larger = *map;
  larger.capacity = map->capacity ? 2 * map->capacity : 8;
  larger.entries = blob_allocate(ctx, larger.capacity * sizeof(MapEntry));
  for (size_t i = 0; i < map->capacity; i++) {
    const MapEntry *entry = &map->entries[i];
    if (entry->hash)
      *find_slot(&larger, map->keys + entry->place, entry->size, entry->hash) = *entry;
  }
  blob_free(ctx, map->entries);
  *map = larger;
}

// Returns the key's place.
static size_t keep_key(Context *ctx, Map *map, const void *key, size_t size) {
  if (size > UINT32_MAX)
    fail_as(ctx, FAILURE_MEMORY, "a name is longer than 4 GiB");
  const size_t place = map->key_bytes;
  if (size >= map->key_capacity - place) {
    const size_t capacity = 2 * place + size + 64;
    char *larger = blob_allocate(ctx, capacity);
    if (place)
      memcpy(larger, map->keys, place);
    blob_free(ctx, map->keys);
    map->keys = larger;
    map->key_capacity = capacity;
  }
  if (size)
    memcpy(map->keys + place, key, size);
  map->key_bytes += size;
  return place;
}

void *map_get_bytes(const Map *map, const void *key, size_t size) {
  return map->count ? (void *)find_slot(map, key, size, hash_key(key, size))->value : NULL;
}

void map_put_bytes(Context *ctx, Map *map, const void *key, size_t size, const void *value) {
  if (4 * map->count >= 3 * map->capacity)
    grow(ctx, map);
  uint32_t hash = hash_key(key, size);
  MapEntry *entry = find_slot(map, key, size, hash);
  if (!entry->hash) {
    *entry = (MapEntry){hash, (uint32_t)size, keep_key(ctx, map, key, size), NULL};
    map->count++;
  }
  entry->value = value;
}

void map_clear(Context *ctx, Map *map) {
  blob_free(ctx, map->entries);
  blob_free(ctx, map->keys);
  *map = (Map){0};
}

void *map_get(const Map *map, const char *key) { return map_get_bytes(map, key, strlen(key)); }

void map_put(Context *ctx, Map *map, const char *key, const void *value) {
  map_put_bytes(ctx, map, key, strlen(key), value);
}

void *map_get_pointer(const Map *map, const void *key) {
  return map_get_bytes(map, (const void *)&key, sizeof key);
}

void map_put_pointer(Context *ctx, Map *map, const void *key, const void *value) {
  map_put_bytes(ctx, map, (const void *)&key, sizeof key, value);
}
