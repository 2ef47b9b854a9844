// A matmul whose tiles go straight into an expression, without passing through memory.

struct Arguments {
    const ELEMENT *a, *b;
    void *operand[OPERANDS];
    Scratch scratch;
    Layout layout;
    Problem problem;
    // The blocks that share a column of tiles.
    unsigned row_blocks;
};

// Leaves each block's sums in the workspace as [block of rows][reduction][column].
extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT) matmul(const __grid_constant__ Arguments a, const __grid_constant__ TensorMaps maps) {
    constexpr int PASSES = (TILE_M + TILE_DOWN - 1) / TILE_DOWN, UNROLL = PASSES < ROWS_IN_FLIGHT ? PASSES : ROWS_IN_FLIGHT;
    const Problem &p = a.problem;
    const unsigned column_tiles = (p.n + TILE_N - 1) / TILE_N, row_block = blockIdx.x / column_tiles;
    const unsigned left = blockIdx.x % column_tiles * TILE_N, row_stride = a.row_blocks * TILE_M;
    const unsigned across = threadIdx.x % TILE_ACROSS * WIDTH, down = threadIdx.x / TILE_ACROSS;
    const auto rows_from = [&](unsigned top) { return left + across < p.n && down < TILE_DOWN && top < p.m ? min(TILE_M, p.m - top) : 0; };
    const auto prefetch = [&](unsigned top) {
        const Expression<Arguments> ahead(a, 0, left + across);
#pragma unroll 1
        for (unsigned row = down; row < rows_from(top); row += TILE_DOWN) ahead.prefetch_row(top + row);
    };

    unsigned top = row_block * TILE_M;
    Tiles tiles{a.a, a.b, maps, p, left, 0, (p.k + TILE_K - 1) / TILE_K, row_stride, top};
    prepare_stages(maps);
    follow_previous_kernel();
    prefetch(top);
    // Coming first, a lone tile has the registers that the expression's constants would take.
    if (!PERSISTENT) tiles.multiply();

    Expression<Arguments> expression(a, 0, left + across);
    do {
        if (PERSISTENT) tiles.multiply(), prefetch(top + row_stride);
        const unsigned rows = rows_from(top);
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
    } while (PERSISTENT && (top += row_stride) < p.m);
    if (REDUCTIONS == 0) return;

    __syncthreads();
    if (down < TILE_DOWN) FOR_REDUCTIONS(o, slot) store(shared_floats + (down * REDUCTIONS + slot) * TILE_N + across, expression.totals[o]);
    __syncthreads();
    for (int i = threadIdx.x; i < REDUCTIONS * TILE_N; i += THREADS) {
        float sum = 0.0f;
        for (int part = 0; part < TILE_DOWN; part++) sum += shared_floats[part * REDUCTIONS * TILE_N + i];
        if (left + i % TILE_N < p.n) a.scratch.workspace[(row_block * REDUCTIONS + i / TILE_N) * p.n + left + i % TILE_N] = sum;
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
