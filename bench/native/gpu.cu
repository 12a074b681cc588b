// Times a model that Ingot compiled for CUDA, and the same layers through cuDNN and cuBLAS, as
// bench/gpu_layers.py lists them. Prints JSON.
//
// Each convolution takes the fastest of cuDNN's algorithms, fused with its bias and ReLU or not.
// What those libraries have no single call for, a layer norm and a dense layer's ending, is a kernel
// here.
#include <cublas_v2.h>
#include <cudnn.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <functional>
#include <map>
#include <sstream>
#include <vector>

#include "model.h"

#define MUST(call)                                                                                 \
  if (const int status = (call))                                                                   \
  fprintf(stderr, "%s: error %d\n", #call, status), exit(1)

using Work = std::function<int()>; // returns a status
static const float ZERO = 0, ONE = 1;
static const size_t WORKSPACE_BYTES = 256 << 20;
static float *floats;
static void *workspace;
static cudaStream_t stream;
static cudnnHandle_t cudnn;
static cublasHandle_t cublas;

struct Layer {
  std::string kind;
  float *y;
  std::map<std::string, double> numbers;

  int operator[](const char *name) const { return (int)numbers.at(name); }
  float *at(const char *name) const { return (*this)[name] < 0 ? nullptr : floats + (*this)[name]; }
};

static double milliseconds(const Work &work) {
  const auto start = std::chrono::steady_clock::now();
  MUST(work());
  MUST(cudaStreamSynchronize(stream));
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

static double median(std::vector<double> times) {
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

static Work captured(const std::vector<Work> &calls) {
  cudaGraph_t graph;
  cudaGraphExec_t instance;
  MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
  for (const Work &call : calls)
    MUST(call());
  MUST(cudaStreamEndCapture(stream, &graph));
  MUST(cudaGraphInstantiateWithFlags(&instance, graph, 0));
  return [=] { return cudaGraphLaunch(instance, stream); };
}

static Work fastest(const std::vector<Work> &candidates) {
  Work best = candidates[0];
  double least = INFINITY;
  for (const Work &candidate : candidates) {
    if (candidate() != 0)
      continue;
    const Work repeated = captured(std::vector<Work>(20, candidate));
    const double time = std::min(milliseconds(repeated), milliseconds(repeated));
    if (time < least)
      least = time, best = candidate;
  }
  return best;
}

// One image, with channels last, in rows of `wide` pixels.
static cudnnTensorDescriptor_t image(int h, int w, int c, int wide = 0) {
  cudnnTensorDescriptor_t tensor;
  const int row = (wide ? wide : w) * c;
  MUST(cudnnCreateTensorDescriptor(&tensor));
  MUST(cudnnSetTensor4dDescriptorEx(tensor, CUDNN_DATA_FLOAT, 1, c, h, w, h * row, 1, row, c));
  return tensor;
}

static cudnnTensorDescriptor_t after_window(const Layer &l, int channels) {
  return image((l["h"] + 2 * l["top"] - l["kh"]) / l["stride"] + 1,
               (l["w"] + 2 * l["left"] - l["kw"]) / l["stride"] + 1, channels);
}

static Work conv(const Layer &l) {
  const auto x = image(l["h"], l["w"], l["c"]), y = after_window(l, l["outputs"]),
             bias = image(1, 1, l["outputs"]);
  const double limit = l.numbers.at("limit"); // of its ReLU; 0 without one
  const float *residual = l.at("residual");
  cudnnFilterDescriptor_t filter;
  cudnnConvolutionDescriptor_t window;
  cudnnActivationDescriptor_t fused, clipped;
  MUST(cudnnCreateFilterDescriptor(&filter));
  MUST(cudnnSetFilter4dDescriptor(filter, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NHWC, l["outputs"],
                                  l["c"] / l["groups"], l["kh"], l["kw"]));
  MUST(cudnnCreateConvolutionDescriptor(&window));
  MUST(cudnnSetConvolution2dDescriptor(window, l["top"], l["left"], l["stride"], l["stride"], 1, 1,
                                       CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
  MUST(cudnnSetConvolutionGroupCount(window, l["groups"]));
  MUST(cudnnSetConvolutionMathType(window, CUDNN_FMA_MATH));
  MUST(cudnnCreateActivationDescriptor(&fused));
  MUST(cudnnSetActivationDescriptor(fused, limit ? CUDNN_ACTIVATION_RELU : CUDNN_ACTIVATION_IDENTITY,
                                    CUDNN_NOT_PROPAGATE_NAN, 0));
  MUST(cudnnCreateActivationDescriptor(&clipped));
  MUST(cudnnSetActivationDescriptor(clipped, CUDNN_ACTIVATION_CLIPPED_RELU, CUDNN_NOT_PROPAGATE_NAN,
                                    std::min(limit, 1e30)));
  const Work clip = [=] { return cudnnActivationForward(cudnn, clipped, &ONE, y, l.y, &ZERO, y, l.y); };

  std::vector<Work> candidates;
  for (int i = 0; i < CUDNN_CONVOLUTION_FWD_ALGO_COUNT; i++) {
    const auto algorithm = (cudnnConvolutionFwdAlgo_t)i;
    candidates.push_back([=] {
      return cudnnConvolutionForward(cudnn, &ONE, x, l.at("x"), filter, l.at("filter"), window, algorithm,
                                     workspace, WORKSPACE_BYTES, &ZERO, y, l.y) ||
             cudnnAddTensor(cudnn, &ONE, bias, l.at("bias"), &ONE, y, l.y) ||
             (residual && cudnnAddTensor(cudnn, &ONE, y, residual, &ONE, y, l.y)) || (limit && clip());
    });
    // Without a ReLU, cuDNN fuses only this algorithm.
    if (limit || algorithm == CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM)
      candidates.push_back([=] {
        return cudnnConvolutionBiasActivationForward(
                   cudnn, &ONE, x, l.at("x"), filter, l.at("filter"), window, algorithm, workspace,
                   WORKSPACE_BYTES, residual ? &ONE : &ZERO, y, residual ? residual : l.y, bias,
                   l.at("bias"), fused, y, l.y) ||
               (limit && std::isfinite(limit) && clip());
      });
  }
  return fastest(candidates);
}

static Work pad(const Layer &l) {
  const auto x = image(l["h"], l["w"], l["c"]), y = image(l["h"], l["w"], l["c"], l["wide"]);
  return [=] { return cudnnTransformTensor(cudnn, &ONE, x, l.at("x"), &ZERO, y, l.y + l["start"]); };
}

static Work pool(const Layer &l) {
  const auto x = image(l["h"], l["w"], l["c"]), y = after_window(l, l["c"]);
  cudnnPoolingDescriptor_t window;
  MUST(cudnnCreatePoolingDescriptor(&window));
  MUST(cudnnSetPooling2dDescriptor(
      window, l["mean"] ? CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING : CUDNN_POOLING_MAX,
      CUDNN_NOT_PROPAGATE_NAN, l["kh"], l["kw"], l["top"], l["left"], l["stride"], l["stride"]));
  return [=] { return cudnnPoolingForward(cudnn, window, &ONE, x, l.at("x"), &ZERO, y, l.y); };
}

__global__ void end_dense(float *y, const float *bias, const float *residual, int n, int count, bool gelu) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count)
    return;
  const float sum = y[i] + bias[i % n] + (residual ? residual[i] : 0);
  y[i] = gelu ? 0.5f * sum * (1 + erff(sum * 0.70710678f)) : sum;
}

// cuBLAS has columns first, so it is given the transposed product.
static Work dense(const Layer &l) {
  const int m = l["m"], n = l["n"], k = l["k"];
  return [=] {
    const int status = cublasSgemm(cublas, CUBLAS_OP_N, CUBLAS_OP_N, n, m, k, &ONE, l.at("w"), n, l.at("x"),
                                   k, &ZERO, l.y, n);
    if (l.at("bias"))
      end_dense<<<(m * n + 255) / 256, 256, 0, stream>>>(l.y, l.at("bias"), l.at("residual"), n, m * n, l["gelu"]);
    return status;
  };
}

// x is [token, query or key or value, head, feature].
static Work attention(const Layer &l) {
  const int t = l["tokens"], heads = l["heads"], d = l["depth"], width = heads * d;
  const float scale = 1 / sqrtf((float)d), *q = l.at("x"), *k = q + width, *v = k + width;
  float *scores = l.at("scores");
  cudnnTensorDescriptor_t rows;
  MUST(cudnnCreateTensorDescriptor(&rows));
  MUST(cudnnSetTensor4dDescriptor(rows, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, heads * t, t, 1, 1));
  return [=] {
    return cublasSgemmStridedBatched(cublas, CUBLAS_OP_T, CUBLAS_OP_N, t, t, d, &scale, k, 3 * width, d, q,
                                     3 * width, d, &ZERO, scores, t, t * t, heads) ||
           cudnnSoftmaxForward(cudnn, CUDNN_SOFTMAX_ACCURATE, CUDNN_SOFTMAX_MODE_INSTANCE, &ONE, rows, scores,
                               &ZERO, rows, scores) ||
           cublasSgemmStridedBatched(cublas, CUBLAS_OP_N, CUBLAS_OP_N, d, t, t, &ONE, v, 3 * width, d, scores,
                                     t, t * t, &ZERO, l.y, width, d, heads);
  };
}

__device__ float across_warp(float sum) {
  for (int reach = 16; reach; reach /= 2)
    sum += __shfl_xor_sync(~0u, sum, reach);
  return sum;
}

// A warp to a row.
__global__ void normalize(float *y, const float *x, const float *gamma, const float *beta, int width,
                          float epsilon) {
  x += blockIdx.x * width, y += blockIdx.x * width;
  float sum = 0, squares = 0;
  for (int i = threadIdx.x; i < width; i += 32)
    sum += x[i];
  const float mean = across_warp(sum) / width;
  for (int i = threadIdx.x; i < width; i += 32)
    squares += (x[i] - mean) * (x[i] - mean);
  const float scale = rsqrtf(across_warp(squares) / width + epsilon);
  for (int i = threadIdx.x; i < width; i += 32)
    y[i] = (x[i] - mean) * scale * gamma[i] + beta[i];
}

static Work layer_norm(const Layer &l) {
  return [=] {
    normalize<<<l["rows"], 32, 0, stream>>>(l.y, l.at("x"), l.at("gamma"), l.at("beta"), l["width"],
                                            (float)l.numbers.at("epsilon"));
    return 0;
  };
}

static std::vector<Layer> read_layers() {
  std::ifstream file("floats.bin", std::ios::binary), text("layers.txt");
  const std::vector<char> bytes(std::istreambuf_iterator<char>(file), {});
  MUST(cudaMalloc(&floats, bytes.size()));
  MUST(cudaMemcpy(floats, bytes.data(), bytes.size(), cudaMemcpyHostToDevice));
  MUST(cudaDeviceSynchronize());
  std::vector<Layer> layers;
  for (std::string line, name, value; getline(text, line);) {
    std::istringstream words(line);
    words >> name >> value;
    layers.push_back({name, floats + stol(value), {}});
    while (words >> name >> value)
      layers.back().numbers[name] = stod(value);
  }
  return layers;
}

// As a share of the largest expected value.
static double error_of(const Work &work, const Layer &check) {
  std::vector<float> found(check["count"]), expected(found.size());
  const size_t bytes = found.size() * sizeof(float);
  MUST(cudaMemsetAsync(check.y, 0, bytes, stream));
  milliseconds(work);
  MUST(cudaMemcpy(found.data(), check.y, bytes, cudaMemcpyDeviceToHost));
  MUST(cudaMemcpy(expected.data(), check.at("expected"), bytes, cudaMemcpyDeviceToHost));
  float largest = 0, error = 0;
  for (size_t i = 0; i < found.size(); i++) {
    largest = fmaxf(largest, fabsf(expected[i]));
    error = std::isfinite(found[i]) ? fmaxf(error, fabsf(found[i] - expected[i])) : 1e30f;
  }
  return error / largest;
}

int main() {
  static model_device device;
  alignas(MODEL_ARENA_ALIGN) static char arena[MODEL_ARENA_BYTES + 1];
  MUST(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  MUST(cudaMalloc(&workspace, WORKSPACE_BYTES));
  MUST(cudnnCreate(&cudnn));
  MUST(cudnnSetStream(cudnn, stream));
  MUST(cublasCreate(&cublas));
  MUST(cublasSetStream(cublas, stream));
  MUST(cublasSetWorkspace(cublas, workspace, WORKSPACE_BYTES));
  const model_options options = {stream};
  MUST(model_open(&device, &options));

  const std::map<std::string, Work (*)(const Layer &)> kinds = {
      {"conv", conv},   {"pad", pad},         {"pool", pool},
      {"dense", dense}, {"norm", layer_norm}, {"attention", attention}};
  std::vector<Layer> layers = read_layers();
  const Layer check = layers.back();
  layers.pop_back();
  std::vector<Work> calls;
  for (const Layer &layer : layers) {
    calls.push_back(kinds.at(layer.kind)(layer));
    milliseconds(calls.back());
  }
  const Work libraries = captured(calls);
#if INPUTS == 2
  const Work ingot = [&] { return model_run_on_gpu(&device, arena, floats, check.at("second"), check.y); };
#else
  const Work ingot = [&] { return model_run_on_gpu(&device, arena, floats, check.y); };
#endif

  std::vector<double> ours, theirs;
  for (int round = 0; round < 200; round++) {
    ours.push_back(milliseconds(ingot));
    theirs.push_back(milliseconds(libraries));
  }
  printf("{\"gpu\": \"%s\", \"ingot_ms\": %g, \"libraries_ms\": %g, \"ingot_error\": %g, \"libraries_error\": %g}\n",
         device.name, median(ours), median(theirs), error_of(ingot, check), error_of(libraries, check));
  model_close(&device);
}
