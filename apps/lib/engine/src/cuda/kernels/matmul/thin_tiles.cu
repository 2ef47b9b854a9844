// `thin.cu` on the tensor cores. A block has SLABS times 16 rows of weights and GROUPS times eight rows of
// the input, and its WARPS share the terms.
//
// A sum may take its terms in any order. So the 16 bytes that a thread loads serve it as its part of two
// products, and nothing passes through shared memory but the warps' sums.

constexpr int BLOCK_ROWS = 8 * GROUPS, STRIDE = 4 * VECTOR * WARPS, PITCH = BLOCK_OUTPUTS + 4;

// Each warp's sums, as [row of the input][output].
extern __shared__ __align__(16) float partial[];

struct Factors {
    Terms weights[SLABS][2], x[GROUPS];
};

__device__ void add_products(float (&sum)[4], const Terms (&weights)[2], const Terms &x) {
#ifdef HALF
    UNROLLED for (int at = 0; at < 4; at += 2) {
        const unsigned block[4] = {weights[0].word[at], weights[1].word[at], weights[0].word[at + 1], weights[1].word[at + 1]};
        multiply_halves(sum, block, x.word[at], x.word[at + 1]);
    }
#else
    // The tensor cores round their sums towards zero, so long sums are left to the other cores.
    float part[4] = {};
    UNROLLED for (int at = 0; at < 4; at += 2) {
        Fragment<4> block;
        UNROLLED for (int i = 0; i < 4; i++) block.set(i, weights[i % 2][at + i / 2]);
        multiply(EXACT ? part : sum, block, x[at], x[at + 1]);
    }
    UNROLLED for (int i = 0; EXACT && i < 4; i++) sum[i] += part[i];
#endif
}

extern "C" __global__ void __launch_bounds__(32 * WARPS) thin_matmul(const __grid_constant__ Arguments a) {
    static_assert(VECTOR_BYTES == 16);
    const unsigned row_blocks = (a.batch + BLOCK_ROWS - 1) / BLOCK_ROWS;
    const unsigned first_output = blockIdx.x / row_blocks * BLOCK_OUTPUTS, first_row = blockIdx.x % row_blocks * BLOCK_ROWS;
    const unsigned warp = threadIdx.x / 32, quad = threadIdx.x % 32 / 4, seat = threadIdx.x % 4;
    // A row past the end stands in for the last, and is not written.
    const auto load_factors = [&](unsigned term) {
        Factors factors;
        UNROLLED for (int r = 0; r < 2 * SLABS; r++) {
            factors.weights[r / 2][r % 2] = load_weights(a, a.weights + min(first_output + 8 * r + quad, a.outputs - 1) * a.weight_pitch, term);
        }
        UNROLLED for (int g = 0; g < GROUPS; g++) factors.x[g] = load_terms(a, a.x + min(first_row + 8 * g + quad, a.batch - 1) * a.x_pitch, term);
        return factors;
    };
    prefetch_and_follow(a);

    // The loads of STAGES steps are in flight.
    float sums[SLABS][GROUPS][4] = {};
    Factors stages[STAGES];
    UNROLLED for (int s = 0; s < STAGES; s++) stages[s] = load_factors((4 * warp + seat) * VECTOR + s * STRIDE);
#pragma unroll 1
    for (unsigned first = 4 * warp * VECTOR; first < a.terms; first += STAGES * STRIDE) {
        UNROLLED for (int s = 0; s < STAGES; s++) {
            if (first + s * STRIDE >= a.terms) break;
            UNROLLED for (int m = 0; m < SLABS; m++) UNROLLED for (int g = 0; g < GROUPS; g++) add_products(sums[m][g], stages[s].weights[m], stages[s].x[g]);
            stages[s] = load_factors(first + seat * VECTOR + (s + STAGES) * STRIDE);
        }
    }
    UNROLLED for (int m = 0; m < SLABS; m++) UNROLLED for (int g = 0; g < GROUPS; g++) UNROLLED for (int i = 0; i < 4; i++) {
        partial[(warp * BLOCK_ROWS + 8 * g + 2 * seat + i % 2) * PITCH + 16 * m + quad + i / 2 * 8] = sums[m][g][i];
    }

    constexpr int DOWN = 32 * WARPS / BLOCK_OUTPUTS, PASSES = (BLOCK_ROWS + DOWN - 1) / DOWN;
    const unsigned output = threadIdx.x % BLOCK_OUTPUTS, down = threadIdx.x / BLOCK_OUTPUTS;
    Expression<Arguments> expression(a, 0, first_output + output);
    const unsigned rows = expression.active() && down < DOWN ? min(unsigned(BLOCK_ROWS), a.batch - first_row) : 0;
    Loaded loaded[PASSES];
    UNROLLED for (int pass = 0; pass < PASSES; pass++) {
        if (const unsigned row = down + pass * DOWN; row < rows) loaded[pass] = expression.load_row(first_row + row);
    }
    __syncthreads();
    UNROLLED for (int pass = 0; pass < PASSES; pass++) {
        const unsigned row = down + pass * DOWN;
        if (row >= rows) break;
        float sum = 0.0f;
        UNROLLED for (int part = 0; part < WARPS; part++) sum += partial[(part * BLOCK_ROWS + row) * PITCH + output];
        expression.apply(first_row + row, loaded[pass], handed_in(sum));
    }
}
