// salfast._core. Its functions are documented on their callers in salfast/kernels.
#include "bindings/arguments.hpp"
#include "runtime/isa.hpp"

namespace salfast {
void bind_distances(py::module_& module);
void bind_fm(py::module_& module);
void bind_pixels(py::module_& module);
void bind_regions(py::module_& module);
void bind_vectors(py::module_& module);
}  // namespace salfast

PYBIND11_MODULE(_core, module) {
  using namespace salfast;
  py::list levels;
  for (int level = kBaseline; level <= best_level(); ++level) levels.append(kLevelNames[level]);
  module.attr("LEVELS") = py::tuple(levels);
  module.def("level", [] { return int(current_level()); });
  module.def("use_level",
             [](py::handle level) { use_level(Level(integer("level", level, 0, kAvx512))); });
  bind_distances(module);
  bind_fm(module);
  bind_pixels(module);
  bind_regions(module);
  bind_vectors(module);
}
