/* Runs the kernels through CUDA's runtime. Each batch of launches is captured once, as a graph. */
#include <stdio.h>

/* Places in device->held. */
enum { HELD_STREAM, HELD_ARENA, HELD_CONSTANTS, HELD_START, HELD_END, HELD_GRAPHS };

static int cuda_fault(device_handle *device, const char *step, cudaError_t status) {
  snprintf(device->message, sizeof device->message, "%s: %s", step, cudaGetErrorString(status));
  cudaGetLastError(); /* so that the caller's next check does not find it */
  return status == cudaErrorMemoryAllocation ? NO_ROOM : DEVICE_FAULT;
}

#define TRY(step, call)                                                                            \
  do {                                                                                             \
    const cudaError_t tried = (call);                                                              \
    if (tried != cudaSuccess)                                                                      \
      return cuda_fault(device, step, tried);                                                      \
  } while (0)

static cudaStream_t stream_of(const device_handle *device) {
  return device->options.stream ? device->options.stream : (cudaStream_t)device->held[HELD_STREAM];
}

static int find_processor(device_handle *device) {
  int ordinal = 0;
  cudaDeviceProp properties;
  cudaError_t status = cudaGetDevice(&ordinal);
  if (status == cudaSuccess)
    status = cudaGetDeviceProperties(&properties, ordinal);
  if (status != cudaSuccess)
    return cuda_fault(device, "finding a GPU", status), NO_DEVICE;
  snprintf(device->name, sizeof device->name, "%.*s", (int)sizeof device->name - 1,
           properties.name);
  return 0;
}

static int hold_memory(device_handle *device, const unsigned char *weights) {
  cudaStream_t stream;
  void *memory;
  TRY("making a stream", cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  device->held[HELD_STREAM] = stream;
  for (int i = HELD_START; TIMES_KERNELS && i <= HELD_END; i++) {
    cudaEvent_t event;
    TRY("making an event", cudaEventCreate(&event));
    device->held[i] = event;
  }
  TRY("allocating the arena", cudaMalloc(&memory, ARENA_SIZE));
  device->held[HELD_ARENA] = memory;
  TRY("allocating the weights", cudaMalloc(&memory, CONSTANTS_SIZE));
  device->held[HELD_CONSTANTS] = memory;
  for (const struct upload *u = gpu_uploads; u->bytes; u++)
    TRY("uploading the weights", cudaMemcpyAsync((char *)memory + u->to, weights + u->from,
                                                 u->bytes, cudaMemcpyHostToDevice, stream));
  return 0;
}

static cudaError_t capture_batch(device_handle *device, int batch, cudaGraph_t *graph) {
  cudaStream_t stream = (cudaStream_t)device->held[HELD_STREAM];
  cudaError_t status = cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal);
  if (status != cudaSuccess)
    return status;
  for (int i = gpu_batches[batch]; status == cudaSuccess && i < gpu_batches[batch + 1]; i++) {
    struct launch launch = gpu_launches[i];
    void *arguments[] = {&device->held[HELD_ARENA], &device->held[HELD_CONSTANTS], &launch.at};
    status = cudaLaunchKernel((const void *)launch.kernel, dim3(launch.groups), dim3(launch.items),
                              arguments, 0, stream);
  }
  const cudaError_t ending = cudaStreamEndCapture(stream, graph);
  return status != cudaSuccess ? status : ending;
}

/* The capture is on a stream of our own, since the caller's may be busy or not allow it. */
static int hold_graphs(device_handle *device) {
  cudaStream_t stream = (cudaStream_t)device->held[HELD_STREAM];
  for (int batch = 0; batch < BATCHES; batch++) {
    cudaGraph_t graph = NULL;
    cudaGraphExec_t instance = NULL;
    cudaError_t status = capture_batch(device, batch, &graph);
    if (status == cudaSuccess)
      status = cudaGraphInstantiateWithFlags(&instance, graph, 0);
    if (graph)
      cudaGraphDestroy(graph);
    TRY("capturing the kernels", status);
    device->held[HELD_GRAPHS + batch] = instance;
    TRY("uploading the kernels", cudaGraphUpload(instance, stream));
  }
  TRY("uploading", cudaStreamSynchronize(stream));
  return 0;
}

DEVICE_FUNCTION int start_gpu(device_handle *device, const unsigned char *weights, int takes_any) {
  (void)takes_any;
  int error = find_processor(device);
  error = error ? error : hold_memory(device, weights);
  return error ? error : hold_graphs(device);
}

DEVICE_FUNCTION void stop_gpu(device_handle *device) {
  void **held = device->held;
  if (!held[HELD_STREAM])
    return;
  cudaStreamSynchronize(stream_of(device));
  for (int i = 0; i < BATCHES && held[HELD_GRAPHS + i]; i++)
    cudaGraphExecDestroy((cudaGraphExec_t)held[HELD_GRAPHS + i]);
  for (int i = HELD_START; i <= HELD_END && held[i]; i++)
    cudaEventDestroy((cudaEvent_t)held[i]);
  for (int i = HELD_ARENA; i <= HELD_CONSTANTS && held[i]; i++)
    cudaFree(held[i]);
  cudaStreamDestroy((cudaStream_t)held[HELD_STREAM]);
}

static int time_batch(device_handle *device, cudaGraphExec_t graph) {
  cudaEvent_t start = (cudaEvent_t)device->held[HELD_START],
              end = (cudaEvent_t)device->held[HELD_END];
  float milliseconds;
  TRY("timing", cudaEventRecord(start, stream_of(device)));
  TRY("launching", cudaGraphLaunch(graph, stream_of(device)));
  TRY("timing", cudaEventRecord(end, stream_of(device)));
  TRY("running", cudaEventSynchronize(end));
  TRY("timing", cudaEventElapsedTime(&milliseconds, start, end));
  device->nanoseconds = (int64_t)(milliseconds * 1e6f);
  return 0;
}

DEVICE_FUNCTION int launch_batch(device_handle *device, int batch) {
  cudaGraphExec_t graph = (cudaGraphExec_t)device->held[HELD_GRAPHS + batch];
  if (TIMES_KERNELS)
    return time_batch(device, graph);
  TRY("launching", cudaGraphLaunch(graph, stream_of(device)));
  return 0;
}

/* A port is a buffer of the caller's that only the GPU uses. It outlasts the run, and may be on the
 * GPU. Any other memory is the CPU's to use as soon as this returns. */
static int copy_tensor(device_handle *device, void *to, const void *from, size_t bytes,
                       int is_port) {
  TRY("copying", cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_of(device)));
  if (!is_port || TIMES_KERNELS)
    TRY("running", cudaStreamSynchronize(stream_of(device)));
  return 0;
}

DEVICE_FUNCTION int upload_tensor(device_handle *device, size_t to, const void *from, size_t bytes,
                                  int is_port) {
  return copy_tensor(device, (char *)device->held[HELD_ARENA] + to, from, bytes, is_port);
}

DEVICE_FUNCTION int download_tensor(device_handle *device, void *to, size_t from, size_t bytes,
                                    int is_port) {
  return copy_tensor(device, to, (char *)device->held[HELD_ARENA] + from, bytes, is_port);
}

/* Even a run that has failed must be done with the caller's memory. */
DEVICE_FUNCTION int await_gpu(device_handle *device, int error) {
  if (device->has_gpu_ports && device->options.stream)
    return error;
  const cudaError_t status = cudaStreamSynchronize(stream_of(device));
  return error || status == cudaSuccess ? error : cuda_fault(device, "running", status);
}
