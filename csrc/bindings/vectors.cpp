#include "cpu/vectors.hpp"

#include <algorithm>
#include <vector>

#include "bindings/arguments.hpp"

namespace salfast {
namespace {

constexpr ptrdiff_t kMostQuads = 1
                                 << 14;  // 255 * 63 * 4 times this fits 31 bits, and so does a zero

py::array scan_codes(py::handle codes, py::handle scales, py::handle offsets, py::handle queries,
                     py::handle terms, bool exponential, py::handle threads) {
  CodeScan scan{};
  scan.codes = dense<const uint8_t>("codes", codes, {-1, -1, kGroup, 4});
  const auto all = py::reinterpret_borrow<py::array>(codes);
  const ptrdiff_t groups = all.shape(0), quads = scan.quads = all.shape(1);
  if (quads > kMostQuads) refuse_shape("codes", "with at most 65,536 dimensions", codes);
  scan.scales = dense<const float>("scales", scales, {groups * kGroup});
  scan.offsets = dense<const float>("offsets", offsets, {groups * kGroup});
  const int8_t* given = dense<const int8_t>("queries", queries, {-1, 4 * quads});
  const ptrdiff_t count = scan.count = py::len(queries);
  const float* rows = dense<const float>("terms", terms, {3, count});
  scan.terms = {rows, rows + count, rows + 2 * count, exponential};

  std::vector<int8_t> interleaved(4 * quads * count);
  std::vector<int32_t> zeros(count);
  for (ptrdiff_t j = 0; j < count; ++j) {
    for (ptrdiff_t d = 0; d < 4 * quads; ++d) {
      const int8_t value = std::clamp<int8_t>(*given++, -63, 63);
      interleaved[4 * (d / 4 * count + j) + d % 4] = value;
      zeros[j] += 128 * value;
    }
  }
  py::array_t<float> scores(groups * kGroup);
  scan.queries = interleaved.data(), scan.zeros = zeros.data();
  scan.scores = scores.mutable_data();
  run_kernel(threads, [&](Execution run) {
    const ptrdiff_t step = 1 + (1 << 22) / (1 + quads * (count + 8));
    const auto loop = vector_loops().scan[has_vnni()];
    parallel_for((groups + step - 1) / step, run, [&](size_t task, int) {
      loop(scan, task * step, std::min<ptrdiff_t>((task + 1) * step, groups));
    });
  });
  return scores;
}

}  // namespace

void bind_vectors(py::module_& module) { module.def("scan_codes", scan_codes); }

}  // namespace salfast
