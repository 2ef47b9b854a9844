// An expression that combines rows, such as a norm or a softmax, in one pass over memory.

struct Arguments {
    void *operand[OPERANDS];
    Scratch scratch;
    Layout layout;
    unsigned splits;
};

extern "C" __global__ void __launch_bounds__(BLOCK_THREADS, RESIDENT) row_map(const __grid_constant__ Arguments a) {
    follow_previous_kernel();
    Expression<Arguments> expression(a, blockIdx.x, threadIdx.x * WIDTH);
    apply_to_rows<true>(expression, blockIdx.y, gridDim.y);
    expression.leave_totals(a.scratch);
}
