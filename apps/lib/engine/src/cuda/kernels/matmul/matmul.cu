// A matmul whose tiles go straight into an expression, without passing through memory.

struct Arguments {
    const float *a, *b;
    void *operand[OPERANDS];
    Scratch scratch;
    Layout layout;
    Problem problem;
};

// Leaves each tile's sums in the workspace as [tile of rows][reduction][column].
extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT) matmul(const __grid_constant__ Arguments a) {
    constexpr int PASSES = (TILE_M + TILE_DOWN - 1) / TILE_DOWN, UNROLL = PASSES < 4 ? PASSES : 4;
    const Problem &p = a.problem;
    const unsigned column_tiles = (p.n + TILE_N - 1) / TILE_N, row_tile = blockIdx.x / column_tiles;
    const unsigned top = row_tile * TILE_M, left = blockIdx.x % column_tiles * TILE_N;
    const unsigned across = threadIdx.x % TILE_ACROSS * WIDTH, down = threadIdx.x / TILE_ACROSS;
    const unsigned rows = left + across < p.n && down < TILE_DOWN ? min(TILE_M, p.m - top) : 0;

    follow_previous_kernel();
    if (across % 8 == 0) {
        const Expression<Arguments> ahead(a, 0, left + across);
#pragma unroll 1
        for (unsigned row = down; row < rows; row += TILE_DOWN) ahead.prefetch_row(top + row);
    }
    multiply_tile(a.a, a.b, p, top, left, 0, (p.k + TILE_K - 1) / TILE_K);

    Expression<Arguments> expression(a, 0, left + across);
#pragma unroll 1
    for (unsigned first = down; first < rows; first += UNROLL * TILE_DOWN) {
        Loaded loaded[UNROLL];
        UNROLLED for (int u = 0; u < UNROLL; u++) {
            if (const unsigned row = first + u * TILE_DOWN; row < rows) loaded[u] = expression.load_row(top + row);
        }
        UNROLLED for (int u = 0; u < UNROLL; u++) {
            if (const unsigned row = first + u * TILE_DOWN; row < rows) expression.apply(top + row, loaded[u], tile_result(row, across));
        }
    }
    if (REDUCTIONS == 0) return;

    __syncthreads();
    if (down < TILE_DOWN) FOR_REDUCTIONS(o, slot) store(shared_floats + (down * REDUCTIONS + slot) * TILE_N + across, expression.totals[o]);
    __syncthreads();
    for (int i = threadIdx.x; i < REDUCTIONS * TILE_N; i += THREADS) {
        float sum = 0.0f;
        for (int part = 0; part < TILE_DOWN; part++) sum += shared_floats[part * REDUCTIONS * TILE_N + i];
        if (left + i % TILE_N < p.n) a.scratch.workspace[(row_tile * REDUCTIONS + i / TILE_N) * p.n + left + i % TILE_N] = sum;
    }
}

#if REDUCTIONS > 0
extern "C" __global__ void __launch_bounds__(1024) matmul_sums(const __grid_constant__ Arguments a) {
    follow_previous_kernel();
    const Problem &p = a.problem;
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    const float sum = column_sum(a.scratch.workspace, (p.m + TILE_M - 1) / TILE_M, REDUCTIONS * p.n, i);
    FOR_REDUCTIONS(o, slot) {
        if (threadIdx.y == 0 && i / p.n == slot) static_cast<float *>(a.operand[INPUTS + o])[i % p.n * a.layout.strides[INPUTS + o][RANK - 1]] = sum;
    }
}
#endif
