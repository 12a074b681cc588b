// One register tile of a contraction: contract.c finds it, and tile.c and its helpers print it.
#ifndef INGOT_EMIT_KERNELS_TILE_H
#define INGOT_EMIT_KERNELS_TILE_H

#include "emit/printer.h"

enum { CACHE_LINE = 64 };

typedef struct {
  const Contraction *plan;
  const Cursor *point; // at the tile's first column, and before its rows are counted
  Index row;           // the first, in the run
  int64_t rows, columns, vectors;
  Cursor w; // then the pointer that walks the panel
  int64_t w_row_stride;
  Interval depth_block;  // of the outermost mode, if that is cut into blocks or has rows to skip
  Index block_terms;     // of each such block
  Index place;           // among the tiles that share this panel
  Interval sharing_rows; // those tiles' rows, where their number varies; else empty
  Index pace;            // bytes to prefetch for each step
  int64_t most_pace;
  Cursor *x;          // for each row
  uint64_t idle_rows; // a bit for each whose terms in hand are zeros
  bool is_short;      // it is one of those that share the last rows
} Tile;

void print_tile(Printer *p, Tile tile, int64_t rows);
void print_short_tiles(Printer *p, Tile tile, Index count, int64_t most); // rows, from tile.row on

// tile.c
const char *sum_name(Printer *p, int64_t row, int64_t vector);
const char *way_name(Printer *p, const char *sum, int64_t way);
int64_t summed_rows(const Tile *tile);
int64_t lanes_in(const Printer *p, const Tile *tile, int64_t vector);
bool is_pointwise(const Printer *p, int operand); // only the ending reads or writes it
Cursor in_tile(Printer *p, const Tile *tile, int operand, Index row);
Cursor row_cursor(Printer *p, const Tile *tile, int operand, Index row);
Site site_of(Printer *p, const Tile *tile, const Cursor *row, int64_t vector, const char *folded);

// tile_terms.c
Cursor w_cursor(const Printer *p, const Tile *tile, int64_t step, int64_t vector);
Cursor *find_x_rows(Printer *p, const Tile *tile);
void print_terms(Printer *p, const Tile *tile);
void open_if_last_block(Printer *p, const Tile *tile);

// tile_ending.c
void print_ending(Printer *p, const Tile *tile);

// pairing.c
void open_if_pairs(Printer *p, const Tile *tile);
const char *paired_seed(Printer *p, const Tile *tile, int64_t vector);
void restore_paired_row(Printer *p, const Tile *tile);           // of a tile of one row
void sum_refused_rows(Printer *p, const Tile *tile, Index rows); // of those that wait

// assembly.c: the tiles of Cortex-M.
int64_t assembly_terms(const Tile *tile); // that it takes of each run; 0 for most tiles
void enter_assembly(Printer *p, const Tile *tile);
int64_t print_assembly_run(Printer *p, const Tile *tile, Index offset); // returns those terms
void leave_assembly(Printer *p, const Tile *tile);

// Of the innermost mode, in one turn of its loop.
static inline int64_t turn_terms(const Contraction *plan) {
  return (int64_t)plan->unroll * plan->product.depth;
}

// The terms of so many that whole turns cover.
static inline Index whole_turns(Printer *p, Index terms) {
  const int64_t turn = turn_terms(&p->kernel->as.contraction);
  return index_times(p->ctx, index_quotient(p->ctx, terms, turn), turn);
}

// tile_prefetch.c
static inline bool prefetches_by_rows(const Tile *tile) {
  return !index_is(tile->sharing_rows.end, 0);
}
void start_prefetch(Printer *p, Tile *tile);
void print_prefetches(Printer *p, const Tile *tile, int64_t steps);

#endif
