// salfast._cuda. Each function queues kernels on a stream and returns. csrc/cuda/jobs.hpp describes
// the arrays, and salfast/_cuda.pyi the arguments.
#include <array>
#include <optional>

#include "bindings/cuda/array.hpp"

namespace salfast::cuda {
namespace {

using Handle = py::handle;
using Where = std::pair<int, uintptr_t>;
using Range = std::pair<int64_t, int64_t>;  // begin, end

template <class Job>
void queue(Where where, const Job& job) {
  run(job, Queue{where.first, where.second});
}

const char* real(bool single) { return single ? "f4" : "f8"; }

Span span(Range range, int64_t limit) {
  require(0 <= range.first && range.first <= range.second && range.second <= limit, "a range");
  return {range.first, range.second - range.first};
}

void compare(Where where, Handle first, Handle later, int threshold, bool limited, Handle changes,
             Handle differences, Handle shares, Handle boxes) {
  Compare job{};
  job.first = Array(first).stack(), job.later = Array(later).stack();
  const Stack &a = job.first, &b = job.later;
  require(a.count && a.height == b.height && a.width == b.width, "frames of one size");
  job.threshold = threshold, job.limited = limited;
  job.changes = Array(changes).dense<Change>("i8", 6 * b.count);
  job.differences = Array(differences).dense<double>("f8", b.count);
  if (threshold >= 0) {
    require(b.height <= INT32_MAX && b.width <= INT32_MAX, "sides under 2**31");
    job.shares = Array(shares).dense<double>("f8", b.count);
    job.boxes = Array(boxes).dense<int64_t>("i8", 4 * b.count);
  }
  queue(where, job);
}

void hsv_histogram(Where where, Handle rgb, Handle counts) {
  const Array table(counts);
  require(table.shape.size() == 4, "counts for each picture");
  HsvCounts job{Array(rgb).stack(3), {}, table.dense<int64_t>("i8", 0)};
  require(table.shape[0] == job.rgb.count, "counts for each picture");
  std::copy_n(table.shape.begin() + 1, 3, job.bins);
  queue(where, job);
}

void cooccurrence(Where where, Handle from, Handle to, int levels, bool limited, Handle counts) {
  const Array a(from), b(to);
  require(a.shape == b.shape, "pictures of one size");
  queue(where, PairCounts{a.stack(), b.stack(), levels, limited,
                          Array(counts).dense<int64_t>("i8", a.shape[0] * levels * levels)});
}

void nv12_to_rgb(Where where, Handle luma, Handle chroma, std::array<int, 6> m, Handle rgb) {
  const Stack y = Array(luma).stack(), uv = Array(chroma).stack(2);
  require(y.count == 1 && uv.count == 1 && y.height <= 2 * uv.height && y.width <= 2 * uv.width,
          "the planes of one frame");
  queue(where, Nv12ToRgb{y, uv, YuvMatrix{m[0], m[1], m[2], m[3], m[4], m[5]},
                         Array(rgb).dense<uint8_t>("u1", 3 * y.height * y.width)});
}

std::array<Stack, 2> two_pictures(Handle before, Handle after) {
  const Array a(before), b(after);
  require(a.shape == b.shape && a.stack().count == 1, "two pictures of one size");
  return {a.stack(), b.stack()};
}

void cell_differences(Where where, Handle before, Handle after, Handle rows, Handle columns,
                      Handle sums) {
  const auto [a, b] = two_pictures(before, after);
  const Array down(rows), across(columns), cells(sums);
  require(cells.shape.size() == 2, "a matrix of sums");
  queue(where, CellDifferences{a, b, down.dense<Piece>("i8", 0), across.dense<Piece>("i8", 0),
                               down.size / 3, across.size / 3, cells.shape[1],
                               cells.dense<unsigned long long>("i8", 0)});
}

void block_motion(Where where, Handle before, Handle after, int radius, float still, Handle found) {
  const auto [a, b] = two_pictures(before, after);
  require(0 <= radius && radius <= kMostRadius, "a smaller radius");
  const int64_t blocks = (a.height / kBlock) * (a.width / kBlock);
  queue(where, BlockMotion{a, b, radius, still, Array(found).dense<float>("f4", 4 * blocks)});
}

Set set_of(Handle set, const char* type) {
  const Array order(set.attr("order"));
  return {Array(set.attr("values")).dense(type, 0),
          Array(set.attr("offsets")).dense<int64_t>("i8", order.size + 1),
          order.dense<int32_t>("i4", 0), order.size, set.attr("dims").cast<int>()};
}

Output output_of(Handle output, int64_t rows) {
  const Array data(output.attr("data"));
  Output out{nullptr,
             data.is("f4"),
             data.shape.size() == 1,
             output.attr("mirrored").cast<bool>(),
             output.attr("first_row").cast<int64_t>(),
             output.attr("columns").cast<int64_t>()};
  require(!out.mirrored || (!out.first_row && rows == out.columns), "a square to mirror");
  const int64_t triangle = rows * (2 * (out.columns - out.first_row) - rows - 1) / 2;
  out.data = data.dense(real(out.single), out.condensed ? triangle : rows * out.columns);
  return out;
}

void lay_out(Where where, Handle set, Handle panels) {
  const Array lanes(panels.attr("lanes")), values(panels.attr("values"));
  const char* type = values.is("i4") ? "i4" : real(values.is("f4"));
  const Set y = set_of(set, type);
  const int64_t count = lanes.size / (4 * kWarp);
  queue(where, LayOut{y, lanes.dense<Lane>("i4", 0), count, values.bytes(),
                      values.dense(type, count * y.dims * kPanel)});
}

void align(Where where, Handle measure, Handle x, Handle panels, Handle out, Range xs, Range ys,
           Handle state, Range tiles, int64_t diagonal) {
  Align job{};
  const auto rule = measure.attr("rule").cast<std::string>();
  job.rule = rule == "dtw" ? Rule::kWarp : rule == "edit" ? Rule::kEdit : Rule::kHausdorff;
  job.single = measure.attr("single").cast<bool>();
  job.radius = measure.attr("radius").cast<int>();
  job.indel = measure.attr("indel").cast<double>();
  const char* type = real(job.single);
  if (const py::object cost = measure.attr("cost"); py::isinstance<py::str>(cost)) {
    job.cost = cost.cast<std::string>() == "euclidean" ? Cost::kEuclidean : Cost::kSquared;
  } else {
    const Array table(cost);
    job.cost = Cost::kTable, job.table = table.dense(type, 1), job.table_width = table.shape.back();
    type = "i4";
  }
  const Array lanes(panels.attr("lanes")), firsts(panels.attr("firsts"));
  const int64_t count = lanes.size / (4 * kWarp);
  job.x = set_of(x, type);
  job.lanes = lanes.dense<Lane>("i4", 0);
  job.values = Array(panels.attr("values")).dense(type, count * job.x.dims * kPanel);
  job.out = output_of(out, job.x.count);
  job.xs = span(xs, job.x.count), job.ys = span(ys, state.is_none() ? count : firsts.size);
  if (!state.is_none()) {
    std::tie(job.tiles_down, job.tiles_across) = tiles;
    require(0 <= diagonal && diagonal < tiles.first + tiles.second - 1, "a diagonal of the tiles");
    const int64_t size = job.xs.count * job.ys.count * state_size(tiles.first, tiles.second);
    job.state = Array(state).dense(real(job.single), size), job.diagonal = diagonal;
    job.first_panels = firsts.dense<int64_t>("i8", 0);
  }
  queue(where, job);
}

void make_steps(Where where, Handle set, Handle dwells, Handle starts, Handle steps,
                Handle counts) {
  const Set paths = set_of(set, "i4");
  const int64_t points = Array(set.attr("values")).size;
  queue(where, MakeSteps{paths, Array(dwells).dense<double>("f8", points),
                         Array(starts).dense<double>("f8", paths.count),
                         Array(steps).dense<Step>("i8", 2 * (points + 2 * paths.count)),
                         Array(counts).dense<int32_t>("i4", paths.count)});
}

void delta(Where where, Handle cost, Handle first, Handle second, Handle out, Range xs) {
  const Set x = set_of(first, "i8"), y = set_of(second, "i8");
  const Array table(cost);
  queue(where, Delta{x, y, Array(first.attr("counts")).dense<int32_t>("i4", x.count),
                     Array(second.attr("counts")).dense<int32_t>("i4", y.count),
                     table.dense<double>("f8", 1), table.shape.back(), output_of(out, x.count),
                     span(xs, x.count)});
}

void select_best(Where where, Handle matrix, int64_t k, bool greatest, int64_t skipped,
                 Handle indices, Handle chosen) {
  const Array values(matrix);
  require(values.shape.size() == 2, "a matrix");
  const int64_t rows = values.shape[0], columns = values.shape[1];
  require(k <= columns - (skipped >= 0) && columns <= INT32_MAX, "k or more columns");
  const bool single = values.is("f4");
  queue(where, Select{values.dense(real(single), 0), single, greatest, rows, columns, k, skipped,
                      Array(indices).dense<int64_t>("i8", rows * k),
                      Array(chosen).dense<double>("f8", rows * k)});
}

void fm_score(Where where, const py::tuple& parts, int64_t first, double bias, Handle w, Handle V,
              Handle scores, Handle sums, Handle irregular) {
  const Array starts(parts[0]), indices(parts[1]), values(parts[2]), factors(V);
  require(factors.shape.size() == 2, "a matrix of factors");
  Score job{};
  job.single = factors.is("f4"), job.narrow = starts.is("i4");
  const char *type = real(job.single), *index = job.narrow ? "i4" : "i8";
  job.rows = starts.size - 1, job.columns = factors.shape[0], job.rank = factors.shape[1];
  job.first = first, job.entries = std::min(indices.size, values.size), job.bias = bias;
  job.starts = starts.dense(index, 1), job.indices = indices.dense(index, 0);
  job.values = values.dense(type, 0), job.factors = factors.dense(type, 0);
  job.weights = Array(w).dense(type, job.columns);
  job.scores = Array(scores).dense(type, job.rows);
  job.sums = sums.is_none() ? nullptr : Array(sums).dense(type, job.rows * job.rank);
  job.irregular = Array(irregular).dense<int32_t>("i4", 1);
  queue(where, job);
}

void scan_codes(Where where, Handle codes, Handle scales, Handle squares, Handle queries,
                Handle terms, std::optional<float> rate, Handle scores) {
  const Array all(codes), given(queries), numbers(terms), found(scores);
  require(all.shape.size() == 4, "groups of codes");
  ScanCodes job{};
  job.vectors = found.size, job.count = numbers.size / 3, job.quads = all.shape[1];
  const int64_t groups = (job.vectors + kGroup - 1) / kGroup;
  const int64_t padded = (job.count + kQueriesAtOnce - 1) / kQueriesAtOnce * kQueriesAtOnce;
  require(given.shape == std::vector<int64_t>{job.quads, padded}, "padded queries");
  job.codes = all.dense<unsigned>("u1", groups * job.quads * kGroup * 4);
  job.scales = Array(scales).dense<float>("f4", job.vectors);
  job.squares = Array(squares).dense<float>("f4", job.vectors);
  job.queries = given.dense<FourQueries>("i4", 0);
  const float* rows = numbers.dense<float>("f4", 0);
  job.terms = {rows, rows + job.count, rows + 2 * job.count, rate.has_value()};
  job.rate = rate.value_or(0), job.scores = found.dense<float>("f4", 0);
  queue(where, job);
}

}  // namespace
}  // namespace salfast::cuda

PYBIND11_MODULE(_cuda, module) {
  using namespace salfast::cuda;
  py::register_local_exception<Failure>(module, "Failure", PyExc_RuntimeError);
  module.attr("BUILD") = SALFAST_CUDA_BUILD;
  module.attr("WARP") = kWarp;
  module.attr("STRIP") = kStrip;
  module.attr("BLOCK") = salfast::kBlock;
  module.attr("QUERIES_AT_ONCE") = kQueriesAtOnce;
  module.def("state_size", [](int64_t down, int64_t across) { return state_size(down, across); });
  module.def("compare", compare);
  module.def("hsv_histogram", hsv_histogram);
  module.def("cooccurrence", cooccurrence);
  module.def("nv12_to_rgb", nv12_to_rgb);
  module.def("cell_differences", cell_differences);
  module.def("block_motion", block_motion);
  module.def("lay_out", lay_out);
  module.def("align", align);
  module.def("make_steps", make_steps);
  module.def("delta", delta);
  module.def("select", select_best);
  module.def("fm_score", fm_score);
  module.def("scan_codes", scan_codes);
}
