// A matmul whose blocks each sum all the terms of their tiles.

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT) matmul(const __grid_constant__ Arguments a, const __grid_constant__ TensorMaps maps) {
    const Problem &p = a.problem;
    const unsigned column_tiles = (p.n + TILE_N - 1) / TILE_N, row_block = blockIdx.x / column_tiles;
    const unsigned left = blockIdx.x % column_tiles * TILE_N, row_stride = a.row_blocks * TILE_M;
    const auto rows_from = [](unsigned top) { return [top](unsigned row) { return top + row; }; };

    unsigned top = row_block * TILE_M;
    Tiles tiles{a.a, a.b, maps, p, left, 0, (p.k + TILE_K - 1) / TILE_K, row_stride, top};
    prepare_stages(maps);
    follow_previous_kernel();
    prefetch_rows<TILE_M>(a, left, rows_from(top));
    // Coming first, a lone tile has the registers that the expression's constants would take.
    if (!PERSISTENT) tiles.multiply();

    Expression<Arguments> expression(a, 0, left + own_column());
    do {
        if (PERSISTENT) tiles.multiply(), prefetch_rows<TILE_M>(a, left, rows_from(top + row_stride));
        apply_to_result<TILE_M>(expression, rows_from(top));
    } while (PERSISTENT && (top += row_stride) < p.m);
    leave_sums(expression, row_block, left);
}
