// Sequences of any lengths, and their division into tiles of distinct ones.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace salfast {

template <class E>
struct Sequences {
  int dims = 1;  // elements to a point
  std::vector<E> values{};
  std::vector<ptrdiff_t> offsets{0};  // in points

  ptrdiff_t size() const { return offsets.size() - 1; }
  ptrdiff_t length(ptrdiff_t i) const { return offsets[i + 1] - offsets[i]; }
  const E* begin(ptrdiff_t i) const { return values.data() + offsets[i] * dims; }
  const E* end(ptrdiff_t i) const { return begin(i + 1); }

  ptrdiff_t longest() const {
    ptrdiff_t most = 0;
    for (ptrdiff_t i = 0; i < size(); ++i) most = std::max(most, length(i));
    return most;
  }

  // Ends a sequence with the values added since the last one.
  void close() { offsets.push_back(values.size() / dims); }

  template <class Iterator>
  void add(Iterator first, Iterator last) {
    values.insert(values.end(), first, last);
    close();
  }
};

// One of the caller's sequences, and the place of its contents in a tile.
struct Member {
  int32_t index, slot;
};

// Distinct sequences, longest first, so that neighbours fill the lanes of a vector evenly.
template <class E>
struct Tile : Sequences<E> {
  std::vector<Member> members;  // in order of index
};

// Tiles follow the caller's order, so that the results of two tiles are a compact block of output.
constexpr ptrdiff_t kTileSequences = 1024;

template <class E>
std::vector<Tile<E>> tiles_of(const Sequences<E>& all) {
  std::unordered_map<std::string_view, int32_t> known(all.size());
  std::vector<int32_t> kind_of(all.size()), example;
  for (ptrdiff_t i = 0; i < all.size(); ++i) {
    const std::string_view bytes(reinterpret_cast<const char*>(all.begin(i)),
                                 (all.end(i) - all.begin(i)) * sizeof(E));
    const auto [entry, is_new] = known.try_emplace(bytes, int32_t(example.size()));
    if (is_new) example.push_back(i);
    kind_of[i] = entry->second;
  }

  const ptrdiff_t kinds = example.size(), count = (kinds + kTileSequences - 1) / kTileSequences;
  std::vector<Tile<E>> tiles(count);
  std::vector<int32_t> order(kinds), slot_of(kinds);
  std::iota(order.begin(), order.end(), 0);
  for (ptrdiff_t t = 0; t < count; ++t) {
    const auto first = order.begin() + t * kTileSequences;
    const auto last = order.begin() + std::min(kinds, (t + 1) * kTileSequences);
    std::stable_sort(first, last, [&](int32_t a, int32_t b) {
      return all.length(example[a]) > all.length(example[b]);
    });
    tiles[t].dims = all.dims;
    for (auto kind = first; kind != last; ++kind) {
      slot_of[*kind] = kind - first;
      tiles[t].add(all.begin(example[*kind]), all.end(example[*kind]));
    }
  }
  for (int32_t i = 0; i < all.size(); ++i) {
    tiles[kind_of[i] / kTileSequences].members.push_back({i, slot_of[kind_of[i]]});
  }
  return tiles;
}

}  // namespace salfast
