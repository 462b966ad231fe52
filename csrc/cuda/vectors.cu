// Scores from 8-bit codes. A warp takes a group and a lane one vector, so that loads are whole
// lines, and each word of a code meets many queries while it is in a register.
#include "cuda/simt.cuh"

namespace salfast::cuda {
namespace {

static_assert(kGroup == kWarp);

// Adds the terms of up to Count queries, from the one numbered `first`, in the CPU's order.
template <int Count>
SALFAST_DEVICE float add_terms(const ScanCodes& job, int64_t vector, int64_t first, float total) {
  const unsigned* code = job.codes + vector / kGroup * kGroup * job.quads + vector % kGroup;
  const FourQueries* queries = job.queries + first / 4;
  const int64_t step = parts(job.count, kQueriesAtOnce) * (kQueriesAtOnce / 4);
  int sums[Count] = {};
#pragma unroll 4
  for (int quad = 0; quad < job.quads; ++quad, code += kGroup, queries += step) {
    const int values = __ldg(code) ^ 0x80808080;  // each byte less 128
    UNROLLED for (int j = 0; j < Count; j += 4) {
      const FourQueries four = queries[j / 4];
      UNROLLED for (int k = 0; k < 4; ++k) sums[j + k] = __dp4a(values, four.at[k], sums[j + k]);
    }
  }
  const float scale = job.scales[vector], offset = job.rate * job.squares[vector];
  UNROLLED for (int j = 0; j < Count; ++j) {
    if (first + j < job.count) {
      total += score_term<unsigned>(float(sums[j]), scale, offset, job.terms, first + j);
    }
  }
  return total;
}

template <int Count>
SALFAST_KERNEL scan(const ScanCodes job) {
  const int64_t vector = thread_index();
  if (vector >= job.vectors) return;
  float total = 0;
  for (int64_t first = 0; first < job.count; first += Count) {
    total = add_terms<Count>(job, vector, first, total);
  }
  job.scores[vector] = total;
}

}  // namespace

void run(const ScanCodes& job, Queue queue) {
  // Few queries wait for memory, and fewer registers let more warps wait at a time.
  launch(job.count > 4 ? scan<kQueriesAtOnce> : scan<4>, parts(job.vectors, kThreads), queue, job);
}

}  // namespace salfast::cuda
