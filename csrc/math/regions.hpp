// What the search for a block's earlier place means.
#pragma once

#include <cstdint>

#include "math/inline.hpp"

namespace salfast {

constexpr int kBlock = 16, kMostRadius = 64;

// Along one axis: the first place that is tried, how many are, and which of them is the block's.
struct Reach {
  int64_t first;
  int count, own;
};

SALFAST_INLINE Reach reach_of(int64_t place, int64_t side, int radius) {
  const int64_t first = greater<int64_t>(place - radius, 0);
  return {first, int(lesser<int64_t>(place + radius, side - kBlock) - first + 1),
          int(place - first)};
}

// What the search minimises. Along an edge all places match, and the nearest should win.
SALFAST_INLINE int search_cost(int sum, int right, int down) {
  constexpr int kCostOfAPixel = 8;
  return sum + kCostOfAPixel * (greater(right, -right) + greater(down, -down));
}

SALFAST_INLINE float block_mean(int sum) { return sum / float(kBlock * kBlock); }

// How far the block has moved along an axis, if the sums at(place) have a V-shaped minimum.
template <class Sums>
SALFAST_INLINE float movement(Reach reach, int best, Sums at) {
  const float whole = reach.own - best;
  if (!best || best + 1 == reach.count) return whole;
  const int before = at(best - 1), least = at(best), after = at(best + 1);
  const int rise = greater(before, after) - least;
  if (rise <= 0 || !least) return whole;
  return whole - lesser(greater(0.5f * (before - after) / rise, -0.5f), 0.5f);
}

}  // namespace salfast
