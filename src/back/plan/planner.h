// What the files that turn nodes into kernels share.
//
// fuse.c walks the program backwards, deciding which nodes are computed together and which are
// written straight into a larger tensor. schedule.c then walks forwards, and asks one file of
// kernels/ for each group's kernel. Those start from a Draft, which finds a loop nest that suits
// all of the operands and copies the rare one that cannot be suited.
#ifndef INGOT_PLAN_PLANNER_H
#define INGOT_PLAN_PLANNER_H

#include "plan/offload.h"
#include "plan/schedule.h"
#include "plan/tuning.h"

typedef struct {
  Buffer *buffer;
  Layout layout;
} Access;

typedef Array(Layout) Layouts;

// Element-wise nodes and reshapes that one expression computes.
typedef struct {
  const Node *root;
  const Node *anchor; // the dot, convolution, pool or reduction that they follow, if any
  bool before_fold;   // they give what the root, a reduction, folds
  bool scalar;        // one of them has no vector form
  int size;
} Group;

typedef struct {
  bool used;
  bool stored;         // some user needs it in memory
  bool follows_anchor; // it is one, or element-wise nodes compute it from one
  Group *group;        // that computes it
  Group *element;      // of a reduction
  Access *home;        // where it is, or will be
  int winograd;        // the size of a convolution's tiles; 0 for the direct sum
  bool stores_points;  // its filter is transformed ahead of time
  Choice *algorithm;   // if that is tuned
  Access *padded;      // a convolution's input, with its padding
} Fate;

typedef struct {
  Context *ctx;
  const Program *program;
  PlanOptions options;
  const Cpu *cpu;
  WeightPool *pool;
  Map weights_by_address; // spares an unrolled loop the hashing of its weights at every step
  Map balances;           // by the matrix
  Text key;               // scratch, for that map and the pool's
  Layouts spare_layouts;  // the last finished draft's, whose room the next one takes
  int64_t weight_bytes;   // of the whole program, which tells whether they stay in cache
  Fate *fates;            // by node id
  Schedule *schedule;
  int loop_depth;
  Block *block;           // where steps go
  const Origins *origins; // of the node in hand
  Choice *algorithm;      // of that node, if it is tuned
  bool is_on_gpu;         // that node is, and `cpu` is then a work-item
} Planner;

// algorithm.c
void choose_algorithms(Planner *planner);

// fuse.c
void fuse(Planner *planner, const Region *region);
// The right side of a dot or a convolution as it is stored, which may be narrower than it is used.
const Node *stored_weights(const Node *node);

// schedule.c
Fate *fate_of(const Planner *planner, const Node *node);
bool is_on_gpu(const Planner *planner, const Node *node);
Access new_tensor(Planner *planner, DType dtype, int64_t count);
Access *keep_access(Planner *planner, Access access);
Access home_of(Planner *planner, const Node *node); // made on the first asking
void add_kernel(Planner *planner, Kernel *kernel);

// state.c
// Comes before fusion. `results` learns where each variable's next value belongs, unless it is
// made there.
void place_variables(Planner *planner, Access *results);

// weights.c
// With a weights file, the planner's own constants count as trained: they may follow from scales.
Access constant_access(Planner *planner, DType dtype, int64_t count, const void *data);
Weight *weight_of(Planner *planner, Buffer *constant);
bool weight_is_plain(const Weight *weight); // made by weight_of()
// Finds or adds the weight that `fill` makes from a constant and a recipe without padding bytes.
Weight *derived_weight(Planner *planner, Weight weight, const Buffer *constant, Bytes recipe);
typedef struct {
  const void *data, *recipe;
  size_t bytes;
  const void *trained_from;
} Derivation; // what Weight.recipe points to

// draft.c
typedef struct {
  Planner *planner;
  Kernel *kernel;
  Cuts cuts;
  Layouts layouts; // of each operand, over the row-major index of the kernel's space
  Stretches live;  // of the space
  Access home;     // where the result belongs, if y had to be elsewhere
  Map terms;       // by node
  Term *folded;
  int64_t inner, repeat; // see draft_repeat()
} Draft;

// Starts a kernel. draft_output() gives it its operand y.
Draft draft_new(Planner *planner, KernelKind kind, const char *name, Cuts cuts);
// From now on, tensors are smaller than the space: each run of `inner` of their elements stands
// for `repeat` such runs.
void draft_repeat(Draft *draft, int64_t inner, int64_t repeat);
void draft_output(Draft *draft, Access home);
// Says which of the space is live, where y's layout does not. Comes before any operand.
void draft_live(Draft *draft, Stretches live);
// Adds an operand whose layout has been admitted to the cuts, or is not walked by them. Without a
// name, it gets one from its use.
int draft_operand(Draft *draft, const char *name, Access access);
Term *draft_load(Draft *draft, Access access);
Term *draft_constant(Draft *draft, DType dtype, const void *element);
Term *draft_folded(Draft *draft, DType dtype);
Term *draft_apply(Draft *draft, Op op, DType dtype, Term *a, Term *b); // b may be null
Term *draft_expression(Draft *draft, const Group *group, const Node *node);
// Fixes the loops, one between each two cuts or one for each axis of a shape.
void draft_loops(Draft *draft);
void draft_loops_over(Draft *draft, const Shape *shape);
// Lets sums start from an addend that is the same all along the axes [from, to).
void draft_seed(Draft *draft, int from, int to);
// If all that the expression does with the fold is convert it to `dtype`, has the kernel give that.
void draft_fold_as(Draft *draft, DType dtype);
void draft_finish(Draft *draft);
// idioms.c. Gives an operation a cheaper form, if it has one. Its users must have had their turn.
void replace_idiom(Draft *draft, Term *term);
void insert_axis(Kernel *kernel, int axis); // of extent 1
void move_axis(Kernel *kernel, int from, int to);
double operation_cycles(Op op);               // for one vector
double expression_cycles(const Draft *draft); // for one vector

// Whether a fold may use several accumulators and join them at the end. Scalar integers have no
// latency to hide, and GCC 12's vectoriser drops some of the accumulators.
static inline bool can_split_sums(int lanes, DType dtype) {
  return lanes > 1 || dtype_is_float(dtype);
}

// roles.c
void name_operands(Context *ctx, Kernel *kernel);

// kernels/map.c
void plan_map(Planner *planner, const Group *group);
void plan_copy(Planner *planner, Access to, Access from);
void plan_divided_copy(Planner *planner, Access to, Access from, const Access divisors[2]);
Buffer *converted_copy(Planner *planner, Buffer *buffer, DType dtype);
Access dense_copy(Planner *planner, Access access);
Access dense_access(Planner *planner, const Node *node);
// The tensor, or a copy of it, with one stride for each axis of `shape`.
Access strided_access(Planner *planner, Access access, const Shape *shape, int64_t *strides);

// kernels/move.c
void plan_move(Planner *planner, Access to, Access from, const Shape *shape);
// To and from a buffer that is dense at the live size.
void plan_pack(Planner *planner, Access dense, Access from, const Shape *shape);
void plan_unpack(Planner *planner, Access to, Access dense, const Shape *shape);
// The same, where a tensor is not so already.
Access packed_access(Planner *planner, const Node *node);
Access unpacked_access(Planner *planner, Access dense, const Shape *shape);
void plan_repack(Planner *planner, const Node *node);
Access shifted_access(Planner *planner, Access access, Dim shift); // of a tensor in the arena
// A dynamic slice whose starts depend on sizes alone needs no copy.
bool is_shifted_view(Context *ctx, const Node *node);
Access shifted_view(Planner *planner, const Node *slice);

// kernels/assemble.c
// Where operand `index` of a concat lies in it; `start` is the sum of the earlier ones' extents.
Access concat_part(Planner *planner, const Node *concat, int index, Dim start);
Access pad_interior(Access whole, const Shape *inner, const Padding *padding);
Shape padded_shape(Context *ctx, const Shape *inner, const Padding *padding);
bool padding_interleaves(const Padding *padding);
void plan_concat(Planner *planner, const Node *concat);
void plan_padding(Planner *planner, Access whole, const Node *x, const Padding *padding,
                  Access scalar);

// kernels/convolve.c
// What a convolution wants around its input in memory; false if nothing.
bool conv_padding(const Planner *planner, const Node *conv, Padding *padding);
Access new_padded_input(Planner *planner, const Node *x, const Padding *padding);
void plan_conv(Planner *planner, const Group *group);

// How a matrix of weights is made ready for Winograd's inner product. Each array ends with the
// squared norm that rows are brought to.
typedef struct {
  Access channels;     // a factor for each term of x
  Access columns;      // a scale for each sum, and then minus the excess of each
  bool scales_weights; // they are packed divided by both; else those are 1, or 0 where all is zeros
  bool may_not_suit;   // their values are not final, so a norm of 0 tells the code not to pair them
} Balance;

// kernels/contract.c
typedef struct {
  Access x, w; // over the result's index; x stands still along columns, w along rows and columns
  Layout depth;
  Dim live_depth;     // if it varies
  ZeroRows zero_rows; // but for its axis
  int64_t columns;
  int64_t w_row_stride, w_column_stride;
  Buffer *scales;         // if w has them for each block of its rows: [block, column]
  const Balance *balance; // if terms are paired
  int winograd;           // if not 0, w is a 3x3 filter, read as transformed for tiles of this size
  bool is_packed;         // each matrix of w is one dense panel already
  bool spans_batch;       // a unit is a tile's rows in every matrix of the batch, not in one
} Factors;

void plan_dot(Planner *planner, const Group *group);
// Without a group, the sums are stored as they are.
void plan_contraction(Draft *draft, const Group *group, Access y, const Factors *factors);

// kernels/pairing.c
// Where Winograd's inner product pays, plans the balancing of x, and returns the factors after it.
Factors pair_terms(const Draft *contraction, const Factors *factors, Stretches live);

// kernels/balance.c
const Balance *balance_weights(Planner *planner,
                               const Factors *factors); // null if they do not suit

// kernels/tile.c
void choose_tiles(const Draft *draft, int batch_axes);
void choose_blocks(const Draft *draft, int batch_axes);
double contraction_cycles(const Cpu *cpu, Product product, int64_t rows, int64_t depth,
                          int64_t columns);

// kernels/pack.c
enum { SHARED_PANEL_WIDTH = 16 }; // when several plans read the same weights
// Whether packing `count` elements would write out a vast broadcast of a small constant. That is
// better done at run time, by a copy.
bool is_vast_broadcast(const Buffer *w, int64_t count);
void pack_weights(Draft *draft, const Factors *factors);
// A dense constant matrix as the plans that share weights pack it.
Buffer *pack_in_shared_panels(Planner *planner, const Buffer *constant, int64_t columns);
void pack_scales(Draft *draft);
// Seeds each column with minus what Product.x_offset adds to its sum. Comes before the packing.
void cancel_x_offset(Draft *draft, const Factors *factors);

// kernels/winograd.c
DType winograd_point_dtype(DType dtype); // of both factors, for tensors or sums of this type
double winograd_transform_cycles(const Cpu *cpu, int size, int64_t channels); // of one tile
void plan_winograd(Planner *planner, const Group *group, Access padded, const Shape *shape);

// kernels/winograd_filter.c
// The points of a [3, 3, count] filter of float32 or int8, as a blob of [size + 2, size + 2,
// count].
void *winograd_filter(Context *ctx, DType point_dtype, const void *filter, int size, int64_t count);
bool winograd_can_guard(Context *ctx, const Node *filter);
Access winograd_discounts(Planner *planner, const Node *filter);
double winograd_filter_cycles(const Cpu *cpu, int size, int64_t channels, int64_t outputs);
// Transforms a plain filter at run time. The layout is that of [panel, point].
Access plan_winograd_filter(Planner *planner, const Node *filter, Buffer *plain, int size,
                            int64_t width);

// kernels/slide.c, reduce.c, plain.c, attend.c, suppress.c and call.c
void plan_sliding(Planner *planner, const Group *group, Access x, const Shape *shape,
                  Window window);
// A contraction with one column, as a reduction whose lanes lie along the terms.
void plan_inner_products(Draft *contraction, const Group *group, Access y, const Factors *factors);
void plan_reduce(Planner *planner, const Group *group);
void plan_plain(Planner *planner, const Node *node);
void plan_attend(Planner *planner, const Node *node);
void plan_suppress(Planner *planner, const Node *node);
void plan_call(Planner *planner, const Node *node);

#endif
