// Frame differencing. A thread keeps its pixels of one frame in registers until the next frame has
// met them, so that each frame leaves memory once.
#include "cuda/simt.cuh"

namespace salfast::cuda {
namespace {

// A thread has kChunks loads of 16 pixels in flight, and a block follows them through kPairs pairs.
constexpr int kChunks = 4, kPairs = 32, kTile = kChunks * kThreads;
constexpr unsigned kEachByte = 0x01010101;

struct alignas(16) Chunk {
  unsigned words[4];
};

// Pixels beyond the row count as zero in both frames.
template <bool Aligned>
SALFAST_DEVICE Chunk load(const Stack& s, int64_t picture, int64_t row, int64_t column) {
  Chunk chunk{};
  if (row >= s.height) return chunk;
  const uint8_t* start = s.data + picture * s.frame + row * s.row;
  if constexpr (Aligned) {
    chunk = *reinterpret_cast<const Chunk*>(start + column);
  } else {
    UNROLLED for (int word = 0; word < 4; ++word) {
      const int64_t first = column + 4 * word;
#pragma unroll 1
      for (int k = 0; k < 4 && first + k < s.width; ++k) {
        chunk.words[word] |= unsigned{start[(first + k) * s.column]} << 8 * k;
      }
    }
  }
  return chunk;
}

// clip_limited, four pixels at a time.
SALFAST_DEVICE void clip(Chunk (&chunks)[kChunks]) {
  UNROLLED for (Chunk& chunk : chunks) {
    UNROLLED for (unsigned& word : chunk.words) {
      word = __vminu4(__vmaxu4(word, kBlack * kEachByte), kWhite * kEachByte);
    }
  }
}

SALFAST_DEVICE unsigned warp_sum(unsigned value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_add_sync(kAllLanes, value);
#else
  return sum_of_lanes(value);
#endif
}

SALFAST_DEVICE unsigned warp_max(unsigned value) {
  for (int half = kWarp / 2; half; half /= 2) {
    value = greater(value, __shfl_xor_sync(kAllLanes, value, half));
  }
  return value;
}

template <bool Aligned, bool Boxes>
SALFAST_KERNEL compare(const Compare job) {
  __shared__ unsigned totals[kPairs][6];  // in the order of Change
  for (int i = threadIdx.x; i < kPairs * 6; i += kThreads) totals[i / 6][i % 6] = 0;
  __syncthreads();

  const Stack& s = job.later;
  const int64_t across = parts(s.width, 16), tiles = parts(s.height * across, kTile);
  const int64_t first = blockIdx.x / tiles * kPairs;
  const int pairs = lesser<int64_t>(s.count - first, kPairs);
  const unsigned limit = own_threshold(job.threshold, job.limited) * kEachByte;
  int64_t rows[kChunks], columns[kChunks];
  Chunk before[kChunks];
  UNROLLED for (int c = 0; c < kChunks; ++c) {
    const int64_t chunk = blockIdx.x % tiles * kTile + c * kThreads + threadIdx.x;
    rows[c] = chunk / across, columns[c] = chunk % across * 16;
    before[c] = first ? load<Aligned>(s, first - 1, rows[c], columns[c])
                      : load<Aligned>(job.first, 0, rows[c], columns[c]);
  }
  if (job.limited) clip(before);

  for (int pair = 0; pair < pairs; ++pair) {
    Chunk after[kChunks];
    UNROLLED for (int c = 0; c < kChunks; ++c) {
      after[c] = load<Aligned>(s, first + pair, rows[c], columns[c]);
    }
    if (job.limited) clip(after);
    unsigned sum = 0, changed = 0, box[4] = {};
    UNROLLED for (int c = 0; c < kChunks; ++c) {
      UNROLLED for (int word = 0; word < 4; ++word) {
        const unsigned a = before[c].words[word], b = after[c].words[word];
        sum += __vsadu4(a, b);
        const unsigned moved = Boxes ? __vcmpgtu4(__vabsdiffu4(a, b), limit) : 0;
        if (!moved) continue;
        const unsigned row = rows[c], column = columns[c] + 4 * word;
        changed += __popc(moved) / 8;
        box[0] = greater<unsigned>(box[0], s.height - row);
        box[1] = greater<unsigned>(box[1], s.width - column - __ffs(moved) / 8);
        box[2] = greater<unsigned>(box[2], row + 1);
        box[3] = greater<unsigned>(box[3], column + 4 - __clz(moved) / 8);
      }
      before[c] = after[c];
    }
    const bool leader = threadIdx.x % kWarp == 0;
    sum = warp_sum(sum);
    if (leader) atomicAdd(&totals[pair][0], sum);
    if (Boxes && (changed = warp_sum(changed))) {
      if (leader) atomicAdd(&totals[pair][1], changed);
      UNROLLED for (int side = 0; side < 4; ++side) {
        const unsigned most = warp_max(box[side]);
        if (leader) atomicMax(&totals[pair][2 + side], most);
      }
    }
  }

  __syncthreads();
  if (int(threadIdx.x) >= pairs) return;
  const unsigned* total = totals[threadIdx.x];
  Change& change = job.changes[first + threadIdx.x];
  if (total[0]) atomicAdd(&change.sum, 0ull + total[0]);
  if (!total[1]) return;
  atomicAdd(&change.changed, 0ull + total[1]);
  for (int side = 0; side < 4; ++side) atomicMax(&change.box[side], 0ull + total[2 + side]);
}

SALFAST_KERNEL conclude(const Compare job) {
  const int64_t pair = thread_index(), height = job.later.height, width = job.later.width;
  if (pair >= job.later.count) return;
  const Change change = job.changes[pair];
  job.differences[pair] = mean_difference(change.sum, height * width, job.limited);
  if (job.threshold < 0) return;
  job.shares[pair] = change.changed / double(height * width);
  int64_t* box = job.boxes + 4 * pair;
  box[0] = change.changed ? height - change.box[0] : 0;
  box[1] = change.changed ? width - change.box[1] : 0;
  box[2] = change.box[2], box[3] = change.box[3];
}

bool is_dense(const Stack& s) { return s.column == 1 && s.row == s.width; }

bool is_aligned(const Stack& s) {
  return s.column == 1 &&
         (reinterpret_cast<intptr_t>(s.data) | s.frame | s.row | s.width) % 16 == 0;
}

}  // namespace

void run(Compare job, Queue queue) {
  const bool boxes = job.threshold >= 0;
  if (!boxes && is_dense(job.first) && is_dense(job.later)) {  // then any width can be aligned
    for (Stack* s : {&job.first, &job.later}) s->row = s->width *= s->height, s->height = 1;
  }
  const Stack& s = job.later;
  const auto kernel = is_aligned(job.first) && is_aligned(s)
                          ? (boxes ? compare<true, true> : compare<true, false>)
                          : (boxes ? compare<false, true> : compare<false, false>);
  launch(kernel, parts(s.height * parts(s.width, 16), kTile) * parts(s.count, kPairs), queue, job);
  launch(conclude, parts(s.count, kThreads), queue, job);
}

}  // namespace salfast::cuda
