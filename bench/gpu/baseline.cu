// The baseline for DTW: one pair for each thread, with a row of the programme in local memory and
// ROWS rows worked at a time. races.py takes the fastest ROWS and block size.
extern "C" __global__ void dtw(const float* xs, const float* ys_transposed, float* out, int count) {
  const int y = blockIdx.x * blockDim.x + threadIdx.x;
  if (y >= count) return;
  const float* x = xs + blockIdx.y * LENGTH;
  const float far = 1e38f;
  float above[LENGTH];
  for (int j = 0; j < LENGTH; ++j) above[j] = far;
  for (int i = 0; i < LENGTH; i += ROWS) {
    float points[ROWS], left[ROWS], corner = i ? far : 0;
#pragma unroll
    for (int r = 0; r < ROWS; ++r) points[r] = x[i + r], left[r] = far;
#pragma unroll 4
    for (int j = 0; j < LENGTH; ++j) {
      const float other = ys_transposed[j * count + y];
      float up = above[j], diagonal = corner;
      corner = up;
#pragma unroll
      for (int r = 0; r < ROWS; ++r) {
        up = fabsf(points[r] - other) + fminf(fminf(diagonal, left[r]), up);
        diagonal = left[r], left[r] = up;
      }
      above[j] = up;
    }
  }
  out[blockIdx.y * count + y] = above[LENGTH - 1];
}
