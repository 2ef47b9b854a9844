// Applies an expression to a block's share of the rows, UNROLL of them at a time for each thread. The
// next rows are loaded before these are computed, so that memory is never idle.

// With IN_STEP, threads that have no row take part too.
template <bool IN_STEP, typename Arguments> __device__ __forceinline__ void apply_to_rows(Expression<Arguments> &expression, unsigned split, unsigned splits) {
    const unsigned all = expression.a.layout.rows, rows = expression.active() ? all : 0;
    const unsigned batch = blockDim.y * UNROLL, step = splits * batch;
    Loaded next[UNROLL] = {};
    const auto load_from = [&](unsigned first) {
        // Past the end this reads the last row again, which takes fewer instructions than a test for each.
        if (first < rows) UNROLLED for (int u = 0; u < UNROLL; u++) next[u] = expression.load_row(min(first + u * blockDim.y + threadIdx.y, all - 1));
        // The compiler moves those loads down to the first barrier, so the cache must have the rows by then.
        if (IN_STEP) UNROLLED for (int u = 0; u < UNROLL; u++) {
            if (const unsigned row = first + step + u * blockDim.y + threadIdx.y; row < rows) expression.prefetch_row(row);
        }
    };
    load_from(split * batch);
#pragma unroll 1
    for (unsigned first = split * batch; first < all; first += step) {
        Loaded loaded[UNROLL];
        UNROLLED for (int u = 0; u < UNROLL; u++) loaded[u] = next[u];
        load_from(first + step);
        UNROLLED for (int u = 0; u < UNROLL; u++) {
            const unsigned row = first + u * blockDim.y + threadIdx.y;
            if (IN_STEP || row < rows) expression.apply(row, loaded[u], {}, row < rows);
        }
    }
}
