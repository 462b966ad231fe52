// Views of pictures with any strides, and the way from them to the rows that vector loops take.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "cpu/pixels.hpp"

namespace salfast {

// `count` pictures of one size, with one channel or three. Strides are in bytes.
struct Pictures {
  const uint8_t* data;
  ptrdiff_t count, height, width, channels;
  ptrdiff_t stride, row_stride, column_stride, channel_stride;

  size_t pixels() const { return size_t(height) * width; }

  Pictures range(ptrdiff_t first, ptrdiff_t length) const {
    Pictures part = *this;
    if (length) part.data += first * stride;
    part.count = length;
    return part;
  }

  Pictures crop(ptrdiff_t top, ptrdiff_t left, Extent size) const {
    Pictures part = *this;
    part.data += top * row_stride + left * column_stride;
    part.height = size.height;
    part.width = size.width;
    return part;
  }

  // Whether the vector loops can read the rows where they are.
  bool dense() const {
    return column_stride == channels && (channels == 1 || std::abs(channel_stride) == 1);
  }

  // Whether rows() gives the channels last to first.
  bool reversed() const { return dense() && channels > 1 && channel_stride < 0; }

  // The rows of one picture: in place if dense, else copied into `scratch`.
  Rows rows(ptrdiff_t index, std::vector<uint8_t>& scratch) const {
    const uint8_t* first = data + index * stride;
    if (dense()) return {reversed() ? first - (channels - 1) : first, row_stride};
    scratch.resize(pixels() * channels);
    channels == 1 ? gather<1>(first, scratch.data()) : gather<3>(first, scratch.data());
    return {scratch.data(), width * channels};
  }

 private:
  template <int Channels>
  void gather(const uint8_t* first, uint8_t* __restrict to) const {
    for (ptrdiff_t y = 0; y < height; ++y) {
      for (ptrdiff_t x = 0; x < width; ++x) {
        const uint8_t* pixel = first + y * row_stride + x * column_stride;
        for (int c = 0; c < Channels; ++c) *to++ = pixel[c * channel_stride];
      }
    }
  }
};

// The transposition and mirroring that make a turned view, such as numpy.rot90's, dense again.
struct Turn {
  bool transposed, mirrored;

  explicit Turn(const Pictures& view)
      : transposed(view.height > 1 && view.row_stride &&
                   std::abs(view.row_stride) < std::abs(view.column_stride)),
        mirrored((transposed ? view.row_stride : view.column_stride) < 0) {}

  Pictures apply(Pictures view) const {
    if (transposed) {
      std::swap(view.height, view.width);
      std::swap(view.row_stride, view.column_stride);
    }
    if (mirrored) {
      view.data += (view.width - 1) * view.column_stride;
      view.column_stride = -view.column_stride;
    }
    return view;
  }

  // Moves a box found in `turned` back to the coordinates of the original view.
  void undo(Change& box, const Pictures& turned) const {
    if (mirrored) {
      std::swap(box.left, box.right);
      box.left = turned.width - box.left;
      box.right = turned.width - box.right;
    }
    if (transposed) {
      std::swap(box.top, box.left);
      std::swap(box.bottom, box.right);
    }
  }
};

// Cuts a picture into tiles of about kPixels: whole rows, unless one row is longer than that.
struct Tiling {
  static constexpr ptrdiff_t kPixels = 1 << 17;
  Extent whole, tile;
  ptrdiff_t across, count;

  explicit Tiling(const Pictures& view) : whole{view.height, view.width} {
    tile.width = std::min(whole.width, kPixels);
    tile.height = kPixels / tile.width;
    across = (whole.width + tile.width - 1) / tile.width;
    count = across * ((whole.height + tile.height - 1) / tile.height);
  }

  ptrdiff_t top(ptrdiff_t index) const { return index / across * tile.height; }
  ptrdiff_t left(ptrdiff_t index) const { return index % across * tile.width; }
  Extent size(ptrdiff_t index) const {
    return {std::min(tile.height, whole.height - top(index)),
            std::min(tile.width, whole.width - left(index))};
  }
  Pictures cut(const Pictures& view, ptrdiff_t index) const {
    return view.crop(top(index), left(index), size(index));
  }
};

}  // namespace salfast
