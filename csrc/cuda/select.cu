// The best k of each row. Each thread of a block knows the best of its own columns. When that one
// is taken, the whole block finds the thread's next.
#include "cuda/simt.cuh"

namespace salfast::cuda {
namespace {

struct Entry {
  unsigned long long key;
  unsigned column;
};

constexpr unsigned long long kLastKey = ~0ull;

SALFAST_DEVICE bool precedes(Entry a, Entry b) {
  return a.key < b.key || (a.key == b.key && a.column < b.column);
}

// An integer that orders as the number does.
SALFAST_DEVICE unsigned long long key_of(double value) {
  if (value != value) return kLastKey;
  const long long bits = __double_as_longlong(value + 0.0);  // not -0
  return bits < 0 ? ~bits : bits | 1ull << 63;
}

// The first of the block's entries, in every thread.
SALFAST_DEVICE Entry first_in_block(Entry own) {
  __shared__ Entry of_warps[kWarps];
  for (int half = kWarp / 2; half; half /= 2) {
    const Entry other{__shfl_xor_sync(kAllLanes, own.key, half),
                      __shfl_xor_sync(kAllLanes, own.column, half)};
    if (precedes(other, own)) own = other;
  }
  __syncthreads();  // the call before has been read
  if (threadIdx.x % kWarp == 0) of_warps[threadIdx.x / kWarp] = own;
  __syncthreads();
  for (const Entry other : of_warps) own = precedes(other, own) ? other : own;
  return own;
}

template <class T>
SALFAST_KERNEL choose_best(const Select job) {
  const int64_t row = blockIdx.x, skipped = job.skipped < 0 ? -1 : row + job.skipped;
  const T* values = static_cast<const T*>(job.values) + row * job.columns;
  const auto first_after = [&](Entry taken, int64_t column, int64_t stride) {
    Entry best{kLastKey, ~0u};
    for (; column < job.columns; column += stride) {
      const Entry entry{key_of(job.greatest ? -values[column] : values[column]), unsigned(column)};
      if (column != skipped && precedes(taken, entry) && precedes(entry, best)) best = entry;
    }
    return best;
  };
  Entry own = first_after({0, 0}, threadIdx.x, kThreads);  // no number has the key 0
  for (int64_t at = row * job.k; at < (row + 1) * job.k; ++at) {
    const Entry best = first_in_block(own);
    const unsigned owner = best.column % kThreads;
    const Entry next =
        first_in_block(first_after(best, owner + threadIdx.x * kThreads, kThreads * kThreads));
    if (threadIdx.x != owner) continue;
    job.indices[at] = best.column, job.chosen[at] = values[best.column];
    own = next;
  }
}

}  // namespace

void run(const Select& job, Queue queue) {
  launch(job.single ? choose_best<float> : choose_best<double>, job.rows, queue, job);
}

}  // namespace salfast::cuda
