/* Runs the kernels through OpenCL 1.2. Each launch has a kernel object of its own, so that a run
 * sets no argument. */
#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#ifdef __APPLE__
#define CL_SILENCE_DEPRECATION
#include <OpenCL/opencl.h>
#else
#include <CL/cl.h>
#endif
#include <stdio.h>
#include <stdlib.h>

/* Places in device->held. */
enum { HELD_CONTEXT, HELD_QUEUE, HELD_PROGRAM, HELD_ARENA, HELD_CONSTANTS, HELD_KERNELS };

static int device_fault(device_handle *device, int code, const char *text) {
  snprintf(device->message, sizeof device->message, "%s", text);
  return code;
}

static int opencl_fault(device_handle *device, const char *step, cl_int status) {
  snprintf(device->message, sizeof device->message, "%s: OpenCL error %d", step, (int)status);
  return status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_INVALID_BUFFER_SIZE ||
                 status == CL_OUT_OF_HOST_MEMORY
             ? NO_ROOM
             : DEVICE_FAULT;
}

#define TRY(step, call)                                                                            \
  do {                                                                                             \
    const cl_int tried = (call);                                                                   \
    if (tried != CL_SUCCESS)                                                                       \
      return opencl_fault(device, step, tried);                                                    \
  } while (0)

static cl_device_id first_of_type(cl_device_type type) {
  cl_platform_id platforms[16];
  cl_uint count = 0;
  cl_device_id id;
  if (clGetPlatformIDs(16, platforms, &count) != CL_SUCCESS)
    return NULL;
  for (cl_uint i = 0; i < count && i < 16; i++)
    if (clGetDeviceIDs(platforms[i], type, 1, &id, NULL) == CL_SUCCESS)
      return id;
  return NULL;
}

static int find_processor(device_handle *device, int takes_any, cl_device_id *id) {
  cl_command_queue queue = device->options.queue;
  cl_device_id ids[64];
  *id = device->options.device;
  if (queue) {
    TRY("the caller's queue", clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof *id, id, NULL));
  } else if (!*id && device->options.context) {
    TRY("the caller's context",
        clGetContextInfo(device->options.context, CL_CONTEXT_DEVICES, sizeof ids, ids, NULL));
    *id = ids[0];
  }
  if (*id || (*id = first_of_type(CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_ACCELERATOR)) != NULL)
    return 0;
  if ((*id = first_of_type(CL_DEVICE_TYPE_ALL)) == NULL)
    return device_fault(device, NO_DEVICE, "OpenCL lists no device: is its driver installed?");
  return takes_any ? 0 : device_fault(device, NO_DEVICE, "none of OpenCL's devices is a GPU");
}

static int describe_processor(device_handle *device, cl_device_id id) {
  char name[1024];
  cl_device_type type;
  TRY("the device", clGetDeviceInfo(id, CL_DEVICE_NAME, sizeof name, name, NULL));
  TRY("the device", clGetDeviceInfo(id, CL_DEVICE_TYPE, sizeof type, &type, NULL));
  snprintf(device->name, sizeof device->name, "%.*s", (int)sizeof device->name - 1, name);
  device->is_a_cpu = (type & CL_DEVICE_TYPE_CPU) != 0;
  return 0;
}

/* What is the caller's is retained, so that all is released alike. */
static int hold_queue(device_handle *device, cl_device_id id) {
  cl_context context = device->options.context;
  cl_command_queue queue = device->options.queue;
  cl_command_queue_properties properties = TIMES_KERNELS ? CL_QUEUE_PROFILING_ENABLE : 0;
  cl_int status;
  if (queue) {
    TRY("the caller's queue",
        clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof context, &context, NULL));
    TRY("the caller's queue",
        clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL));
    if (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
      return device_fault(device, DEVICE_FAULT, "the caller's queue must run in order");
  }
  if (context)
    status = clRetainContext(context);
  else
    context = clCreateContext(NULL, 1, &id, NULL, NULL, &status);
  TRY("taking a context", status);
  device->held[HELD_CONTEXT] = context;
  if (queue)
    status = clRetainCommandQueue(queue);
  else
    queue = clCreateCommandQueue(context, id, properties, &status);
  TRY("taking a queue", status);
  device->held[HELD_QUEUE] = queue;
  return 0;
}

/* Drivers put off allocating until a buffer is first used, so each is used here. */
static int hold_memory(device_handle *device, const unsigned char *weights) {
  cl_context context = device->held[HELD_CONTEXT];
  cl_command_queue queue = device->held[HELD_QUEUE];
  const cl_uint zero = 0;
  cl_int status;
  device->held[HELD_ARENA] = clCreateBuffer(context, CL_MEM_READ_WRITE, ARENA_SIZE, NULL, &status);
  TRY("allocating the arena", status);
  TRY("allocating the arena", clEnqueueFillBuffer(queue, device->held[HELD_ARENA], &zero,
                                                  sizeof zero, 0, ARENA_SIZE, 0, NULL, NULL));
  device->held[HELD_CONSTANTS] =
      clCreateBuffer(context, CL_MEM_READ_ONLY, CONSTANTS_SIZE, NULL, &status);
  TRY("allocating the weights", status);
  for (const struct upload *u = gpu_uploads; u->bytes; u++)
    TRY("uploading the weights",
        clEnqueueWriteBuffer(queue, device->held[HELD_CONSTANTS], CL_TRUE, u->to, u->bytes,
                             weights + u->from, 0, NULL, NULL));
  TRY("allocating the arena", clFinish(queue));
  return 0;
}

static int build_fault(device_handle *device, cl_device_id id, cl_int status) {
  const int code = opencl_fault(device, "building the kernels", status);
  size_t size = 0;
  clGetProgramBuildInfo(device->held[HELD_PROGRAM], id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
  char *text = size > 1 ? calloc(size, 1) : NULL;
  if (text && !clGetProgramBuildInfo(device->held[HELD_PROGRAM], id, CL_PROGRAM_BUILD_LOG, size,
                                     text, NULL))
    snprintf(device->message, sizeof device->message, "building the kernels: %.*s",
             (int)sizeof device->message - 32, text);
  free(text);
  return code;
}

static int hold_kernels(device_handle *device, cl_device_id id) {
  cl_device_fp_config floats;
  cl_int status;
  TRY("the device", clGetDeviceInfo(id, CL_DEVICE_SINGLE_FP_CONFIG, sizeof floats, &floats, NULL));
  cl_program program = device->held[HELD_PROGRAM] =
      clCreateProgramWithSource(device->held[HELD_CONTEXT], sizeof gpu_source / sizeof *gpu_source,
                                (const char **)(uintptr_t)gpu_source, NULL, &status);
  TRY("loading the kernels", status);
  status = clBuildProgram(program, 1, &id,
                          floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT
                              ? "-w -cl-fp32-correctly-rounded-divide-sqrt"
                              : "-w",
                          NULL, NULL);
  if (status != CL_SUCCESS)
    return build_fault(device, id, status);
  for (int i = 0; i < LAUNCHES; i++) {
    const struct launch *launch = &gpu_launches[i];
    cl_kernel kernel = device->held[HELD_KERNELS + i] =
        clCreateKernel(program, launch->kernel, &status);
    TRY(launch->kernel, status);
    TRY(launch->kernel, clSetKernelArg(kernel, 0, sizeof(cl_mem), &device->held[HELD_ARENA]));
    TRY(launch->kernel, clSetKernelArg(kernel, 1, sizeof(cl_mem), &device->held[HELD_CONSTANTS]));
    TRY(launch->kernel, clSetKernelArg(kernel, 2, sizeof launch->at, &launch->at));
  }
  return 0;
}

DEVICE_FUNCTION int start_gpu(device_handle *device, const unsigned char *weights, int takes_any) {
  cl_device_id id;
  int error = find_processor(device, takes_any, &id);
  error = error ? error : describe_processor(device, id);
  error = error ? error : hold_queue(device, id);
  error = error ? error : hold_memory(device, weights);
  return error ? error : hold_kernels(device, id);
}

DEVICE_FUNCTION void stop_gpu(device_handle *device) {
  void **held = device->held;
  if (held[HELD_QUEUE])
    clFinish(held[HELD_QUEUE]);
  for (int i = 0; i < LAUNCHES && held[HELD_KERNELS + i]; i++)
    clReleaseKernel(held[HELD_KERNELS + i]);
  if (held[HELD_PROGRAM])
    clReleaseProgram(held[HELD_PROGRAM]);
  for (int i = HELD_ARENA; i <= HELD_CONSTANTS && held[i]; i++)
    clReleaseMemObject(held[i]);
  if (held[HELD_QUEUE])
    clReleaseCommandQueue(held[HELD_QUEUE]);
  if (held[HELD_CONTEXT])
    clReleaseContext(held[HELD_CONTEXT]);
}

static cl_int time_launch(device_handle *device, cl_event event) {
  cl_ulong start = 0, end = 0;
  cl_int status = clWaitForEvents(1, &event);
  if (!status)
    status = clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL);
  if (!status)
    status = clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
  clReleaseEvent(event);
  device->nanoseconds = (int64_t)(end - start);
  return status;
}

DEVICE_FUNCTION int launch_batch(device_handle *device, int batch) {
  for (int i = gpu_batches[batch]; i < gpu_batches[batch + 1]; i++) {
    const struct launch *launch = &gpu_launches[i];
    const size_t items = launch->items, all = launch->groups * items;
    cl_event event = NULL;
    TRY(launch->kernel,
        clEnqueueNDRangeKernel(device->held[HELD_QUEUE], device->held[HELD_KERNELS + i], 1, NULL,
                               &all, &items, 0, NULL, TIMES_KERNELS ? &event : NULL));
    if (TIMES_KERNELS)
      TRY(launch->kernel, time_launch(device, event));
  }
  TRY("launching", clFlush(device->held[HELD_QUEUE]));
  return 0;
}

/* A port is a buffer of the caller's that only the GPU uses. It outlasts the run, and may be a
 * cl_mem. */
DEVICE_FUNCTION int upload_tensor(device_handle *device, size_t to, const void *from, size_t bytes,
                                  int is_port) {
  cl_command_queue queue = device->held[HELD_QUEUE];
  cl_mem arena = device->held[HELD_ARENA];
  TRY("copying to the GPU",
      is_port && device->has_gpu_ports
          ? clEnqueueCopyBuffer(queue, (cl_mem)(uintptr_t)from, arena, 0, to, bytes, 0, NULL, NULL)
          : clEnqueueWriteBuffer(queue, arena, !is_port || TIMES_KERNELS, to, bytes, from, 0, NULL,
                                 NULL));
  return 0;
}

DEVICE_FUNCTION int download_tensor(device_handle *device, void *to, size_t from, size_t bytes,
                                    int is_port) {
  cl_command_queue queue = device->held[HELD_QUEUE];
  cl_mem arena = device->held[HELD_ARENA];
  TRY("copying from the GPU",
      is_port && device->has_gpu_ports
          ? clEnqueueCopyBuffer(queue, arena, (cl_mem)to, from, 0, bytes, 0, NULL, NULL)
          : clEnqueueReadBuffer(queue, arena, !is_port || TIMES_KERNELS, from, bytes, to, 0, NULL,
                                NULL));
  return 0;
}

/* Even a run that has failed must be done with the caller's memory. */
DEVICE_FUNCTION int await_gpu(device_handle *device, int error) {
  cl_command_queue queue = device->held[HELD_QUEUE];
  const cl_int status =
      device->has_gpu_ports && device->options.queue ? clFlush(queue) : clFinish(queue);
  return error || status == CL_SUCCESS ? error : opencl_fault(device, "running", status);
}
