// The arithmetic of a factorization machine. V is a scalar or a vector of lanes.
#pragma once

#include <math.h>

#include "math/inline.hpp"

namespace salfast {

// Adds one feature's term, x times its factors, to a row's running sums. Unlike the usual
// difference of squares, this cannot cancel.
template <class V>
SALFAST_INLINE void add_feature(V term, V& sum, V& pairs) {
  pairs += sum * term;
  sum += term;
}

enum class Loss { kSquared, kLogistic };

// The slope of the loss at this score. For the logistic loss, the target is 0 or 1.
SALFAST_INLINE float slope_of(Loss loss, float score, float target) {
  return (loss == Loss::kSquared ? score : 1 / (1 + expf(lesser(-score, 30.0f)))) - target;
}

}  // namespace salfast
