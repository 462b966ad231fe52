// Two pictures compared cell by cell, and block by block.
#include "cuda/simt.cuh"

namespace salfast::cuda {
namespace {

SALFAST_DEVICE int pixel(const Stack& s, int64_t row, int64_t column) {
  return __ldg(s.data + row * s.row + column * s.column);
}

// The sum of absolute differences over a rectangle, in all lanes of a warp.
SALFAST_DEVICE unsigned warp_difference(const Stack& a, const Stack& b, int64_t top, int64_t left,
                                        unsigned height, unsigned width) {
  unsigned sum = 0;
#pragma unroll 4
  for (unsigned i = threadIdx.x % kWarp; i < height * width; i += kWarp) {
    const int64_t row = top + i / width, column = left + i % width;
    sum += absolute_difference(pixel(a, row, column), pixel(b, row, column));
  }
  return sum_of_lanes(sum);
}

SALFAST_KERNEL add_pieces(const CellDifferences job) {
  const int64_t piece = thread_index() / kWarp;
  if (piece >= job.pieces_down * job.pieces_across) return;
  const Piece y = job.down[piece / job.pieces_across], x = job.across[piece % job.pieces_across];
  const unsigned sum = warp_difference(job.before, job.after, y.begin, x.begin, y.size, x.size);
  if (sum && threadIdx.x % kWarp == 0) {
    atomicAdd(job.sums + y.cell * job.cells_across + x.cell, 0ull + sum);
  }
}

// Four pixels of a row as a word. Those beyond the picture are zero, and are never compared.
SALFAST_DEVICE unsigned word_at(const Stack& s, int64_t row, int64_t column) {
  unsigned word = 0;
  UNROLLED for (int k = 0; k < 4; ++k) {
    if (column + k < s.width) word |= unsigned(pixel(s, row, column + k)) << 8 * k;
  }
  return word;
}

// The threads share the places within reach of one block, which all lie in shared memory.
SALFAST_KERNEL search(const BlockMotion job) {
  constexpr int kWords = kBlock / 4, kSide = 2 * kMostRadius + kBlock, kPlaceBits = 15;
  static_assert((2 * kMostRadius + 1) * (2 * kMostRadius + 1) <= 1 << kPlaceBits);
  // With an odd number of words to a row, lanes on different rows use different banks.
  __shared__ unsigned window[kSide][kSide / 4 + 1], block[kBlock][kWords], inverted_best;

  const int64_t blocks_across = job.after.width / kBlock;
  const int64_t top = blockIdx.x / blocks_across * kBlock,
                left = blockIdx.x % blocks_across * kBlock;
  float* found = job.found + 4 * int64_t{blockIdx.x};
  const float in_place =
      block_mean(warp_difference(job.before, job.after, top, left, kBlock, kBlock));
  if (!threadIdx.x) found[0] = found[1] = 0, found[2] = found[3] = in_place, inverted_best = 0;
  if (in_place <= job.still) return;

  const Reach down = reach_of(top, job.after.height, job.radius),
              across = reach_of(left, job.after.width, job.radius);
  const int words = (across.count - 1) / 4 + kWords + 1;
  for (int i = threadIdx.x; i < (down.count + kBlock - 1) * words; i += kThreads) {
    window[i / words][i % words] =
        word_at(job.before, down.first + i / words, across.first + i % words * 4);
  }
  if (const int i = threadIdx.x; i < kBlock * kWords) {
    block[i / kWords][i % kWords] = word_at(job.after, top + i / kWords, left + i % kWords * 4);
  }
  __syncthreads();

  const auto sum_at = [&](int x, int y) {
    unsigned sum = 0;
#pragma unroll 4
    for (int row = 0; row < kBlock; ++row) {
      const unsigned* from = &window[y + row][x / 4];
      UNROLLED for (int k = 0; k < kWords; ++k) {
        sum += __vsadu4(block[row][k], __funnelshift_r(from[k], from[k + 1], x % 4 * 8));
      }
    }
    return int(sum);
  };
  // The place is in the low bits, so that a tie goes to the first, as on the CPU.
  unsigned best = ~0u;
  for (int place = threadIdx.x; place < across.count * down.count; place += kThreads) {
    const int x = place / down.count, y = place % down.count;
    const unsigned cost = search_cost(sum_at(x, y), x - across.own, y - down.own);
    best = lesser(best, cost << kPlaceBits | place);
  }
  atomicMax(&inverted_best, ~best);
  __syncthreads();

  if (threadIdx.x) return;
  const int place = ~inverted_best % (1u << kPlaceBits);
  const int x = place / down.count, y = place % down.count;
  found[0] = movement(across, x, [&](int other) { return sum_at(other, y); });
  found[1] = movement(down, y, [&](int other) { return sum_at(x, other); });
  found[3] = block_mean(sum_at(x, y));
}

}  // namespace

void run(const CellDifferences& job, Queue queue) {
  launch(add_pieces, parts(job.pieces_down * job.pieces_across, kWarps), queue, job);
}

void run(const BlockMotion& job, Queue queue) {
  launch(search, (job.after.height / kBlock) * (job.after.width / kBlock), queue, job);
}

}  // namespace salfast::cuda
