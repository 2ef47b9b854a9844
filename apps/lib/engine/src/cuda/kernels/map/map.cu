// An expression over whole tensors, in one pass over memory.

struct Arguments {
    void *operand[OPERANDS];
    Scratch scratch;
    Layout layout;
    unsigned column_tiles;
};

extern "C" __global__ void __launch_bounds__(256) map(const __grid_constant__ Arguments a) {
    follow_previous_kernel();
    Expression<Arguments> expression(a, blockIdx.x / a.column_tiles, (blockIdx.x % a.column_tiles * blockDim.x + threadIdx.x) * WIDTH);
    const unsigned rows = expression.active() ? a.layout.rows : 0;
    for (unsigned first = blockIdx.y * blockDim.y * UNROLL + threadIdx.y; first < rows; first += gridDim.y * blockDim.y * UNROLL) {
        Loaded loaded[UNROLL];
        UNROLLED for (int u = 0; u < UNROLL; u++) {
            if (first + u * blockDim.y < rows) loaded[u] = expression.load_row(first + u * blockDim.y);
        }
        UNROLLED for (int u = 0; u < UNROLL; u++) {
            if (first + u * blockDim.y < rows) expression.apply(first + u * blockDim.y, loaded[u]);
        }
    }
    expression.finish(a.scratch);
}
