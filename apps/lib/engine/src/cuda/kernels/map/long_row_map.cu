// An expression that combines rows too long for a block to hold. A block takes one row at a time, and
// sweeps over it for each combination and once more for the results. All but the first sweep find the
// row in the cache, and the compiler drops from each what it does not need.
//
// The expression has STEPS steps. It calls `combined` for `along_row`, and SWEEPS calls `sweep` for each
// of those, in order.

struct Arguments {
    void *operand[OPERANDS];
    Scratch scratch;
    Layout layout;
    unsigned splits;
};

template <bool SUMS> __device__ float join(float a, float b) { return SUMS ? a + b : fmaxf(a, b); }

// What an expression sees of its arguments while step CURRENT is being combined. Later steps are wrong
// meanwhile, and are not used.
template <int CURRENT> struct Sweep {
    void *const *operand;
    const Layout &layout;
    float (&totals)[STEPS];

    template <bool SUMS, int STEP> __device__ Pack combined(Pack pack, bool) const {
        if (STEP == CURRENT) FOR_LANES(l) totals[STEP] = join<SUMS>(totals[STEP], pack.lane[l]);
        return splat(totals[STEP]);
    }
};

#define FOR_COLUMNS(column) for (unsigned column = threadIdx.x * WIDTH; column < a.layout.shape[RANK - 1]; column += BLOCK_THREADS * WIDTH)

template <bool SUMS, int STEP> __device__ __forceinline__ void sweep(const Arguments &a, unsigned row, float (&totals)[STEPS]) {
    __shared__ float parts[BLOCK_THREADS / 32];
    const Sweep<STEP> state{a.operand, a.layout, totals};
    totals[STEP] = SUMS ? 0.0f : -INFINITY;
    FOR_COLUMNS(column) {
        Expression<Sweep<STEP>> expression(state, blockIdx.x, column);
        expression.apply(row, expression.load_row(row), {}, false);
    }
    float total = totals[STEP];
    UNROLLED for (int distance = 1; distance < 32; distance *= 2) total = join<SUMS>(total, __shfl_xor_sync(~0u, total, distance));
    if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = total;
    __syncthreads();
    total = parts[0];
    UNROLLED for (int warp = 1; warp < BLOCK_THREADS / 32; warp++) total = join<SUMS>(total, parts[warp]);
    totals[STEP] = total;
    __syncthreads();
}

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) row_map(const __grid_constant__ Arguments a) {
    follow_previous_kernel();
    float totals[STEPS] = {};
    const Sweep<-1> state{a.operand, a.layout, totals};
    for (unsigned row = blockIdx.y; row < a.layout.rows; row += gridDim.y) {
        SWEEPS
        FOR_COLUMNS(column) {
            Expression<Sweep<-1>> expression(state, blockIdx.x, column);
            expression.apply(row, expression.load_row(row));
            // The block's totals so far lie where `gather_totals` looks for them.
            FOR_REDUCTIONS(o, slot) {
                float *left = a.scratch.workspace + ((blockIdx.x * gridDim.y + blockIdx.y) * REDUCTIONS + slot) * a.layout.shape[RANK - 1] + column;
                if (row != blockIdx.y) combine(o, expression.totals[o], load(left));
                store(left, expression.totals[o]);
            }
        }
    }
}
