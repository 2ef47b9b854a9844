// Attention with a block for each query of each head. Its warps share the keys.

constexpr int WARPS = 8, PARTS = (HEAD + 31) / 32, UNROLL = PARTS <= 4 ? 4 : PARTS <= 16 ? 2 : 1;

#define FOR_COLUMNS(p, column) UNROLLED for (int p = 0, column = threadIdx.x % 32; p < PARTS; p++, column += 32)

extern "C" __global__ void __launch_bounds__(32 * WARPS) attention(const __grid_constant__ Arguments a) {
    __shared__ float partial[WARPS][HEAD], peaks[WARPS], totals[WARPS];
    const unsigned sample = blockIdx.x / a.queries / a.heads, left = blockIdx.x / a.queries % a.heads * HEAD;
    const unsigned row = sample * a.queries + blockIdx.x % a.queries, warp = threadIdx.x / 32;
    admit_next_kernel();
    follow_previous_kernel();

    const unsigned limit = limit_of(a, row);
    float query[PARTS], sums[PARTS] = {}, peak = -INFINITY, total = 0.0f;
    FOR_COLUMNS(p, column) query[p] = column < HEAD ? widen(a.q[row * a.q_pitch + left + column]) * score_scale() : 0.0f;
    for (unsigned first = warp * UNROLL; first < limit; first += WARPS * UNROLL) {
        float scores[UNROLL] = {}, values[UNROLL][PARTS];
        UNROLLED for (int u = 0; u < UNROLL; u++) {
            const unsigned key = sample * a.keys + min(first + u, limit - 1);
            FOR_COLUMNS(p, column) {
                scores[u] += column < HEAD ? query[p] * widen(a.k[key * a.k_pitch + left + column]) : 0.0f;
                values[u][p] = column < HEAD ? widen(a.v[key * a.v_pitch + left + column]) : 0.0f;
            }
        }
        UNROLLED for (int u = 0; u < UNROLL; u++) {
            UNROLLED for (int distance = 16; distance > 0; distance /= 2) scores[u] += __shfl_xor_sync(~0u, scores[u], distance);
            const float higher = fmaxf(peak, scores[u]), kept = exp2f(peak - higher);
            const float weight = first + u < limit ? exp2f(scores[u] - higher) : 0.0f;
            FOR_COLUMNS(p, column) sums[p] = sums[p] * kept + weight * values[u][p];
            total = total * kept + weight;
            peak = higher;
        }
    }
    FOR_COLUMNS(p, column) if (column < HEAD) partial[warp][column] = sums[p];
    if (threadIdx.x % 32 == 0) peaks[warp] = peak, totals[warp] = total;
    __syncthreads();

    UNROLLED for (int w = 0; w < WARPS; w++) peak = fmaxf(peak, peaks[w]);
    for (unsigned column = threadIdx.x; column < HEAD; column += 32 * WARPS) {
        float sum = 0.0f, divisor = 0.0f;
        UNROLLED for (int w = 0; w < WARPS; w++) {
            const float kept = exp2f(peaks[w] - peak);
            sum += kept * partial[w][column];
            divisor += kept * totals[w];
        }
        narrow(a.y[row * a.y_pitch + left + column], sum / divisor);
    }
}
