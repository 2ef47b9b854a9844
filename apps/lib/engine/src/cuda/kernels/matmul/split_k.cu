// A matmul with few results and many terms, as a weight gradient is. Blocks share out the terms,
// and a second kernel adds up their parts in a fixed order. The result is dense, in RESULT_FORM.

struct Arguments {
    const ELEMENT *a, *b;
    RESULT *result;
    Scratch scratch;
    Problem problem;
    unsigned splits, steps_per_split;
};

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT) split_k(const __grid_constant__ Arguments a, const __grid_constant__ TensorMaps maps) {
    prepare_stages(maps);
    follow_previous_kernel();
    const Problem &p = a.problem;
    const unsigned column_tiles = (p.n + TILE_N - 1) / TILE_N;
    const unsigned top = blockIdx.x / column_tiles * TILE_M, left = blockIdx.x % column_tiles * TILE_N;
    const unsigned term = blockIdx.y * a.steps_per_split * TILE_K;
    Tiles{a.a, a.b, maps, p, left, term, min(a.steps_per_split, (p.k - term + TILE_K - 1) / TILE_K), 0, top}.multiply();

    const unsigned across = threadIdx.x % TILE_ACROSS * WIDTH, down = threadIdx.x / TILE_ACROSS;
    if (left + across >= p.n || down >= TILE_DOWN) return;
    for (unsigned row = down; row < TILE_M && top + row < p.m; row += TILE_DOWN) {
        const unsigned at = stored_row<RESULT_FORM>(top + row) * p.n + left + across;
        if (a.splits == 1) store_floats(a.result + at, tile_result(row, across));
        else store(a.scratch.workspace + blockIdx.y * p.m * p.n + at, tile_result(row, across));
    }
}

extern "C" __global__ void __launch_bounds__(1024) split_k_sum(const __grid_constant__ Arguments a) {
    follow_previous_kernel();
    const unsigned count = a.problem.m * a.problem.n, i = blockIdx.x * blockDim.x + threadIdx.x;
    const float sum = column_sum(a.scratch.workspace, a.splits, count, i);
    if (threadIdx.y == 0 && i < count) narrow(a.result[i], sum);
}
