#include "drivers/regions.hpp"

#include <algorithm>

#include "bindings/arguments.hpp"

namespace salfast {
namespace {

struct Picture {
  Rows rows;
  Extent size;
};

// A picture whose pixels are adjacent along each row.
Picture picture(const char* name, py::handle value, int channels) {
  const py::array array = array_of<uint8_t>(name, value);
  if (array.ndim() != (channels == 1 ? 2 : 3) || (channels > 1 && array.shape(2) != channels) ||
      !array.size() || array.shape(0) > kTallestColumn || array.shape(1) > kTallestColumn) {
    refuse_shape(name,
                 std::string(channels == 1 ? "(h, w)" : "(h, w, 3)") + ", each from 1 to 2**24",
                 array);
  }
  if ((array.shape(1) > 1 && array.strides(1) != channels) ||
      (channels > 1 && array.strides(2) != 1)) {
    refuse(name, "adjacent pixels", array.attr("strides"));
  }
  return {{static_cast<const uint8_t*>(array.data()), array.strides(0)},
          {array.shape(0), array.shape(1)}};
}

// A copy, which no other thread can change once it has been checked.
std::vector<int64_t> indices(const char* name, py::handle value, ptrdiff_t most) {
  const int64_t* first = dense<const int64_t>(name, value, {-1});
  const std::vector<int64_t> all(first, first + py::len(value));
  if (all.empty() || all.front() < 0 || all.back() > most ||
      !std::is_sorted(all.begin(), all.end())) {
    refuse(name, "rising numbers from 0 to " + std::to_string(most), value);
  }
  return all;
}

std::array<Picture, 2> two_pictures(py::handle before, py::handle after) {
  const Picture a = picture("before", before, 1), b = picture("after", after, 1);
  if (a.size.height != b.size.height || a.size.width != b.size.width) {
    refuse_shape("after", py::str(before.attr("shape")), after);
  }
  return {a, b};
}

py::array motion_of_blocks(py::handle before, py::handle after, py::handle radius, float still) {
  const auto pictures = two_pictures(before, after);
  const Extent size = pictures[0].size;
  const int reach = integer("radius", radius, 0, kMostRadius);
  py::array_t<float> found({size.height / kBlock, size.width / kBlock, ptrdiff_t{4}});
  float* to = found.mutable_data();
  run_kernel(py::int_(1), [&](Execution run) {
    parallel_for(1, run, [&](size_t, int) {
      block_motion(pictures[0].rows, pictures[1].rows, size, reach, still, to);
    });
  });
  return found;
}

py::array differences_in_cells(py::handle before, py::handle after, py::handle rows,
                               py::handle columns) {
  const auto [a, b] = two_pictures(before, after);
  const auto ys = indices("rows", rows, a.size.height),
             xs = indices("columns", columns, a.size.width);
  const Bounds down{ys.data(), ptrdiff_t(ys.size()) - 1},
      across{xs.data(), ptrdiff_t(xs.size()) - 1};
  py::array_t<int64_t> sums({down.cells, across.cells});
  int64_t* to = sums.mutable_data();
  {
    const py::gil_scoped_release released;
    cell_differences(a.rows, b.rows, a.size.width, down, across, to);
  }
  return sums;
}

struct TapsArgument : Taps {
  std::vector<int64_t> checked;

  TapsArgument(py::handle starts, py::handle table, ptrdiff_t inputs) {
    weights = dense<const float>("weights", table, {ptrdiff_t(py::len(starts)), -1});
    count = py::reinterpret_borrow<py::array>(table).shape(1);
    checked = indices("first", starts, inputs - std::max<ptrdiff_t>(count, 1));
    first = checked.data();
    outputs = checked.size();
  }
};

py::array resampled(py::handle rgb, py::handle rows, py::handle row_weights, py::handle columns,
                    py::handle column_weights, py::handle gain, py::handle offset) {
  const Picture source = picture("rgb", rgb, 3);
  const TapsArgument down(rows, row_weights, source.size.height),
      across(columns, column_weights, source.size.width);
  const float *gains = dense<const float>("gain", gain, {3}),
              *offsets = dense<const float>("offset", offset, {3});
  py::array_t<float> planes({ptrdiff_t{3}, down.outputs, across.outputs});
  float* to = planes.mutable_data();
  {
    const py::gil_scoped_release released;
    resample(source.rows, source.size.width, down, across, gains, offsets, to);
  }
  return planes;
}

}  // namespace

void bind_regions(py::module_& module) {
  // For cells that a GPU will add up.
  module.def("check_bounds", [](const char* name, py::handle value, ptrdiff_t most) {
    indices(name, value, most);
  });
  module.def("cell_differences", differences_in_cells);
  module.def("block_motion", motion_of_blocks);
  module.def("resample", resampled);
}

}  // namespace salfast
