#include "runtime/isa.hpp"

#include <atomic>
#include <stdexcept>

namespace salfast {

Level best_level() {
#ifdef SALFAST_X86
  // These also check that the operating system saves the wide registers.
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
      __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt")) {
    const bool wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    return wide ? kAvx512 : kAvx2;
  }
#endif
  return kBaseline;
}

bool has_vnni() {
#ifdef SALFAST_X86
  return __builtin_cpu_supports("avx512vnni");
#else
  return false;
#endif
}

static std::atomic<Level> chosen{best_level()};

Level current_level() { return chosen.load(std::memory_order_relaxed); }

void use_level(Level level) {
  if (level > best_level()) throw std::invalid_argument("this processor lacks that level");
  chosen = level;
}

}  // namespace salfast
