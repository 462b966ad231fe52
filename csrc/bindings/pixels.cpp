#include "drivers/pixels.hpp"

#include <cmath>

#include "bindings/arguments.hpp"

namespace salfast {
namespace {

constexpr ptrdiff_t kMostPixels = ptrdiff_t{1} << 48, kMostBins = 1 << 16;

enum Stacking { kOne = 1, kStack = 2, kEither = kOne | kStack };

struct PicturesArgument : Pictures {
  bool stacked;

  // Zeroed counts: one table of this shape, or a stack of them if the pictures came as one.
  py::array_t<int64_t> tables(std::vector<py::ssize_t> shape) const {
    if (stacked) shape.insert(shape.begin(), count);
    py::array_t<int64_t> counts(shape);
    std::fill_n(counts.mutable_data(), counts.size(), 0);
    return counts;
  }
};

PicturesArgument pictures(const char* name, py::handle value, int channels, Stacking allowed) {
  const py::array array = array_of<uint8_t>(name, value);
  const int stacked = int(array.ndim()) - (channels == 1 ? 2 : 3);
  if (stacked < 0 || stacked > 1 || !(allowed & (stacked ? kStack : kOne)) ||
      (channels > 1 && array.shape(stacked + 2) != channels)) {
    const std::string one = channels == 1 ? "h, w)" : "h, w, 3)";
    refuse_shape(name,
                 allowed == kOne     ? "(" + one
                 : allowed == kStack ? "(n, " + one
                                     : "(" + one + " or (n, " + one,
                 array);
  }
  const py::ssize_t *shape = array.shape() + stacked, *strides = array.strides() + stacked;
  if (!shape[0] || !shape[1] || shape[0] >= kMostPixels / shape[1]) {
    refuse_shape(name, "with at least 1 pixel and under 2**48", array);
  }
  return {
      {static_cast<const uint8_t*>(array.data()), stacked ? shape[-1] : 1, shape[0], shape[1],
       channels, stacked ? strides[-1] : 0, strides[0], strides[1], channels > 1 ? strides[2] : 0},
      bool(stacked)};
}

std::vector<Comparison> compare_neighbours(py::handle frames, std::optional<int> threshold,
                                           bool limited, py::handle threads) {
  const Pictures all = pictures("frames", frames, 1, kStack);
  const ptrdiff_t pairs = std::max<ptrdiff_t>(all.count - 1, 0);
  return run_kernel(threads, [&](Execution run) {
    return compare(all.range(0, pairs), all.range(1, pairs), threshold, limited, run);
  });
}

py::array frame_difference(py::handle frames, bool limited, py::handle threads) {
  const auto results = compare_neighbours(frames, std::nullopt, limited, threads);
  py::array_t<double> differences(py::ssize_t(results.size()));
  for (size_t i = 0; i < results.size(); ++i) differences.mutable_at(i) = results[i].difference;
  return differences;
}

py::tuple changed_pixels(py::handle frames, py::handle threshold, bool limited,
                         py::handle threads) {
  const auto results =
      compare_neighbours(frames, integer("threshold", threshold, 0, 255), limited, threads);
  const py::ssize_t pairs = results.size();
  py::array_t<double> shares(pairs);
  py::array_t<int64_t> boxes({pairs, py::ssize_t{4}});
  for (py::ssize_t i = 0; i < pairs; ++i) {
    shares.mutable_at(i) = results[i].share;
    std::copy_n(results[i].box.begin(), 4, boxes.mutable_data(i));
  }
  return py::make_tuple(shares, boxes);
}

py::tuple compare_frames(py::handle before, py::handle after, py::handle threshold, bool limited,
                         py::handle threads) {
  const Pictures a = pictures("before", before, 1, kOne), b = pictures("after", after, 1, kOne);
  if (a.height != b.height || a.width != b.width) {
    refuse_shape("after", py::str(before.attr("shape")), after);
  }
  const int limit = integer("threshold", threshold, 0, 255);
  const Comparison found =
      run_kernel(threads, [&](Execution run) { return compare(a, b, limit, limited, run)[0]; });
  const auto [top, left, bottom, right] = found.box;
  return py::make_tuple(found.difference, found.share, top, left, bottom, right);
}

py::array hsv_counts(py::handle rgb, py::handle bins, py::handle threads) {
  const auto view = pictures("rgb", rgb, 3, kEither);
  const auto axes = integers<int, 3>("bins", bins, 1, 256);
  if (axes[0] * axes[1] * axes[2] > kMostBins) refuse("bins", "at most 65536 in all", bins);
  auto counts = view.tables({axes[0], axes[1], axes[2]});
  int64_t* out = counts.mutable_data();
  run_kernel(threads, [&](Execution run) { hsv_histogram(view, axes, run, out); });
  return counts;
}

py::array cooccurrence_counts(py::handle gray, py::handle levels, py::handle offset, bool limited,
                              py::handle threads) {
  const auto view = pictures("gray", gray, 1, kEither);
  const int side = integer("levels", levels, 1, 256);
  const auto step = integers<ptrdiff_t, 2>("offset", offset, -INT32_MAX, INT32_MAX);
  auto counts = view.tables({side, side});
  int64_t* out = counts.mutable_data();
  run_kernel(threads, [&](Execution run) { cooccurrence(view, side, step, limited, run, out); });
  return counts;
}

py::array texture_statistics(py::handle value) {
  const auto counts = py::array_t<double, py::array::c_style>(array_of<double>("counts", value));
  const py::ssize_t dims = counts.ndim();
  if (dims < 2 || dims > 3 || counts.shape(dims - 1) != counts.shape(dims - 2)) {
    refuse_shape("counts", "(levels, levels) or (n, levels, levels)", counts);
  }
  const double* in = counts.data();
  for (py::ssize_t i = 0, size = counts.size(); i < size; ++i) {
    if (!(in[i] >= 0 && std::isfinite(in[i]))) {
      refuse("counts", "finite numbers, none negative", py::float_(in[i]));
    }
  }
  const py::ssize_t levels = counts.shape(dims - 1), tables = dims == 3 ? counts.shape(0) : 1;
  py::array_t<double> statistics(dims == 3 ? std::vector<py::ssize_t>{3, tables}
                                           : std::vector<py::ssize_t>{3});
  double* out = statistics.mutable_data();
  run_kernel(py::int_(1), [&](Execution run) {
    parallel_for(tables, run, [&](size_t table, int) {
      const auto values = texture(in + table * levels * levels, levels);
      for (int k = 0; k < 3; ++k) out[k * tables + table] = values[k];
    });
  });
  return statistics;
}

}  // namespace

void bind_pixels(py::module_& module) {
  // For pictures that go to a GPU. No pixel is read.
  module.def("check_pictures", [](const char* name, py::handle value, int channels, int allowed) {
    pictures(name, value, channels, Stacking(allowed));
  });
  module.def("frame_difference", frame_difference);
  module.def("changed_pixels", changed_pixels);
  module.def("compare_frames", compare_frames);
  module.def("hsv_histogram", hsv_counts);
  module.def("cooccurrence", cooccurrence_counts);
  module.def("texture_statistics", texture_statistics);
}

}  // namespace salfast
