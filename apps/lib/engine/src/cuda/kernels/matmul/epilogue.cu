// Takes a tile's results straight into an expression, without passing through memory.

struct Arguments {
    const ELEMENT *a, *b;
    void *operand[OPERANDS];
    Scratch scratch;
    Layout layout;
    Problem problem;
    // The blocks that share a column of tiles.
    unsigned row_blocks;
};

// `place` gives the matmul's row for each of a team's ROW_COUNT, or one past its end.
template <int ROW_COUNT, typename Place> __device__ void prefetch_rows(const Arguments &a, unsigned left, Place place) {
    const Expression<Arguments> ahead(a, 0, left + own_column());
    if (!ahead.active() || own_row() >= TILE_DOWN) return;
#pragma unroll 1
    for (unsigned row = own_row(); row < ROW_COUNT; row += TILE_DOWN) {
        if (place(row) < a.problem.m) ahead.prefetch_row(place(row));
    }
}

template <int ROW_COUNT, typename Place> __device__ __forceinline__ void apply_to_result(Expression<Arguments> &expression, Place place) {
    constexpr int PASSES = (ROW_COUNT + TILE_DOWN - 1) / TILE_DOWN, UNROLL = PASSES < ROWS_IN_FLIGHT ? PASSES : ROWS_IN_FLIGHT;
    const auto exists = [&](unsigned row) { return (ROW_COUNT % (UNROLL * TILE_DOWN) == 0 || row < ROW_COUNT) && place(row) < expression.a.problem.m; };
    if (!expression.active() || own_row() >= TILE_DOWN) return;
#pragma unroll 1
    for (unsigned first = own_row(); first < ROW_COUNT; first += UNROLL * TILE_DOWN) {
        Loaded loaded[UNROLL];
        UNROLLED for (int u = 0; u < UNROLL; u++) {
            if (const unsigned row = first + u * TILE_DOWN; exists(row)) loaded[u] = expression.load_row(place(row));
        }
        UNROLLED for (int u = 0; u < UNROLL; u++) {
            if (const unsigned row = first + u * TILE_DOWN; exists(row)) expression.apply(place(row), loaded[u], tile_result(threadIdx.x / TEAM * ROW_COUNT + row, own_column()));
        }
    }
}

// Leaves the block's sums in the workspace, which is [block of rows][reduction][column].
__device__ void leave_sums(const Expression<Arguments> &expression, unsigned row_block, unsigned left) {
    if (REDUCTIONS == 0) return;
    const unsigned n = expression.a.problem.n, own_part = threadIdx.x / TEAM * TILE_DOWN + own_row();
    __syncthreads();
    if (own_row() < TILE_DOWN) FOR_REDUCTIONS(o, slot) store(shared_floats + (own_part * REDUCTIONS + slot) * TILE_N + own_column(), expression.totals[o]);
    __syncthreads();
    for (int i = threadIdx.x; i < REDUCTIONS * TILE_N; i += THREADS) {
        float sum = 0.0f;
        for (int part = 0; part < THREADS / TEAM * TILE_DOWN; part++) sum += shared_floats[part * REDUCTIONS * TILE_N + i];
        if (left + i % TILE_N < n) expression.a.scratch.workspace[(row_block * REDUCTIONS + i / TILE_N) * n + left + i % TILE_N] = sum;
    }
}

#if REDUCTIONS > 0
extern "C" __global__ void __launch_bounds__(1024) matmul_sums(const __grid_constant__ Arguments a) {
    follow_previous_kernel();
    const Problem &p = a.problem;
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    const float sum = column_sum(a.scratch.workspace, a.row_blocks, REDUCTIONS * p.n, i);
    FOR_REDUCTIONS(o, slot) {
        if (threadIdx.y == 0 && i / p.n == slot) static_cast<float *>(a.operand[INPUTS + o])[i % p.n * a.layout.strides[INPUTS + o][RANK - 1]] = sum;
    }
}
#endif
