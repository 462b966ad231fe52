// As much of CUDA C++ as csrc/cuda uses, for a host compiler.
//
// Each thread of a block is a fiber that runs until it must wait for its warp or its block. A warp
// runs as far as it can before the next one starts, in an order that changes from block to block,
// so a missing barrier gives wrong results. A shuffle or barrier that some threads miss is an
// error.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __launch_bounds__(threads, blocks)
#define __shared__ static

struct Index {
  unsigned x;
};
inline Index threadIdx, blockIdx;

namespace simt {

void run(int64_t blocks, int threads, const std::function<void()>& kernel);
// Gives what each lane of the warp brought. `line` tells one place in a kernel from another.
const uint64_t* meet_warp(uint64_t brought, int line);
void meet_block(int line);

template <class T>
T shuffle(unsigned mask, T value, unsigned from, int line) {
  if (~mask) __builtin_trap();
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  std::memcpy(&value, meet_warp(bits, line) + from, sizeof value);
  return value;
}

template <class Each>
unsigned by_byte(unsigned a, unsigned b, Each each) {
  unsigned word = 0;
  for (int at = 0; at < 32; at += 8) word |= unsigned(each(a >> at & 255, b >> at & 255)) << at;
  return word;
}

}  // namespace simt

inline void __syncthreads(int line = __builtin_LINE()) { simt::meet_block(line); }

template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned by, int line = __builtin_LINE()) {
  const unsigned lane = threadIdx.x % 32;
  return simt::shuffle(mask, value, lane < by ? lane : lane - by, line);
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, unsigned bits, int line = __builtin_LINE()) {
  return simt::shuffle(mask, value, (threadIdx.x % 32) ^ bits, line);
}

template <class T>
T __ldg(const T* at) {
  return *at;
}

template <class T>
void atomicAdd(T* at, T value) {
  *at += value;
}

template <class T>
void atomicMax(T* at, T value) {
  *at = std::max(*at, value);
}

inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline int __clz(int bits) { return bits ? __builtin_clz(bits) : 32; }

inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned by) {
  return (uint64_t{high} << 32 | low) >> by % 32;
}

inline int __dp4a(int a, int b, int sum) {
  for (int at = 0; at < 32; at += 8) sum += int8_t(a >> at) * int8_t(b >> at);
  return sum;
}

inline long long __double_as_longlong(double value) {
  long long bits;
  std::memcpy(&bits, &value, sizeof bits);
  return bits;
}

inline unsigned __vminu4(unsigned a, unsigned b) {
  return simt::by_byte(a, b, [](int p, int q) { return std::min(p, q); });
}
inline unsigned __vmaxu4(unsigned a, unsigned b) {
  return simt::by_byte(a, b, [](int p, int q) { return std::max(p, q); });
}
inline unsigned __vcmpgtu4(unsigned a, unsigned b) {
  return simt::by_byte(a, b, [](int p, int q) { return p > q ? 255 : 0; });
}
inline unsigned __vabsdiffu4(unsigned a, unsigned b) { return __vmaxu4(a, b) - __vminu4(a, b); }
inline unsigned __vsadu4(unsigned a, unsigned b) {
  const unsigned gaps = __vabsdiffu4(a, b);
  return (gaps & 255) + (gaps >> 8 & 255) + (gaps >> 16 & 255) + (gaps >> 24);
}
