// Histograms of colours and of grey pairs, and the decoder's planes as RGB.
#include "cuda/simt.cuh"

namespace salfast::cuda {
namespace {

// A block counts this many pixels, in shared memory if the table has at most kSharedBins.
constexpr int kTile = 128 * kThreads, kSharedBins = 4096;

SALFAST_DEVICE const uint8_t* pixel(const Stack& s, int64_t picture, int64_t row, int64_t column) {
  return s.data + picture * s.frame + row * s.row + column * s.column;
}

template <class BinOf>
SALFAST_DEVICE void count(const Stack& s, int bins, int64_t* counts, BinOf bin_of) {
  __shared__ unsigned tally[kSharedBins];
  const int shared_bins = bins <= kSharedBins ? bins : 0;
  for (int bin = threadIdx.x; bin < shared_bins; bin += kThreads) tally[bin] = 0;
  __syncthreads();

  const int64_t tiles = parts(s.height * s.width, kTile), picture = blockIdx.x / tiles;
  auto* table = reinterpret_cast<unsigned long long*>(counts) + picture * bins;
  const auto add = [&](int bin, unsigned times) {
    if (shared_bins) {
      atomicAdd(tally + bin, times);
    } else {
      atomicAdd(table + bin, 0ull + times);
    }
  };
  // Flat pictures would queue at one bin, so a thread adds up each run of equal bins first.
  const int64_t start = blockIdx.x % tiles * kTile + threadIdx.x;
  const int64_t down = kThreads / s.width, right = kThreads % s.width;
  int64_t row = start / s.width, column = start % s.width;
  int latest = 0, times = 0;
  for (int turn = 0; turn < kTile / kThreads && row < s.height; ++turn) {
    const int bin = bin_of(picture, row, column);
    if (bin != latest && times) add(latest, times), times = 0;
    latest = bin, ++times;
    row += down, column += right;
    if (column >= s.width) column -= s.width, ++row;
  }
  if (times) add(latest, times);

  __syncthreads();
  for (int bin = threadIdx.x; bin < shared_bins; bin += kThreads) {
    if (tally[bin]) atomicAdd(table + bin, 0ull + tally[bin]);
  }
}

SALFAST_KERNEL count_colours(const HsvCounts job) {
  const Hsv<float> axes{float(job.bins[0]), float(job.bins[1]), float(job.bins[2])};
  count(job.rgb, job.bins[0] * job.bins[1] * job.bins[2], job.counts,
        [&](int64_t picture, int64_t row, int64_t column) {
          const uint8_t* p = pixel(job.rgb, picture, row, column);
          const auto at = hsv_position<float>(*p, p[job.rgb.channel], p[2 * job.rgb.channel], axes);
          return (int(at.hue) * job.bins[1] + int(at.saturation)) * job.bins[2] + int(at.value);
        });
}

template <bool Limited>
SALFAST_KERNEL count_pairs(const PairCounts job) {
  count(job.from, job.levels * job.levels, job.counts,
        [&](int64_t picture, int64_t row, int64_t column) {
          const auto level = [&](const Stack& s) {
            return grey_level<Limited>(*pixel(s, picture, row, column), job.levels);
          };
          return level(job.from) * job.levels + level(job.to);
        });
}

SALFAST_KERNEL convert(const Nv12ToRgb job) {
  const int64_t at = thread_index(), row = at / job.luma.width, column = at % job.luma.width;
  if (row >= job.luma.height) return;
  const uint8_t* uv = pixel(job.chroma, 0, row / 2, column / 2);
  yuv_to_rgb(*pixel(job.luma, 0, row, column), *uv, uv[job.chroma.channel], job.matrix,
             job.rgb + 3 * at);
}

int64_t tiles_of(const Stack& s) { return s.count * parts(s.height * s.width, kTile); }

}  // namespace

void run(const HsvCounts& job, Queue queue) {
  launch(count_colours, tiles_of(job.rgb), queue, job);
}

void run(const PairCounts& job, Queue queue) {
  launch(job.limited ? count_pairs<true> : count_pairs<false>, tiles_of(job.from), queue, job);
}

void run(const Nv12ToRgb& job, Queue queue) {
  launch(convert, parts(job.luma.height * job.luma.width, kThreads), queue, job);
}

}  // namespace salfast::cuda
