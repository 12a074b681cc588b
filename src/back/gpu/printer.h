// What the printers of a GPU's kernels share. They print one work-item's code, in the C that OpenCL
// and CUDA have in common; runtime/opencl.h and runtime/cuda.h define the rest.
#ifndef INGOT_GPU_PRINTER_H
#define INGOT_GPU_PRINTER_H

#include "emit/printer.h"
#include "gpu/launch.h"

// The distinct kernels of a program.
typedef struct {
  Code code;
  Strings names;
  Map by_text;
} GpuKernels;

// Prints it unless an equal one has been. Returns its index among the names.
int gpu_kernel(GpuKernels *kernels, const Kernel *kernel, const Launch *launch);

Index define_group(Printer *p, const Launch *launch);
Index define_item(Printer *p, const Launch *launch); // within its group
// Where items work alone: the point of this one, after those that have none have returned.
Index define_point(Printer *p, const Launch *launch);

// Moves a point by a row-major index over the axes [from, to).
const Cursor *point_at(Printer *p, const Cursor *point, Index index, int from, int to);
Index layout_at(Printer *p, const Layout *layout, Index index); // the offset of that element
Index open_unrolled_loop(Printer *p, const char *name, int64_t count);
Cursor define_local(Printer *p, DType dtype, const char *name, int64_t count);

// Conditions, of which those that an index's bounds decide are left out.
typedef Strings Guard;
void guard_within(Printer *p, Guard *guard, Index index, int64_t count); // 0 <= index < count
int open_guard(Printer *p, Guard guard);                                 // blocks opened
int open_if_within(Printer *p, Index index, int64_t count);
const char *guarded(Printer *p, Guard guard, const char *value, const char *otherwise);
const char *integer_literal(Printer *p, DType dtype, int64_t value);

// Each prints the body of one kind of kernel.
void print_gpu_map(Printer *p, const Launch *launch);
void print_gpu_border(Printer *p, const Launch *launch);
void print_gpu_sliding(Printer *p, const Launch *launch);
void print_gpu_plain(Printer *p, const Launch *launch);
void print_gpu_reduce(Printer *p, const Launch *launch);
void print_gpu_tiles(Printer *p, const Launch *launch);
void print_gpu_attend(Printer *p, const Launch *launch);

#endif
