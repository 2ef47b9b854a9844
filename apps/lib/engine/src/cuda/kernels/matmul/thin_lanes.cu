// `thin.cu` for a BATCH of up to eight rows, without the tensor cores.
//
// SPLIT of a block's WARPS share the sums of WARP_OUTPUTS rows of weights. A thread has UNROLL loads of
// each row in flight.

// A warp's sums, padded to a power of two.
constexpr int SUMS = WARP_OUTPUTS * (BATCH > 4 ? 8 : BATCH > 2 ? 4 : BATCH);

// Lanes trade halves of their sums until each has one, which takes a fifth of the shuffles that adding up
// each in turn would. Gives the total of sum number `lane / (32 / SUMS)`.
template <int COUNT = SUMS, int DISTANCE = 16> __device__ float add_across_lanes(float (&sums)[SUMS]) {
    if constexpr (DISTANCE == 0) {
        return sums[0];
    } else {
        const bool is_upper = threadIdx.x & DISTANCE;
        if (COUNT == 1) sums[0] += __shfl_xor_sync(~0u, sums[0], DISTANCE);
        UNROLLED for (int i = 0; i < COUNT / 2; i++) {
            const float lower = sums[i], upper = sums[i + COUNT / 2];
            sums[i] = (is_upper ? upper : lower) + __shfl_xor_sync(~0u, is_upper ? lower : upper, DISTANCE);
        }
        return add_across_lanes<(COUNT + 1) / 2, DISTANCE / 2>(sums);
    }
}

// Without the second bound, the compiler would save registers by waiting for one load before the next.
extern "C" __global__ void __launch_bounds__(32 * WARPS, 16 / WARPS) thin_matmul(const __grid_constant__ Arguments a) {
    static_assert(SUMS <= 32 && BLOCK_OUTPUTS * BATCH <= 32 * WARPS);
    __shared__ float partial[WARPS][SUMS];
    const unsigned warp = threadIdx.x / 32, first_output = blockIdx.x * BLOCK_OUTPUTS;
    const ELEMENT *rows[WARP_OUTPUTS];
    UNROLLED for (int r = 0; r < WARP_OUTPUTS; r++) rows[r] = a.weights + min(first_output + warp / SPLIT * WARP_OUTPUTS + r, a.outputs - 1) * a.weight_pitch;
    prefetch_and_follow(a);

    // What the expression reads is on its way while the sums are made.
    const unsigned output = threadIdx.x % BLOCK_OUTPUTS, sample = threadIdx.x / BLOCK_OUTPUTS;
    Expression<Arguments> expression(a, 0, sample < BATCH ? first_output + output : a.outputs);
    Loaded loaded;
    if (expression.active()) loaded = expression.load_row(sample);

    constexpr int STRIDE = 32 * SPLIT * VECTOR;
    float sums[SUMS] = {};
    for (unsigned term = threadIdx.x % (32 * SPLIT) * VECTOR; term < a.terms; term += UNROLL * STRIDE) {
        Terms weights[UNROLL][WARP_OUTPUTS];
        UNROLLED for (int u = 0; u < UNROLL; u++) UNROLLED for (int r = 0; r < WARP_OUTPUTS; r++) weights[u][r] = load_weights(a, rows[r], term + u * STRIDE);
        UNROLLED for (int u = 0; u < UNROLL; u++) UNROLLED for (int b = 0; b < BATCH; b++) {
            const Terms x = load_terms(a, a.x + b * a.x_pitch, term + u * STRIDE);
            UNROLLED for (int r = 0; r < WARP_OUTPUTS; r++) UNROLLED for (int at = 0; at < VECTOR; at++) sums[b * WARP_OUTPUTS + r] += weights[u][r][at] * x[at];
        }
    }
    const float total = add_across_lanes(sums);
    if (threadIdx.x % (32 / SUMS) == 0) partial[warp][threadIdx.x % 32 / (32 / SUMS)] = total;
    __syncthreads();

    if (!expression.active()) return;
    float sum = 0.0f;
    UNROLLED for (int part = 0; part < SPLIT; part++) sum += partial[output / WARP_OUTPUTS * SPLIT + part][sample * WARP_OUTPUTS + output % WARP_OUTPUTS];
    expression.apply(sample, loaded, handed_in(sum));
}
