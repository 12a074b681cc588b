// A kernel is one C function of the generated code: a loop nest over operands in buffers.
//
// Most kernels store the value of an expression at each point of their space. In a contraction,
// a window or a reduction, one term of that expression is what the kernel has just folded, so the
// element-wise ops after it cost no pass over memory. A kernel's work is a range of units that can
// run in any order, which is all that threads and banded chains need to know of it.
//
// The space and the units are those of the bounds. A kernel skips what is not live, but may finish
// a vector or a panel that it has begun; only its sums must stop at the very end of what is live.
#ifndef INGOT_PLAN_KERNEL_H
#define INGOT_PLAN_KERNEL_H

#include "plan/layout.h"
#include "plan/plan.h"
#include "plan/product.h"

typedef enum { IN_ARENA, IN_INPUT, IN_OUTPUT, IN_VARIABLE, IN_WEIGHTS, IN_GPU_ARENA } Storage;

typedef struct {
  int position; // of the step
  bool writes;
} BufferUse;

typedef struct Buffer Buffer;
struct Buffer {
  Storage storage;
  DType dtype;
  int64_t count;
  int index;        // of the input, output or variable
  const void *data; // IN_WEIGHTS: its values, unless only its Weight can make them
  Weight *weight;
  const void *trained_from; // as a Node has it: no code may depend on the values
  int64_t offset;           // IN_ARENA, in bytes
  int64_t band; // if only a band of it exists at a time: the elements that each task holds
  int band_count;
  bool is_spread;   // several tasks write it, so it lies in several caches
  bool is_gpu_port; // an input or output that only the GPU uses
  Buffer *merged;   // another buffer that took its place
  Dim shift;        // if it varies, this is only a name for the merged buffer from that element on
  Array(BufferUse) uses;
};

typedef struct {
  const char *name;
  Buffer *buffer;
  DType dtype;
  int64_t offset;
  int64_t strides[MAX_MODES]; // along each axis of the kernel's space
  int64_t below, above;       // how far around a point's own element the kernel reaches
  bool is_written;            // as well as y; only by a function of the user's
  bool is_read_once;          // at most, however the kernel's range is cut: no cache need hold it
  bool is_distant;            // probably not in cache, and worth asking for ahead
} Operand;

enum { VECTORS_IN_A_UNIT = 16 }; // of a map with one axis

// The first operand is the one written.
enum { OPERAND_Y, OPERAND_X, OPERAND_W };

typedef enum {
  TERM_LOAD,
  TERM_CONSTANT,
  TERM_FOLDED,
  TERM_OPERATION,
  TERM_ELU, // x < 0 ? expm1(x) : x of its argument, which needs only the cheaper half of expm1
  TERM_MULTIPLY_ADD, // of its three arguments, whose product is exact
  TERM_SATURATED,    // the nearest uint8 to a float that is not negative; only ever what is stored
} TermKind;

typedef struct Term Term;
struct Term {
  TermKind kind;
  DType dtype;
  int id;      // unique in its kernel
  int operand; // LOAD, or the table of a lookup
  int rows;    // LOAD: if not 0, an operand that says in which row of a table to load
  Dim row_count;
  int64_t row_stride;
  bool rows_are_valid;  // else they are clamped
  const void *constant; // CONSTANT
  Op op;                // OPERATION
  Attributes as;
  Term *arguments[3];
};

// A run cut into `count` tiles: `full` of them have `size` elements, and the others `rest`.
typedef struct {
  int64_t count, full, size, rest;
  bool is_mixed; // the others, which are shorter by one, lie evenly among them and not last
} Tiling;

// Unit u is tile u % tiles.count of the axes [run, inner), taken as one, at point u / tiles.count
// of the axes [outer, run). It covers all of the other axes.
typedef struct {
  int outer, run, inner;
  Tiling tiles;
} Units;

// Where element (k, n) of a contraction's right side is: at n / width * stride + n % width, plus
// k times the row stride of its panel. With Product.depth above 1, k and the row strides count
// steps, and each of the n stands for that many elements.
typedef struct {
  int64_t width, stride, row_stride;
  int64_t last_row_stride; // in a last panel that is narrower
  bool padded;             // rows end on a whole vector
} Panels;

// Rows of a convolution's input that are padding, and add nothing to a sum. A tile that lies in one
// row of the output can leave them out of the outermost mode of its depth.
typedef struct {
  int64_t before, height; // of the padding above the input, and of the input; both 0 if unknown
  int64_t stride, dilation;
  int64_t outputs; // rows
  int axis;        // of the kernel, which counts those
  // Where a tile is a whole row of `width` outputs: the terms that start each run of its first, and
  // those that end each run of its last, which are padding too.
  int64_t width, leading, trailing;
} ZeroRows;

// The space is [batch..., rows..., columns], and a unit is one register tile's rows.
typedef struct {
  Product product;
  Layout depth;   // where x's terms are, from each point
  Dim live_depth; // of its outermost mode, which is its only one if this varies
  Panels panels;
  ZeroRows zero_rows;
  int vectors; // of columns in a register tile
  int unroll;  // steps in one turn of the innermost loop
  int ways;    // sets of sums that those steps take in turn, so that a small tile need not wait
  int64_t staged_terms;      // of each row that pass through the stack at a time, if any do
  int64_t unit_block;        // units that share each pass over the weights
  int64_t depth_block;       // if not 0, sums go through y after so much of depth's outermost mode
  int64_t rows_worth_blocks; // if not 0, fewer live rows than this take the depth whole
  int scales;        // if not 0, the operand that scales the sum of each run: [vector, run, lane]
  int balance;       // if terms are paired, the operand that is Balance.columns
  bool may_not_pair; // as that operand says
  bool prefetch;     // the next panel is fetched while this one is used
  bool prefetch_is_far; // from memory, into the second cache
  bool rolled;          // the epilogue is a loop over the tile's rows
  bool uses_halves;     // for a last vector whose columns fit in one
  bool by_columns;      // the range counts tiles of columns instead of units
} Contraction;

// A contraction on a GPU, over the same space. Nothing is packed, and no padding is in memory.
typedef struct {
  Layout depth; // its offset leads to where a convolution's first tap would be
  int batch_axes;
  int64_t w_row_stride, w_column_stride;
  const Node *conv; // or null
} Tiled;

// A depthwise convolution or a pool. The space is [N, H, W, C], and a unit is one row.
typedef struct {
  Window window;
  Op combine; // ADD with weights, else the pool's
  bool weighted;
  ProductForm form; // if not plain, up to four taps of a column are one lane of its instruction
  bool reads_quads; // the weights are words of four such taps, for this CPU or one that shares them
  int padding;      // an operand that holds the pad value, where that can be replaced; else 0
  DType sum_dtype;  // float32 for integers whose sums it holds exactly, else the fold's
  Dim height, width;                 // of x
  int64_t row_stride, column_stride; // of x
  int64_t tap_stride;                // of the weights
  int pixels;  // of a row that share their loads; 0 if the window is too wide to unroll
  bool rolled; // the epilogue is a loop over those pixels
} Sliding;

// The space is [kept..., reduced...].
typedef struct {
  Op combine;
  Term *element;   // what is folded
  int kept;        // axes
  bool along_kept; // lanes lie along the last kept axis, not the last reduced one
  int vectors;     // of accumulators
  int64_t flush;   // if not 0, partial sums are set aside after so many steps, for accuracy
} Reduction;

// Both transforms have the space [N, H, W, C] of the convolution's output or input, and a unit is
// one square tile of it. The tile's (size + 2)^2 points lie in a row of the transformed operand.
typedef struct {
  int size;                         // outputs along a tile's side
  Dim height, width;                // of the convolution's output
  Dim down, across, count;          // in tiles
  int64_t row_stride, point_stride; // of the transformed operand
  int64_t channels;                 // of the convolution's input
} Winograd;

// Floats have a guard. The first transform then has the discounts of the channels, and the second
// what the direct sum needs: the plain filter, and the input.
enum { OPERAND_DISCOUNTS = OPERAND_W, OPERAND_IMAGE };

// The transform of a filter at run time has the space [panel of the result, row of points, plain
// panel, channel, output]. A unit is one row of points of one panel.
enum { FILTER_PANEL, FILTER_ROW, FILTER_PART, FILTER_CHANNEL, FILTER_OUTPUT };

// How a tap's weight enters a point of F(size, 3).
double winograd_filter_factor(int size, int point, int tap);

// F(4, 3) evaluates at 0, infinity, and plus and minus these. They are exact in binary, and lose
// less accuracy than 1 and 2, which serve no better once multiplies are fused.
#define WINOGRAD_NEAR 0.625
#define WINOGRAD_FAR 1.5
// An integer filter's points are shifted left by this much, and its sums back again.
enum { WINOGRAD_SHIFT = 2 };

typedef struct {
  const Node *node;
  Layout table; // of the tensor that it indexes, if it does
  // If not null, the table is instead a product's panels of the same matrix, or of its transpose.
  const Packing *packing;
  bool is_transposed;
} Plain;

// What finds the Balance of a matrix at run time. Its output starts with the channels' factors.
typedef struct {
  int64_t rows, columns, row_stride;
  int64_t scales, scratch; // places in the output
} Survey;

// An operand that is a matrix at each point of a batch.
typedef struct {
  int operand; // 0 if there is none
  int64_t row_stride, column_stride;
} Matrix;

// The space is [batch..., blocks of queries]. A register tile is some keys, or some features of the
// values, by the vectors of a block.
typedef struct {
  Matrix query, key, value, visible, bias;
  int settings; // an operand
  Dim queries, keys;
  int64_t depth, width; // features of a key, and of a value
  int64_t key_block;
  int vectors, rows;
  int narrow_rows; // of the tiles of one vector, which take the last queries
} Attending;

typedef struct {
  const VariableLayout *variable;
  int64_t step; // by which a run moves its window
} RingStep;

// One loop of an exact copy, and its strides.
typedef struct {
  Dim count, to, from;
} Move;
typedef Array(Move) Moves;

typedef enum {
  KERNEL_MAP,
  KERNEL_MOVE,
  KERNEL_BORDER,
  KERNEL_REDUCE,
  KERNEL_CONTRACT,
  KERNEL_TILED,
  KERNEL_TRANSFER, // to or from a GPU
  KERNEL_SURVEY,
  KERNEL_BALANCE,
  KERNEL_ATTEND,
  KERNEL_SLIDE,
  KERNEL_WINOGRAD_IN,
  KERNEL_WINOGRAD_OUT,
  KERNEL_WINOGRAD_FILTER,
  KERNEL_REWIND,
  KERNEL_PLAIN, // one node, on dense operands in the node's own order
} KernelKind;

typedef struct {
  KernelKind kind;
  bool is_on_gpu;
  Array(Operand) operands;
  int rank;
  int64_t extents[MAX_MODES];
  Dim *live;  // of each axis; null if none varies
  Dims sizes; // what it is told at each call: all the extents that it depends on
  int lanes;
  Term *value; // stored at each point
  int term_count;
  DType fold_dtype;
  int seed; // an operand that sums start from, or 0
  Units units;
  int64_t range;
  bool ranged;   // called for parts of its range
  int64_t grain; // if not 0, each so many units read their own part of what the kernel before made
  union {
    Contraction contraction;
    Tiled tiled;
    Survey survey;
    Layout terms; // of x, from each row that is balanced
    Attending attending;
    Sliding sliding;
    Reduction reduction;
    Winograd winograd;
    Array(Layout) border; // the parts of y to fill
    Moves moves;
    Plain plain;
    RingStep ring;
  } as;
  const char *name, *description;
  const Origins *origins;
  double flops, cycles;
  int report; // its index in Plan.kernels
} Kernel;

typedef struct {
  int64_t low, high;
} Span;

Tiling tiling_with_remainder(int64_t extent, int64_t size);
Tiling tiling_balanced(int64_t extent, int64_t most); // sizes differ by at most one
int64_t tiling_start(const Tiling *tiling, int64_t tile);

Dim kernel_live(const Kernel *kernel, int axis);
bool kernel_varies(const Kernel *kernel, int from, int to); // along the axes [from, to)
Dim kernel_live_rows(Context *ctx,
                     const Kernel *kernel); // of the run that its units cut into tiles
Dim kernel_live_range(Context *ctx, const Kernel *kernel); // the units from here on are all dead
void kernel_takes_size(Context *ctx, Kernel *kernel, Dim dim); // if that varies
int64_t kernel_points(const Kernel *kernel, int from, int to); // of the axes [from, to)
int64_t kernel_unit_count(const Kernel *kernel);
void kernel_set_units(Kernel *kernel, Units units);
// Whether one stride takes the operand through the axes [from, to), taken as one.
bool kernel_is_linear(const Kernel *kernel, const Operand *operand, int from, int to);
// The elements of the operand's buffer that a unit may touch.
Span kernel_footprint(const Kernel *kernel, const Operand *operand, int64_t unit);
void operand_reach(Operand *operand, const Layout *around); // widens it by those offsets
Mode contraction_run(const Contraction *contraction);       // the innermost mode of its depth
// The share of the terms that tiles visit, if their rows come from the axes from `run` on.
double contraction_share(const Contraction *contraction, int run);
int64_t contraction_steps(const Contraction *contraction); // of Product.depth terms each
int contraction_ways(const Kernel *kernel,
                     int64_t rows); // for a tile that is shorter than the rest
double kernel_operand_bytes(const Kernel *kernel, const Operand *operand); // read or written
int64_t kernel_column_tiles(const Kernel *kernel);
void kernel_range_over_columns(Kernel *kernel);
// From now on the kernel is called for at most so much of its range at a time.
void kernel_take_range(Kernel *kernel, int64_t most);
// Whether the CPU has look_up_bytes(), and no quick look-up for lanes.
static inline bool shuffles_byte_tables(const Cpu *cpu) {
  return cpu->isa == ISA_AVX2 || cpu->isa == ISA_NEON;
}
bool kernel_is_copy(const Kernel *kernel);
// Whether the operand is all of its buffer, in order.
bool kernel_covers(const Kernel *kernel, const Operand *operand);
// The operands from this one on are read only by the expression, just before its store.
int kernel_first_pointwise(const Kernel *kernel);
// Whether y may be the same memory as `buffer`, which the kernel reads.
bool kernel_can_overwrite(const Kernel *kernel, const Buffer *buffer);

// The first few source ops that the kernel computes, such as "conv1/Conv2D, conv1/Relu".
const char *kernel_sources(Context *ctx, const Kernel *kernel);

static inline bool is_shifted(const Operand *operand) { return operand->buffer->shift.extent; }
Buffer *buffer_of(const Operand *operand); // after any merges
Buffer *buffer_at(const Kernel *kernel, int operand);
int64_t buffer_bytes(const Buffer *buffer);
int64_t buffer_stored_bytes(const Buffer *buffer); // fewer, if it is banded

#endif
