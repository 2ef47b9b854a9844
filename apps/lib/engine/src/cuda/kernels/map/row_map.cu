// An expression that combines rows, such as a norm or a softmax, in one pass over memory.

struct Arguments {
    void *operand[OPERANDS];
    Scratch scratch;
    Layout layout;
    unsigned splits;
};

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) row_map(const __grid_constant__ Arguments a) {
    constexpr int DOWN = BLOCK_THREADS / ROW_THREADS;
    follow_previous_kernel();
    Expression<Arguments> expression(a, blockIdx.x, threadIdx.x * WIDTH);
    const unsigned rows = expression.active() ? a.layout.rows : 0;
    for (unsigned first = blockIdx.y * DOWN; first < a.layout.rows; first += gridDim.y * DOWN) {
        const unsigned row = first + threadIdx.y;
        expression.apply(row, row < rows ? expression.load_row(row) : Loaded{}, {}, row < rows);
    }
    expression.leave_totals(a.scratch);
}
