// Uses a model, y = f(x), as a program would, and makes each call of the driver fail in turn.
// It is built with the model's source, for OpenCL or, with -DCUDA, for the mock of CUDA.
#include <assert.h>
#include <stdio.h>
#include <string.h>

#ifdef CUDA
extern int mock_held, mock_made, mock_calls_left, mock_launches;
struct CUstream_st;
int cudaMalloc(void **, size_t), cudaFree(void *), cudaStreamCreate(struct CUstream_st **),
    cudaStreamSynchronize(struct CUstream_st *), cudaStreamDestroy(struct CUstream_st *);
#define model_open_any model_open
#else
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

static int mock_held, mock_made, mock_calls_left = -1;

static int fails(void) { return mock_calls_left >= 0 && mock_calls_left-- == 0; }
static void held(void) { mock_held++, mock_made++; }

#define CALL(call) (fails() ? CL_OUT_OF_RESOURCES : call)
#define MAKE(error, call) (fails() ? (status = error, NULL) : (held(), call))
#define clCreateContext(...) MAKE(CL_OUT_OF_RESOURCES, clCreateContext(__VA_ARGS__))
#define clCreateCommandQueue(...) MAKE(CL_OUT_OF_RESOURCES, clCreateCommandQueue(__VA_ARGS__))
#define clCreateBuffer(...) MAKE(CL_MEM_OBJECT_ALLOCATION_FAILURE, clCreateBuffer(__VA_ARGS__))
#define clCreateProgramWithSource(...)                                                             \
  MAKE(CL_OUT_OF_RESOURCES, clCreateProgramWithSource(__VA_ARGS__))
#define clCreateKernel(...) MAKE(CL_OUT_OF_RESOURCES, clCreateKernel(__VA_ARGS__))
#define clRetainContext(object) (held(), clRetainContext(object))
#define clRetainCommandQueue(object) (held(), clRetainCommandQueue(object))
#define clReleaseContext(object) (mock_held--, clReleaseContext(object))
#define clReleaseCommandQueue(object) (mock_held--, clReleaseCommandQueue(object))
#define clReleaseMemObject(object) (mock_held--, clReleaseMemObject(object))
#define clReleaseProgram(object) (mock_held--, clReleaseProgram(object))
#define clReleaseKernel(object) (mock_held--, clReleaseKernel(object))
#define clGetPlatformIDs(...)                                                                      \
  (mock_calls_left == 0 ? CL_INVALID_VALUE : clGetPlatformIDs(__VA_ARGS__))
#define clBuildProgram(...) CALL(clBuildProgram(__VA_ARGS__))
#define clEnqueueFillBuffer(...) CALL(clEnqueueFillBuffer(__VA_ARGS__))
#define clEnqueueWriteBuffer(...) CALL(clEnqueueWriteBuffer(__VA_ARGS__))
#define clEnqueueReadBuffer(...) CALL(clEnqueueReadBuffer(__VA_ARGS__))
#define clEnqueueNDRangeKernel(...) CALL(clEnqueueNDRangeKernel(__VA_ARGS__))
#endif

#include "model.c"

static _Alignas(MODEL_ARENA_ALIGN) char scratch[MODEL_ARENA_BYTES + 1];
static float x[MODEL_X_COUNT], expected[MODEL_Y_COUNT], y[MODEL_Y_COUNT];

static void run_twice(void) {
  model_device device;
  assert(model_open_any(&device, NULL) == 0 && device.name[0]);
  const int made = mock_made;
  assert(model_run(&device, scratch, x, expected) == 0 && model_run(&device, scratch, x, y) == 0);
  assert(memcmp(y, expected, sizeof y) == 0 && mock_made == made);
#ifdef CUDA
  assert(mock_launches == 2);
#endif
  model_close(&device);
  model_close(&device);
  assert(mock_held == 0 && model_run(&device, scratch, x, y) == MODEL_ERROR_NO_DEVICE);
}

static void fail_each_call(void) {
  int seen[MODEL_ERROR_DEVICE_FAILED + 1] = {0};
  for (int calls = 0; !seen[0]; calls++) {
    model_device device;
    mock_calls_left = calls;
    int error = model_open_any(&device, NULL);
    assert(!error || mock_held == 0);
    error = error ? error : model_run(&device, scratch, x, y);
    assert(error ? device.message[0] != 0 : mock_calls_left >= 0);
    mock_calls_left = -1;
    model_close(&device);
    assert(mock_held == 0);
    seen[error]++;
  }
  assert(seen[MODEL_ERROR_NO_DEVICE] && seen[MODEL_ERROR_TOO_LITTLE_DEVICE_MEMORY] == 2 &&
         seen[MODEL_ERROR_DEVICE_FAILED]);
}

#ifdef CUDA
static void bring_own(void) {
  model_device device;
  model_options options = {0};
  void *input, *output;
  assert(!cudaStreamCreate(&options.stream) && !cudaMalloc(&input, sizeof x) &&
         !cudaMalloc(&output, sizeof y));
  memcpy(input, x, sizeof x);
  assert(model_open(&device, &options) == 0 &&
         model_run_on_gpu(&device, scratch, input, output) == 0);
  assert(memcmp(output, expected, sizeof y) != 0); // it is only queued
  cudaStreamSynchronize(options.stream);
  assert(memcmp(output, expected, sizeof y) == 0);
  model_close(&device);
  assert(!cudaFree(input) && !cudaFree(output) && !cudaStreamDestroy(options.stream) &&
         mock_held == 0);
}
#else
static void bring_own(void) {
  cl_int status;
  cl_device_id id = first_of_type(CL_DEVICE_TYPE_ALL);
  cl_context context = clCreateContext(NULL, 1, &id, NULL, NULL, &status);
  cl_command_queue queue = clCreateCommandQueue(context, id, 0, &status);
  cl_mem input = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof x, x, &status);
  cl_mem output = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof y, NULL, &status);
  const model_options choices[] = {{.queue = queue}, {.context = context}};
  model_device device;
  for (int i = 0; i < 2; i++) {
    const float zero = 0;
    assert(!clEnqueueFillBuffer(queue, output, &zero, sizeof zero, 0, sizeof y, 0, NULL, NULL) &&
           !clFinish(queue));
    assert(model_open(&device, &choices[i]) == 0 &&
           model_run_on_gpu(&device, scratch, input, output) == 0);
    assert(!clEnqueueReadBuffer(queue, output, CL_TRUE, 0, sizeof y, y, 0, NULL, NULL));
    assert(memcmp(y, expected, sizeof y) == 0);
    model_close(&device);
    assert(mock_held == 4);
  }
  // A CPU stands in for a GPU only when asked to.
  if (!first_of_type(CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_ACCELERATOR))
    assert(model_open(&device, NULL) == MODEL_ERROR_NO_DEVICE && strstr(device.message, "GPU"));
}
#endif

int main(void) {
  for (int i = 0; i < MODEL_X_COUNT; i++)
    x[i] = (float)(i % 7) - 2;
  run_twice();
  fail_each_call();
  bring_own();
  for (int i = 0; i < MODEL_Y_COUNT; i++)
    printf("%.9g\n", expected[i]);
  return 0;
}
