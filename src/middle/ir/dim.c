// A sum's parts are sorted, and none is a sum. A product's are sorted, and none is a product or has
// a common factor. An extent's range follows from that form alone, so equal extents have equal
// bounds, and adding or multiplying by a number does the same to the bound.
#include "ir/dim.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/integer.h"
#include "base/text.h"

enum { LONGEST_TEXT = 4096 }; // sharing lets an expression double at each op

typedef Array(ExtentPart) Parts;

static bool is_kind(Dim dim, ExtentKind kind) { return dim.extent && dim.extent->kind == kind; }

bool dim_equal(Dim a, Dim b) {
  if (a.bound != b.bound || !a.extent || !b.extent)
    return a.bound == b.bound && a.extent == b.extent;
  return a.extent == b.extent || string_equal(a.extent->text, b.extent->text);
}

Dim dim_tighter(Dim a, Dim b) {
  if (!a.extent || !b.extent)
    return a.extent ? b : a;
  if (a.bound != b.bound)
    return a.bound < b.bound ? a : b;
  const size_t first = strlen(a.extent->text), second = strlen(b.extent->text);
  return (first == second ? strcmp(a.extent->text, b.extent->text) < 0 : first < second) ? a : b;
}

// Text.

static const char *spell_part(Context *ctx, Dim dim, const DimSpelling *spelling) {
  if (!dim.extent)
    return format(ctx, "%lld", (long long)dim.bound);
  return spelling ? dim_spell(ctx, dim, spelling) : dim.extent->text;
}

static const char *spell_factor(Context *ctx, Dim dim, const DimSpelling *spelling) {
  const char *text = spell_part(ctx, dim, spelling);
  const bool is_loose =
      is_kind(dim, EXTENT_SUM) || is_kind(dim, EXTENT_QUOTIENT) || is_kind(dim, EXTENT_PRODUCT);
  return is_loose ? format(ctx, "(%s)", text) : text;
}

static const char *spell_sum(Context *ctx, const Extent *sum, const DimSpelling *spelling) {
  Text text = text_new(ctx);
  for (int i = 0; i < sum->count; i++) {
    const ExtentPart *part = &sum->parts[i];
    const bool is_negative = part->scale < 0;
    text_puts(&text, i ? (is_negative ? " - " : " + ") : (is_negative ? "-" : ""));
    text_puts(&text, spell_part(ctx, part->dim, spelling));
    if (llabs(part->scale) != 1)
      text_printf(&text, " * %lld", llabs(part->scale));
  }
  if (sum->constant)
    text_printf(&text, " %c %lld", sum->constant < 0 ? '-' : '+', llabs(sum->constant));
  return text_string(&text);
}

// Without a spelling, the parts' own texts serve.
static const char *spell(Context *ctx, const Extent *extent, const DimSpelling *spelling) {
  const ExtentPart *parts = extent->parts;
  if (extent->kind == EXTENT_SUM)
    return spell_sum(ctx, extent, spelling);
  if (extent->kind == EXTENT_MIN || extent->kind == EXTENT_MAX) {
    const char *min = spelling ? spelling->min : "min", *max = spelling ? spelling->max : "max";
    return format(ctx, "%s(%s, %s)", extent->kind == EXTENT_MIN ? min : max,
                  spell_part(ctx, parts[0].dim, spelling), spell_part(ctx, parts[1].dim, spelling));
  }
  const char *text = spell_factor(ctx, parts[0].dim, spelling);
  for (int i = 1; i < extent->count; i++)
    text = format(ctx, "%s %c %s", text, extent->kind == EXTENT_PRODUCT ? '*' : '/',
                  spell_factor(ctx, parts[i].dim, spelling));
  return text;
}

const char *dim_spell(Context *ctx, Dim dim, const DimSpelling *spelling) {
  if (is_kind(dim, EXTENT_SIZE))
    return spelling->size(spelling->data, dim.extent);
  return dim.extent ? spell(ctx, dim.extent, spelling) : dim_string(ctx, dim);
}

const char *dim_string(Context *ctx, Dim dim) { return spell_part(ctx, dim, NULL); }

// Making extents.

static Dim finish(Context *ctx, Extent extent) {
  if (extent.low == extent.high)
    return dim_fixed(extent.low);
  extent.parts = duplicate(ctx, extent.parts, (size_t)extent.count * sizeof(ExtentPart));
  for (int i = 0; i < extent.count; i++)
    extent.is_computed |= extent.parts[i].dim.extent && extent.parts[i].dim.extent->is_computed;
  if (!extent.text)
    extent.text = spell(ctx, &extent, NULL);
  if (strlen(extent.text) > LONGEST_TEXT)
    fail_as(ctx, FAILURE_UNSUPPORTED, "the formula for a size is longer than %d characters",
            LONGEST_TEXT);
  return (Dim){extent.high, duplicate(ctx, &extent, sizeof extent)};
}

// A name that is not a plain word is put in braces, so that it is never taken for a formula.
Dim dim_named(Context *ctx, const char *name, int64_t low, int64_t high) {
  static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
  const bool is_word = !name[strspn(name, letters)] && !strchr("0123456789", *name);
  return finish(ctx, (Extent){EXTENT_SIZE, low, high, .name = name,
                              .text = is_word ? name : format(ctx, "{%s}", name)});
}

Dim dim_computed(Context *ctx, int number, int64_t low, int64_t high) {
  const char *name = format(ctx, "#%d", number);
  return finish(ctx,
                (Extent){EXTENT_SIZE, low, high, .is_computed = true, .text = name, .name = name});
}

static int compare_parts(const void *a, const void *b) {
  return strcmp(((const ExtentPart *)a)->dim.extent->text,
                ((const ExtentPart *)b)->dim.extent->text);
}

static void sort_parts(Parts *parts) {
  if (parts->count > 1)
    qsort(parts->items, (size_t)parts->count, sizeof(ExtentPart), compare_parts);
}

// Sums.

typedef struct {
  Parts parts;
  int64_t constant;
} Sum;

static void sum_add(Context *ctx, Sum *sum, Dim dim, int64_t scale) {
  if (!dim.extent || is_kind(dim, EXTENT_SUM)) {
    const int64_t constant = dim.extent ? dim.extent->constant : dim.bound;
    sum->constant = checked_add(ctx, sum->constant, checked_mul(ctx, constant, scale));
    for (int i = 0; dim.extent && i < dim.extent->count; i++)
      sum_add(ctx, sum, dim.extent->parts[i].dim,
              checked_mul(ctx, dim.extent->parts[i].scale, scale));
    return;
  }
  for (int i = 0; i < sum->parts.count; i++) {
    ExtentPart *part = &sum->parts.items[i];
    if (dim_equal(part->dim, dim)) {
      part->scale = checked_add(ctx, part->scale, scale);
      if (part->scale == 0)
        *part = sum->parts.items[--sum->parts.count];
      return;
    }
  }
  if (scale)
    PUSH(ctx, &sum->parts, (ExtentPart){scale, dim});
}

static Dim sum_finish(Context *ctx, Sum sum) {
  const ExtentPart *parts = sum.parts.items;
  if (sum.parts.count == 1 && parts[0].scale == 1 && sum.constant == 0)
    return parts[0].dim;
  sort_parts(&sum.parts);
  Extent extent = {EXTENT_SUM,
                   sum.constant,
                   sum.constant,
                   .parts = parts,
                   .count = sum.parts.count,
                   .constant = sum.constant};
  assert(parts || !extent.count);
  for (int i = 0; i < extent.count; i++) {
    const int64_t first = checked_mul(ctx, dim_low(parts[i].dim), parts[i].scale);
    const int64_t last = checked_mul(ctx, parts[i].dim.bound, parts[i].scale);
    extent.low = checked_add(ctx, extent.low, min64(first, last));
    extent.high = checked_add(ctx, extent.high, max64(first, last));
  }
  return finish(ctx, extent);
}

static Dim add_scaled(Context *ctx, Dim a, Dim b, int64_t scale) {
  Sum sum = {0};
  sum_add(ctx, &sum, a, 1);
  sum_add(ctx, &sum, b, scale);
  return sum_finish(ctx, sum);
}

Dim dim_add(Context *ctx, Dim a, Dim b) { return add_scaled(ctx, a, b, 1); }
Dim dim_sub(Context *ctx, Dim a, Dim b) { return add_scaled(ctx, a, b, -1); }

bool dim_at_most(Context *ctx, Dim a, Dim b) {
  if (a.bound <= dim_low(b) || dim_sub(ctx, a, b).bound <= 0)
    return true;
  for (int i = 0; i < 2; i++)
    if ((is_kind(a, EXTENT_MIN) && dim_equal(a.extent->parts[i].dim, b)) ||
        (is_kind(b, EXTENT_MAX) && dim_equal(b.extent->parts[i].dim, a)))
      return true;
  return false;
}

// Products.

typedef struct {
  int64_t scale;
  Parts factors;
} Product;

static int64_t common_factor(int64_t a, int64_t b) {
  return b ? common_factor(b, a % b) : llabs(a);
}

static void product_take(Context *ctx, Product *product, Dim dim) {
  if (!dim.extent) {
    product->scale = checked_mul(ctx, product->scale, dim.bound);
    return;
  }
  if (is_kind(dim, EXTENT_PRODUCT)) {
    for (int i = 0; i < dim.extent->count; i++)
      PUSH(ctx, &product->factors, dim.extent->parts[i]);
    return;
  }
  int64_t common = is_kind(dim, EXTENT_SUM) ? dim.extent->constant : 1;
  for (int i = 0; is_kind(dim, EXTENT_SUM) && i < dim.extent->count; i++)
    common = common_factor(common, dim.extent->parts[i].scale);
  if (common == 1) {
    PUSH(ctx, &product->factors, (ExtentPart){1, dim});
    return;
  }
  Sum rest = {.constant = dim.extent->constant / common};
  for (int i = 0; i < dim.extent->count; i++)
    sum_add(ctx, &rest, dim.extent->parts[i].dim, dim.extent->parts[i].scale / common);
  product->scale = checked_mul(ctx, product->scale, common);
  product_take(ctx, product, sum_finish(ctx, rest));
}

static Dim product_finish(Context *ctx, Product product) {
  sort_parts(&product.factors);
  const ExtentPart *factors = product.factors.items;
  Extent extent = {EXTENT_PRODUCT, 1, 1, .parts = factors, .count = product.factors.count};
  for (int i = 0; i < extent.count; i++) {
    const int64_t so_far[] = {extent.low, extent.high};
    const int64_t next[] = {dim_low(factors[i].dim), factors[i].dim.bound};
    for (int corner = 0; corner < 4; corner++) {
      const int64_t value = checked_mul(ctx, so_far[corner / 2], next[corner % 2]);
      extent.low = corner ? min64(extent.low, value) : value;
      extent.high = corner ? max64(extent.high, value) : value;
    }
  }
  const Dim unscaled = extent.count == 1 ? factors[0].dim : finish(ctx, extent);
  return add_scaled(ctx, dim_fixed(0), unscaled, product.scale);
}

Dim dim_mul(Context *ctx, Dim a, Dim b) {
  if (!a.extent || !b.extent)
    return add_scaled(ctx, dim_fixed(0), a.extent ? a : b, a.extent ? b.bound : a.bound);
  Product product = {.scale = 1};
  product_take(ctx, &product, a);
  product_take(ctx, &product, b);
  return product_finish(ctx, product);
}

// Quotients.

static int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b < 0); }

static Dim quotient(Context *ctx, Dim a, Dim b) {
  return finish(ctx, (Extent){EXTENT_QUOTIENT, dim_low(a) / b.bound, a.bound / dim_low(b),
                              .parts = (ExtentPart[]){{1, a}, {1, b}}, .count = 2});
}

// Divides a sum of which the divisor divides no part.
static Dim divide_rest(Context *ctx, Sum rest, int64_t divisor) {
  int64_t common = divisor;
  for (int i = 0; i < rest.parts.count; i++)
    common = common_factor(common, rest.parts.items[i].scale);
  for (int i = 0; i < rest.parts.count; i++)
    rest.parts.items[i].scale /= common;
  rest.constant /= common;
  divisor /= common;

  const ExtentPart *only = rest.parts.count == 1 ? rest.parts.items : NULL;
  if (only && only->scale == 1 && is_kind(only->dim, EXTENT_QUOTIENT) &&
      !only->dim.extent->parts[1].dim.extent) {
    const ExtentPart *inner = only->dim.extent->parts;
    return dim_over(ctx, add_scaled(ctx, inner[0].dim, inner[1].dim, rest.constant),
                    checked_mul(ctx, inner[1].dim.bound, divisor));
  }
  const Dim dividend = sum_finish(ctx, rest);
  const int64_t borrowed = min64(floor_div(dim_low(dividend), divisor), 0);
  const Dim raised = add_scaled(ctx, dividend, dim_fixed(divisor), -borrowed);
  return dim_plus(ctx, quotient(ctx, raised, dim_fixed(divisor)), borrowed);
}

static Dim divide_by_number(Context *ctx, Dim a, int64_t divisor) {
  Sum all = {0}, whole = {0}, rest = {0};
  sum_add(ctx, &all, a, 1);
  whole.constant = floor_div(all.constant, divisor);
  rest.constant = (all.constant % divisor + divisor) % divisor;
  for (int i = 0; i < all.parts.count; i++) {
    const ExtentPart part = all.parts.items[i];
    if (part.scale % divisor)
      sum_add(ctx, &rest, part.dim, part.scale);
    else
      sum_add(ctx, &whole, part.dim, part.scale / divisor);
  }
  if (rest.parts.count)
    sum_add(ctx, &whole, divide_rest(ctx, rest, divisor), 1);
  return sum_finish(ctx, whole);
}

static bool cancel(Parts *factors, Dim factor) {
  for (int i = 0; i < factors->count; i++)
    if (dim_equal(factors->items[i].dim, factor)) {
      factors->items[i] = factors->items[--factors->count];
      return true;
    }
  return false;
}

Dim dim_div(Context *ctx, Dim a, Dim b) {
  if (!b.extent)
    return divide_by_number(ctx, a, b.bound);
  Product above = {.scale = 1}, below = {.scale = 1};
  product_take(ctx, &above, a);
  product_take(ctx, &below, b);
  bool cancels = true;
  for (int i = 0; i < below.factors.count; i++)
    cancels = cancels && cancel(&above.factors, below.factors.items[i].dim);
  if (cancels)
    return divide_by_number(ctx, product_finish(ctx, above), below.scale);
  return quotient(ctx, dim_max(ctx, a, dim_fixed(0)), dim_max(ctx, b, dim_fixed(1)));
}

// The least and the greatest.

static Dim extreme(Context *ctx, ExtentKind kind, Dim a, Dim b) {
  const bool is_min = kind == EXTENT_MIN;
  if (dim_at_most(ctx, a, b))
    return is_min ? a : b;
  if (dim_at_most(ctx, b, a))
    return is_min ? b : a;
  ExtentPart parts[] = {{1, a}, {1, b}};
  if (!a.extent || (b.extent && compare_parts(&parts[0], &parts[1]) > 0))
    return extreme(ctx, kind, b, a);
  int64_t (*pick)(int64_t, int64_t) = is_min ? min64 : max64;
  return finish(ctx, (Extent){kind, pick(dim_low(a), dim_low(b)), pick(a.bound, b.bound),
                              .parts = parts, .count = 2});
}

Dim dim_min(Context *ctx, Dim a, Dim b) { return extreme(ctx, EXTENT_MIN, a, b); }
Dim dim_max(Context *ctx, Dim a, Dim b) { return extreme(ctx, EXTENT_MAX, a, b); }

// Values.

void dim_list_sizes(Context *ctx, Dim dim, Dims *sizes) {
  for (int i = 0; dim.extent && i < dim.extent->count; i++)
    dim_list_sizes(ctx, dim.extent->parts[i].dim, sizes);
  if (!is_kind(dim, EXTENT_SIZE))
    return;
  for (int i = 0; i < sizes->count; i++)
    if (dim_equal(sizes->items[i], dim))
      return;
  PUSH(ctx, sizes, dim);
}

static SizeValue *find_size(const SizeValues *values, const Extent *size) {
  for (int i = 0; values && i < values->count; i++)
    if (string_equal(values->items[i].size->text, size->text))
      return &values->items[i];
  return NULL;
}

Dim dim_copy(Context *ctx, Dim dim) {
  if (!dim.extent)
    return dim;
  Extent *copy = duplicate(ctx, dim.extent, sizeof *copy);
  ExtentPart *parts = NEW_ARRAY(ctx, ExtentPart, copy->count);
  for (int i = 0; i < copy->count; i++)
    parts[i] = (ExtentPart){copy->parts[i].scale, dim_copy(ctx, copy->parts[i].dim)};
  copy->parts = parts;
  copy->text = format(ctx, "%s", copy->text);
  copy->name = copy->name ? format(ctx, "%s", copy->name) : NULL;
  return (Dim){dim.bound, copy};
}

void size_set(Context *ctx, SizeValues *values, const Extent *size, int64_t value) {
  SizeValue *known = find_size(values, size);
  if (known)
    known->value = value;
  else
    PUSH(ctx, values, (SizeValue){size, value});
}

int64_t dim_value(Dim dim, const SizeValues *values) {
  const Extent *extent = dim.extent;
  if (!extent || extent->kind == EXTENT_SIZE) {
    const SizeValue *known = extent ? find_size(values, extent) : NULL;
    return known ? known->value : dim.bound;
  }
  int64_t value = dim_value(extent->parts[0].dim, values) * extent->parts[0].scale;
  for (int i = 1; i < extent->count; i++) {
    const int64_t next = dim_value(extent->parts[i].dim, values) * extent->parts[i].scale;
    value = extent->kind == EXTENT_SUM        ? value + next
            : extent->kind == EXTENT_PRODUCT  ? value * next
            : extent->kind == EXTENT_QUOTIENT ? value / next
            : extent->kind == EXTENT_MIN      ? min64(value, next)
                                              : max64(value, next);
  }
  return value + extent->constant;
}
