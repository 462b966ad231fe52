// What every CUDA kernel stands on. Under a host compiler, tests/simt supplies the same names.
#pragma once

#include <stdexcept>
#include <string>

#include "cuda/jobs.hpp"

#ifdef __CUDACC__
#include <cuda_runtime.h>
#else
#include "simt.hpp"
#endif

// Without the second bound, ptxas spills registers to fit more blocks.
#define SALFAST_KERNEL __global__ __launch_bounds__(kThreads, 2) void
#define SALFAST_DEVICE __device__ __forceinline__
#define UNROLLED _Pragma("unroll")

namespace salfast::cuda {

constexpr int kThreads = 128, kWarps = kThreads / kWarp;
constexpr unsigned kAllLanes = ~0u;

static __host__ SALFAST_DEVICE int64_t parts(int64_t count, int64_t size) {
  return (count + size - 1) / size;
}
static SALFAST_DEVICE int64_t thread_index() {
  return int64_t{blockIdx.x} * kThreads + threadIdx.x;
}

// The sum over each group of `lanes`, a power of two, in all of its lanes.
template <class T>
static SALFAST_DEVICE T sum_of_lanes(T value, int lanes = kWarp) {
  for (int half = lanes / 2; half; half /= 2) value += __shfl_xor_sync(kAllLanes, value, half);
  return value;
}

template <class Job>
void launch(void (*kernel)(Job), int64_t blocks, Queue queue, const Job& job) {
  if (blocks > INT32_MAX) throw std::length_error("too much work for one launch");
  if (!blocks) return;
#ifdef __CUDACC__
  void* arguments[] = {const_cast<Job*>(&job)};
  cudaError_t status = cudaSetDevice(queue.device);
  if (status == cudaSuccess) {
    status = cudaLaunchKernel(reinterpret_cast<const void*>(kernel), dim3(unsigned(blocks)),
                              dim3(kThreads), arguments, 0,
                              reinterpret_cast<cudaStream_t>(queue.stream));
  }
  if (status == cudaSuccess) return;
  cudaGetLastError();  // so that the next call starts clean
  if (status == cudaErrorMemoryAllocation) throw std::bad_alloc();
  throw Failure(cudaGetErrorString(status));
#else
  static_cast<void>(queue);
  simt::run(blocks, kThreads, [&] { kernel(job); });
#endif
}

}  // namespace salfast::cuda
