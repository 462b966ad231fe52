#include "drivers/pixels.hpp"

#include <cmath>
#include <mutex>

namespace salfast {
namespace {

// Pixels that make it worth waking a thread: about 50 microseconds of each kind of work.
constexpr size_t kCompareGrain = 1 << 21, kHistogramGrain = 1 << 18;

struct Scratch {
  std::vector<uint8_t> a, b;
};

void merge(Change& into, Change part, ptrdiff_t top, ptrdiff_t left) {
  into.sum += part.sum;
  if (!part.changed) return;
  into.changed += part.changed;
  into.top = std::min(into.top, top + part.top);
  into.left = std::min(into.left, left + part.left);
  into.bottom = std::max(into.bottom, top + part.bottom);
  into.right = std::max(into.right, left + part.right);
}

// Calls count_tile(picture, tile, scratch, tally) everywhere, and adds each picture's tally to its
// table in `counts`.
template <class CountTile>
void histograms(const Pictures& view, size_t bins, Execution run, int64_t* counts,
                CountTile count_tile) {
  struct Slot {
    Scratch scratch;
    std::vector<uint64_t> tables;
    ptrdiff_t picture = -1;
  };
  const Tiling tiles(view);
  run = run.limited_to(view.count * view.pixels(), kHistogramGrain);
  // Several tables pay while they fit the first cache. The 8 keeps them in different cache sets.
  const size_t stride = bins <= 1024 ? bins + 8 : 0, ways = stride ? kTallyWays : 1;
  std::vector<Slot> slots(run.threads);
  std::mutex mutex;
  const auto hand_in = [&](Slot& slot) {
    if (slot.picture < 0) return;
    const std::lock_guard lock(mutex);
    int64_t* table = counts + slot.picture * bins;
    for (size_t way = 0; way < ways; ++way) {
      for (size_t bin = 0; bin < bins; ++bin) table[bin] += slot.tables[way * stride + bin];
    }
  };
  parallel_for(view.count * tiles.count, run, [&](size_t task, int index) {
    Slot& slot = slots[index];
    const ptrdiff_t picture = task / tiles.count;
    if (picture != slot.picture) {
      hand_in(slot);
      slot.tables.assign((ways - 1) * stride + bins, 0);
      slot.picture = picture;
    }
    count_tile(picture, tiles, task % tiles.count, slot.scratch, Tally{slot.tables.data(), stride});
  });
  for (Slot& slot : slots) hand_in(slot);
}

}  // namespace

std::vector<Comparison> compare(Pictures before, Pictures after, std::optional<int> threshold,
                                bool limited, Execution run) {
  const Turn turn(after);
  before = turn.apply(before);
  after = turn.apply(after);
  const Tiling tiles(after);
  const PixelLoops& loops = pixel_loops();
  run = run.limited_to(after.count * after.pixels(), kCompareGrain);

  // A task follows one tile through several pairs, so that each frame leaves memory once.
  constexpr ptrdiff_t kPairs = 32;
  std::vector<Change> changes(after.count, Change{0, 0, after.height, after.width, 0, 0});
  std::vector<Scratch> scratch(run.threads);
  std::mutex mutex;
  parallel_for((after.count + kPairs - 1) / kPairs * tiles.count, run, [&](size_t task, int slot) {
    const ptrdiff_t tile = task % tiles.count, first = task / tiles.count * kPairs;
    const ptrdiff_t pairs = std::min(kPairs, after.count - first);
    const Pictures a = tiles.cut(before, tile), b = tiles.cut(after, tile);
    const Extent size{b.height, b.width};
    Change parts[kPairs];
    for (ptrdiff_t i = 0; i < pairs; ++i) {
      const Rows p = a.rows(first + i, scratch[slot].a), q = b.rows(first + i, scratch[slot].b);
      parts[i] = threshold ? loops.change[limited](p, q, size, own_threshold(*threshold, limited))
                           : Change{loops.difference[limited](p, q, size), 0, 0, 0, 0, 0};
    }
    const std::lock_guard lock(mutex);
    for (ptrdiff_t i = 0; i < pairs; ++i) {
      merge(changes[first + i], parts[i], tiles.top(tile), tiles.left(tile));
    }
  });

  std::vector<Comparison> results(changes.size());
  const double pixels = after.pixels();
  for (size_t i = 0; i < changes.size(); ++i) {
    Change& change = changes[i];
    results[i] = {mean_difference(change.sum, pixels, limited), change.changed / pixels, {}};
    if (!change.changed) continue;
    turn.undo(change, after);
    results[i].box = {change.top, change.left, change.bottom, change.right};
  }
  return results;
}

void hsv_histogram(Pictures rgb, std::array<int, 3> bins, Execution run, int64_t* counts) {
  rgb = Turn(rgb).apply(rgb);
  const auto loop = pixel_loops().hsv;
  const Hsv<float> axes{float(bins[0]), float(bins[1]), float(bins[2])};
  histograms(rgb, size_t(bins[0]) * bins[1] * bins[2], run, counts,
             [&](ptrdiff_t i, const Tiling& tiles, ptrdiff_t tile, Scratch& scratch, Tally tally) {
               loop(tiles.cut(rgb, tile).rows(i, scratch.a), tiles.size(tile), rgb.reversed(), axes,
                    tally);
             });
}

void cooccurrence(Pictures gray, int levels, std::array<ptrdiff_t, 2> offset, bool limited,
                  Execution run, int64_t* counts) {
  const auto [down, right] = offset;
  const Extent overlap{gray.height - std::abs(down), gray.width - std::abs(right)};
  if (overlap.height <= 0 || overlap.width <= 0) return;
  const ptrdiff_t top = std::max<ptrdiff_t>(-down, 0), left = std::max<ptrdiff_t>(-right, 0);
  const Turn turn(gray);
  const Pictures from = turn.apply(gray.crop(top, left, overlap));
  const Pictures to = turn.apply(gray.crop(top + down, left + right, overlap));
  const auto loop = pixel_loops().cooccurrence[limited];
  histograms(from, size_t(levels) * levels, run, counts,
             [&](ptrdiff_t i, const Tiling& tiles, ptrdiff_t tile, Scratch& scratch, Tally tally) {
               loop(tiles.cut(from, tile).rows(i, scratch.a),
                    tiles.cut(to, tile).rows(i, scratch.b), tiles.size(tile), levels, tally);
             });
}

std::array<double, 3> texture(const double* counts, ptrdiff_t levels) {
  double total = 0, entropy = 0, energy = 0, contrast = 0;
  for (ptrdiff_t i = 0; i < levels * levels; ++i) total += counts[i];
  if (total == 0) return {NAN, NAN, NAN};
  for (ptrdiff_t i = 0; i < levels; ++i) {
    for (ptrdiff_t j = 0; j < levels; ++j) {
      if (counts[i * levels + j] == 0) continue;
      const double p = counts[i * levels + j] / total;
      entropy -= p * std::log2(p);
      energy += p * p;
      contrast += p * double(i - j) * double(i - j);
    }
  }
  return {entropy, energy, contrast};
}

}  // namespace salfast
