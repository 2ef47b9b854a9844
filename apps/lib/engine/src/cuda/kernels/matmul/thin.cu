// A linear layer on a BATCH of a few rows, in full f32. Its time is that of reading the weights.
//
// SPLIT warps share the sums of ROWS rows of weights. If STREAMED, the weights are too large to be
// in the cache next time, and are marked so that they leave it to others.

constexpr int WARPS = 8, UNROLL = 8 / ROWS;

struct Arguments {
    const float *x, *weights, *bias, *addend;
    float *y;
    Scratch scratch;
    unsigned outputs, terms, x_pitch, weight_pitch, addend_pitch, y_pitch;
};

__device__ Pack load_weights(const float *at) {
#if STREAMED && WIDTH == 4
    const float4 values = __ldcs(reinterpret_cast<const float4 *>(at));
    return {values.x, values.y, values.z, values.w};
#else
    return load(at);
#endif
}

extern "C" __global__ void __launch_bounds__(32 * WARPS) thin_matmul(const __grid_constant__ Arguments a) {
    __shared__ float partial[WARPS][ROWS][BATCH];
    const unsigned warp = threadIdx.x / 32, first_row = blockIdx.x * (WARPS / SPLIT * ROWS);
    const float *rows[ROWS];
    UNROLLED for (int r = 0; r < ROWS; r++) rows[r] = a.weights + min(first_row + warp / SPLIT * ROWS + r, a.outputs - 1) * a.weight_pitch;
    follow_previous_kernel();

    constexpr int STRIDE = 32 * SPLIT * WIDTH;
    float sums[ROWS][BATCH] = {};
    for (unsigned term = threadIdx.x % (32 * SPLIT) * WIDTH; term < a.terms; term += UNROLL * STRIDE) {
        Pack weights[UNROLL][ROWS];
        UNROLLED for (int u = 0; u < UNROLL; u++) {
            UNROLLED for (int r = 0; r < ROWS; r++) {
                weights[u][r] = term + u * STRIDE < a.terms ? load_weights(rows[r] + term + u * STRIDE) : splat(0.0f);
            }
        }
        UNROLLED for (int u = 0; u < UNROLL; u++) {
            UNROLLED for (int b = 0; b < BATCH; b++) {
                const Pack x = term + u * STRIDE < a.terms ? load(a.x + b * a.x_pitch + term + u * STRIDE) : splat(0.0f);
                UNROLLED for (int r = 0; r < ROWS; r++) {
                    FOR_LANES(l) sums[r][b] += weights[u][r].lane[l] * x.lane[l];
                }
            }
        }
    }
    UNROLLED for (int i = 0; i < ROWS * BATCH; i++) {
        float sum = sums[i / BATCH][i % BATCH];
        UNROLLED for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);
        if (threadIdx.x % 32 == 0) partial[warp][i / BATCH][i % BATCH] = sum;
    }
    __syncthreads();

    const unsigned r = threadIdx.x % (WARPS / SPLIT * ROWS), b = threadIdx.x / (WARPS / SPLIT * ROWS), row = first_row + r;
    if (b >= BATCH || row >= a.outputs) return;
    float sum = 0.0f;
    UNROLLED for (int part = 0; part < SPLIT; part++) sum += partial[r / ROWS * SPLIT + part][r % ROWS][b];
    if (BIAS) sum += a.bias[row];
    if (ADDEND) sum += a.addend[b * a.addend_pitch + row];
    a.y[b * a.y_pitch + row] = RELU && sum < 0.0f ? 0.0f : sum;
}
