// The one place where an instruction set is chosen.
#pragma once

namespace salfast {

enum Level { kBaseline, kAvx2, kAvx512 };
constexpr const char* kLevelNames[] = {"baseline", "avx2", "avx512"};

// The highest level that this build, processor and operating system all support.
Level best_level();
// Whether the processor has AVX-512's instruction for products of bytes.
bool has_vnni();
Level current_level();
// Throws std::invalid_argument above best_level().
void use_level(Level level);

}  // namespace salfast

// Declares `name`, a table of loops that a file in cpu/ defines at each level, and `name()`, the
// table of the current level.
#define SALFAST_DECLARE_AT(level, Table, name) \
  namespace level {                            \
  extern const Table name;                     \
  }
#ifdef SALFAST_X86
#define SALFAST_PICK(name)                   \
  (current_level() == kAvx512 ? avx512::name \
   : current_level() == kAvx2 ? avx2::name   \
                              : baseline::name)
#else
#define SALFAST_PICK(name) baseline::name
#endif
#define SALFAST_DISPATCH(Table, name)       \
  SALFAST_DECLARE_AT(baseline, Table, name) \
  SALFAST_DECLARE_AT(avx2, Table, name)     \
  SALFAST_DECLARE_AT(avx512, Table, name)   \
  [[maybe_unused]] static inline const Table& name() { return SALFAST_PICK(name); }
