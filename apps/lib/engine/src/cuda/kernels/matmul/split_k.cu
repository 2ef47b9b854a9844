// One tile of one part of a split matmul, whose result is in RESULT_FORM.

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT) split_k(const __grid_constant__ Arguments a, const __grid_constant__ TensorMaps maps) {
    prepare_stages(maps);
    follow_previous_kernel();
    const Problem &p = a.problem;
    const unsigned column_tiles = (p.n + TILE_N - 1) / TILE_N;
    const unsigned top = blockIdx.x / column_tiles * TILE_M, left = blockIdx.x % column_tiles * TILE_N;
    const unsigned term = blockIdx.y * a.steps_per_split * TILE_K;
    Tiles{a.a, a.b, maps, p, left, term, min(a.steps_per_split, (p.k - term + TILE_K - 1) / TILE_K), 0, top}.multiply();

    const unsigned across = own_column(), down = own_row();
    if (left + across >= p.n || down >= TILE_DOWN) return;
    for (unsigned row = down; row < TILE_M && top + row < p.m; row += TILE_DOWN) {
        store_part(a, stored_row<RESULT_FORM>(top + row) * p.n + left + across, tile_result(row, across));
    }
}
