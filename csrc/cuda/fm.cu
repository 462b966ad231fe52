// Factorization machine scores in one pass. A group of lanes shares a row and divides the factors,
// so that it reads each feature's factors side by side, 16 bytes to a lane.
#include "cuda/simt.cuh"
#include "math/fm.hpp"

namespace salfast::cuda {
namespace {

template <class T, int N>
struct alignas(N * sizeof(T)) Pack {
  T at[N];
};

SALFAST_INLINE int lanes_for(int64_t packs) {
  int lanes = 1;
  while (lanes < kWarp && lanes < packs) lanes *= 2;
  return lanes;
}

template <class T, class I, int N>
SALFAST_KERNEL score(const Score job) {
  const int64_t packs = job.rank / N;
  const int lanes = lanes_for(packs), lane = threadIdx.x & (lanes - 1);
  const int64_t row = thread_index() >> (__ffs(lanes) - 1);
  const I *starts = static_cast<const I*>(job.starts),
          *indices = static_cast<const I*>(job.indices);
  const T *values = static_cast<const T*>(job.values),
          *weights = static_cast<const T*>(job.weights);
  const auto* factors = static_cast<const Pack<T, N>*>(job.factors);

  int64_t begin = 0, end = 0;
  bool irregular = false;
  if (row < job.rows) {
    begin = starts[row], end = starts[row + 1];
    irregular = begin < job.first || end < begin || end - job.first > job.entries ||
                (!row && begin != job.first) || (end > begin && !job.columns);
    begin = irregular ? 0 : begin - job.first, end = irregular ? 0 : end - job.first;
  }

  T total = 0;
  for (int64_t pack = lane; row < job.rows && (pack < packs || !pack); pack += lanes) {
    Pack<T, N> sum{}, pairs{};
    I previous = -1;
    // No exit from the loop, so that the loads of several features can be in flight.
#pragma unroll 4
    for (int64_t at = begin; at < end; ++at) {
      const I index = __ldg(indices + at);
      const bool wrong = index <= previous || index >= job.columns || index < 0;
      const int64_t feature = wrong ? 0 : index;
      const T value = __ldg(values + at);
      irregular |= wrong, previous = index;
      if (!pack) total += __ldg(weights + feature) * value;
      const Pack<T, N> own = N > 1 || packs ? factors[feature * packs + pack] : Pack<T, N>{};
      UNROLLED for (int k = 0; k < N; ++k) add_feature(own.at[k] * value, sum.at[k], pairs.at[k]);
    }
    if (!packs) break;
    UNROLLED for (int k = 0; k < N; ++k) total += pairs.at[k];
    if (job.sums) static_cast<Pack<T, N>*>(job.sums)[row * packs + pack] = sum;
  }
  total = sum_of_lanes(total, lanes);
  if (lane || row >= job.rows) return;
  static_cast<T*>(job.scores)[row] = T(job.bias) + total;
  if (irregular) atomicMax(job.irregular, 1);
}

template <class T, class I>
void start(const Score& job, Queue queue) {
  constexpr int N = 16 / sizeof(T);
  const auto places =
      reinterpret_cast<uintptr_t>(job.factors) | reinterpret_cast<uintptr_t>(job.sums);
  const bool packed = job.rank && job.rank % N == 0 && places % 16 == 0;
  const int64_t threads = job.rows * lanes_for(packed ? job.rank / N : job.rank);
  launch(packed ? score<T, I, N> : score<T, I, 1>, parts(threads, kThreads), queue, job);
}

}  // namespace

void run(const Score& job, Queue queue) {
  (job.single ? (job.narrow ? start<float, int32_t> : start<float, int64_t>)
              : (job.narrow ? start<double, int32_t> : start<double, int64_t>))(job, queue);
}

}  // namespace salfast::cuda
