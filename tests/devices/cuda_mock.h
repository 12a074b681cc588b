// Enough of CUDA to run generated .cu files on the CPU; mock_nvcc builds them with this in front.
//
// A stream does nothing until it is waited for, and new memory is full of NaNs, so a missing wait
// or copy gives wrong results. A block's threads are coroutines that take turns between barriers.
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>

#include <functional>
#include <vector>

// For tests: the objects that are held, those ever made, and the calls before one that is to fail.
extern "C" {
int mock_held, mock_made, mock_calls_left = -1, mock_launches;
}

// Kernels

#define __device__
#define __global__
#define __forceinline__ inline
#define __shared__ static
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

struct dim3 {
  unsigned x;
  dim3(unsigned count = 1) : x(count) {}
};

static dim3 blockIdx, threadIdx;

template <class To, class From> static To same_bits(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

#define __uint_as_float same_bits<float, uint32_t>
#define __float_as_uint same_bits<uint32_t, float>
#define __ushort_as_half same_bits<_Float16, uint16_t>
#define __half_as_ushort same_bits<uint16_t, _Float16>
#define __half2float (float)
#define __float2half_rn (_Float16)
#define __fmul_rn(a, b) ((a) * (b))

enum { MOST_THREADS = 1024, STACK_BYTES = 1 << 15 };
static ucontext_t scheduler, threads[MOST_THREADS];
static const std::function<void()> *running;
static unsigned waiting;

static inline void __syncthreads() {
  waiting++;
  swapcontext(&threads[threadIdx.x], &scheduler);
}

static void start_thread(unsigned index) {
  static char stacks[MOST_THREADS][STACK_BYTES];
  getcontext(&threads[index]);
  threads[index].uc_stack = {stacks[index], 0, STACK_BYTES};
  threads[index].uc_link = &scheduler;
  makecontext(
      &threads[index], [] { (*running)(); }, 0);
}

// All of a block's threads must reach each barrier, or none. Odd blocks take them backwards.
static void run_block(const std::function<void()> &kernel, unsigned count) {
  running = &kernel;
  for (bool is_first = true; is_first || waiting; is_first = false) {
    waiting = 0;
    for (unsigned i = 0; i < count; i++) {
      threadIdx.x = blockIdx.x % 2 ? count - 1 - i : i;
      if (is_first && i > 0 && !waiting) {
        kernel();
        continue;
      }
      if (is_first)
        start_thread(threadIdx.x);
      swapcontext(&scheduler, &threads[threadIdx.x]);
    }
    if (waiting && waiting != count)
      abort();
  }
}

// The runtime

enum cudaError_t { cudaSuccess, cudaErrorMemoryAllocation, cudaErrorUnknown };
enum {
  cudaStreamNonBlocking,
  cudaStreamCaptureModeThreadLocal,
  cudaMemcpyHostToDevice,
  cudaMemcpyDefault
};

struct CUstream_st {
  std::vector<std::function<void()>> work;
  bool is_capturing;
};

typedef CUstream_st *cudaStream_t, *cudaGraph_t, *cudaGraphExec_t;
typedef struct Event {
  cudaStream_t stream;
  clock_t time;
} * cudaEvent_t;

struct cudaDeviceProp {
  char name[256];
};

#define MAY_FAIL(error)                                                                            \
  if (mock_calls_left >= 0 && mock_calls_left-- == 0)                                              \
  return error

template <class T> static cudaError_t make(T **object, T value = T()) {
  MAY_FAIL(cudaErrorUnknown);
  *object = new T(value);
  mock_held++, mock_made++;
  return cudaSuccess;
}

template <class T> static cudaError_t destroy(T *object) {
  delete object;
  mock_held--;
  return cudaSuccess;
}

static cudaError_t enqueue(cudaStream_t stream, std::function<void()> work) {
  MAY_FAIL(cudaErrorUnknown);
  stream->work.push_back(work);
  return cudaSuccess;
}

#define cudaStreamCreateWithFlags(stream, flags) make(stream)
#define cudaEventCreate make
#define cudaGraphInstantiateWithFlags(instance, graph, flags) make(instance, *graph)
#define cudaEventDestroy destroy
#define cudaGraphDestroy destroy
#define cudaGraphExecDestroy destroy
#define cudaGraphUpload(graph, stream) enqueue(stream, [] {})
#define cudaGetLastError() (void)0
#define cudaGetErrorString(status) "a mock's error"
#define cudaEventSynchronize(event) cudaStreamSynchronize(event->stream)

static cudaError_t cudaGetDevice(int *ordinal) {
  MAY_FAIL(cudaErrorUnknown);
  *ordinal = 0;
  return cudaSuccess;
}

static cudaError_t cudaGetDeviceProperties(cudaDeviceProp *properties, int) {
  strcpy(properties->name, "a mock of CUDA");
  return cudaSuccess;
}

extern "C" cudaError_t cudaMalloc(void **memory, size_t bytes) {
  MAY_FAIL(cudaErrorMemoryAllocation);
  *memory = memset(malloc(bytes), 0xff, bytes);
  mock_held++, mock_made++;
  return cudaSuccess;
}

extern "C" cudaError_t cudaFree(void *memory) {
  free(memory);
  mock_held--;
  return cudaSuccess;
}

extern "C" cudaError_t cudaStreamCreate(cudaStream_t *stream) { return make(stream); }
extern "C" cudaError_t cudaStreamDestroy(cudaStream_t stream) { return destroy(stream); }

extern "C" cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  if (stream->is_capturing)
    abort();
  for (const auto &work : stream->work)
    work();
  stream->work.clear();
  MAY_FAIL(cudaErrorUnknown);
  return cudaSuccess;
}

static cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, int,
                                   cudaStream_t stream) {
  return enqueue(stream, [=] { memcpy(to, from, bytes); });
}

static CUstream_st before_capture;

static cudaError_t cudaStreamBeginCapture(cudaStream_t stream, int) {
  MAY_FAIL(cudaErrorUnknown);
  before_capture = *stream;
  *stream = {{}, true};
  return cudaSuccess;
}

static cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
  const cudaError_t status = make(graph, *stream);
  *stream = before_capture;
  before_capture = {};
  return status;
}

static cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
  mock_launches++;
  return enqueue(stream, [=] {
    for (const auto &work : graph->work)
      work();
  });
}

static cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  event->stream = stream;
  return enqueue(stream, [=] { event->time = clock(); });
}

static cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
  *milliseconds = 1e3f * (float)(end->time - start->time) / CLOCKS_PER_SEC;
  return cudaSuccess;
}

struct places;

template <class Places = places>
static cudaError_t cudaLaunchKernel(const void *function, dim3 blocks, dim3 count, void **arguments,
                                    size_t, cudaStream_t stream) {
  if (count.x > MOST_THREADS || !blocks.x)
    return cudaErrorUnknown;
  const auto kernel =
      std::bind((void (*)(char *, const char *, Places))function, *(char **)arguments[0],
                *(char **)arguments[1], *(Places *)arguments[2]);
  return enqueue(stream, [=] {
    for (blockIdx.x = 0; blockIdx.x < blocks.x; blockIdx.x++)
      run_block(kernel, count.x);
  });
}
