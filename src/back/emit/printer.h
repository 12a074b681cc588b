// What the printers of kernels share: addresses, loops, and values that are vectors or scalars
// according to the kernel. Strings stand for C expressions of those values.
#ifndef INGOT_EMIT_PRINTER_H
#define INGOT_EMIT_PRINTER_H

#include <inttypes.h>

#include "emit/code.h"
#include "emit/index.h"
#include "plan/kernel.h"

#define I64 "%" PRId64

// An address in an operand. It stays a sum until it is used, because a part of the sum may lie
// outside the buffer: in padding, or before a band.
typedef struct {
  Symbol *base;
  Index index;
} Cursor;

typedef struct {
  Index first, end;
} Interval;

// An index that has been given a name, and where in the code its definition ends.
typedef struct {
  const Symbol *symbol;
  size_t end;
  int depth;
} NamedIndex;

typedef struct {
  Context *ctx;
  Code *code;
  const Kernel *kernel;
  int lanes;
  const Cursor *start;      // of each operand
  Index extents[MAX_MODES]; // of the kernel's space, as far as it is live
  const Index *sizes;       // the parameter for each of the kernel's sizes
  Interval range;           // the units of one call
  int names, *pointers;     // made so far: values, and pointers into each operand
  Array(NamedIndex) named_indices;
  bool has_int_indices; // as on a GPU; otherwise they are ptrdiff_t
} Printer;

Index size_index(const Printer *p, Dim dim); // a fixed one, or one of the kernel's sizes
Index define_index(Printer *p, const char *name, Index value); // names it, unless it is constant
Index define_index_as(Printer *p, const char *name, const char *value, Bounds bounds);

Cursor cursor_move(Printer *p, Cursor cursor, Index steps, int64_t stride);
Cursor cursor_plus(Cursor cursor, int64_t elements);
const char *pointer_name(Printer *p, int operand); // a new one
Cursor define_pointer(Printer *p, const char *name, Cursor cursor, int operand);
Cursor cursor_fix(Printer *p, Cursor cursor, int operand); // in a new pointer, if its index varies
const char *address(Printer *p, Cursor cursor);
const char *element(Printer *p, Cursor cursor);

// A point is one cursor for each operand. It moves along the axes of the kernel's space.
Cursor *point_copy(Printer *p, const Cursor *point);
Cursor *point_move(Printer *p, const Cursor *point, int axis, Index steps);
Cursor *point_fix(Printer *p, const Cursor *point, int first, int end); // those operands

// What the C compiler may do with a loop.
typedef enum { MAY_UNROLL, STAY_ROLLED } Unrolling;

// Each returns the loop's counter.
Index open_loop_over(Printer *p, const char *name, Interval interval, int64_t step,
                     Unrolling unrolling);
Index open_loop(Printer *p, const char *name, Index count);
Index open_rolled_loop(Printer *p, const char *name, Index count);
void close_loops(Printer *p, int count);

// A nest of loops that has been opened, and the point that it has reached.
typedef struct {
  const Cursor *point;
  Index index[MAX_MODES];
  int depth;
} Nest;

Index nest_loop(Printer *p, Nest *nest, const char *name, Index count); // none for a count of 1
Nest open_axes(Printer *p, const Cursor *point, int from, int to);
// The same over the axes [0, to), of which a ranged kernel visits only its range.
Nest open_units(Printer *p, int to);
void close_nest(Printer *p, const Nest *nest);

// Leaves out the units of a loop over `unit` whose digits, over the axes [from, to) and then so
// many tiles, are dead. The outermost digit is not looked at: live_units() has it.
void skip_dead_units(Printer *p, Index unit, int from, int to, int64_t tiles, Index live_tiles);
Index live_units(Printer *p, int from, int to, int64_t tiles, Index live_tiles);

// Walks an extent in pieces: a loop over the whole ones, then what is left. Pieces that start past
// the live part are left out. Use it as
//   for (Pieces piece = {...}; next_piece(p, &piece);)
typedef struct {
  const char *name;
  int64_t extent;
  Index live;
  int64_t width;
  int64_t unit; // if not 0, the walk covers the kernel's range, in units of so many elements
  Index index;  // where the piece in hand starts
  int64_t count;
  int stage;
  bool is_open;
} Pieces;

bool next_piece(Printer *p, Pieces *pieces);
Pieces pieces_of_axis(const Printer *p, const char *name, int axis, int64_t width);
Pieces pieces_of_run(const char *name, int64_t extent, int64_t width);

const char *value_type(const Printer *p, DType dtype);
const char *define(Printer *p, DType dtype, const char *value); // names it
const char *define_as(Printer *p, const char *stem, DType dtype, const char *value);
const char *load(Printer *p, DType dtype, Cursor cursor, int64_t stride, int64_t count);
const char *load_as(Printer *p, DType from, DType to, Cursor cursor, int64_t stride, int64_t count);
void store(Printer *p, DType dtype, Cursor cursor, int64_t stride, int64_t count,
           const char *value);
// A call of memcpy or memmove, from an operand to the one that is written.
void copy_elements(Printer *p, const char *function, Cursor to, Cursor from, Index count);
const char *literal(Printer *p, DType dtype, const void *value);
const char *fold_identity(Printer *p, Op combine, DType dtype);
// Operands are names. The result is an expression to assign or pass.
const char *operate(Printer *p, Op op, DType dtype, const char *a, const char *b);
const char *multiply_add(Printer *p, DType dtype, const char *a, const char *b, const char *sum);

// Where an expression is computed: `count` lanes along `axis`, from a point.
typedef struct {
  const Cursor *point;
  int axis;
  int64_t count;
  const char *folded;
} Site;

const char *print_term(Printer *p, const Term *term, Site site);
void print_store(Printer *p, Site site);                   // of the kernel's value
const char *print_seed(Printer *p, Op combine, Site site); // what a fold starts from

enum { AXIS_ROW = 1, AXIS_COLUMN, AXIS_CHANNEL }; // of the kernels whose space is an image

// One for each kind of kernel, in kernels/. Each prints the body of the function.
void print_map(Printer *p);
void print_move(Printer *p);
void print_border(Printer *p);
void print_reduce(Printer *p);
void print_contraction(Printer *p);
void print_survey(Printer *p);
void print_balance(Printer *p);
void print_attend(Printer *p);
void print_sliding(Printer *p);
void print_winograd_in(Printer *p);
void print_winograd_out(Printer *p);
void print_winograd_filter(Printer *p);
void print_rewind(Printer *p);
void print_plain(Printer *p);
void print_suppress(Printer *p, const Node *node); // one of the plain kernels

// kernels/slide.c
typedef struct {
  int64_t taps, stride, dilation, before;
} Reach; // of a window along one axis
// The taps for one output that fall inside an input of that extent.
Interval taps_inside(Printer *p, const char *name, Index output, Index extent, Reach reach);

// kernels/product.c: the innermost step of a contraction.
// Converts `terms` of each row of x into a local array. Returns the rows there.
Cursor *product_stage(Printer *p, const Cursor *x, int64_t rows, int64_t terms);
const char *product_name(ProductForm form);                             // of its primitive
const char *product_type(const Printer *p);                             // of what the next two give
const char *product_load_x(Printer *p, const Cursor *x, int64_t terms); // of product_rows() rows
const char *product_load_w(Printer *p, Cursor w, int64_t columns, int part);
const char *product_add(Printer *p, const char *x, const char *w, const char *sum);

#endif
