// An expression over whole tensors, in one pass over memory.

struct Arguments {
    void *operand[OPERANDS];
    Scratch scratch;
    Layout layout;
    // Reductions also combine `groups` neighbouring outer positions, each of which has `splits` blocks.
    unsigned column_tiles, groups, splits;
};

extern "C" __global__ void __launch_bounds__(256, RESIDENT) map(const __grid_constant__ Arguments a) {
    const unsigned outer = blockIdx.x / a.column_tiles * a.groups + blockIdx.y / a.splits, split = blockIdx.y % a.splits;
    const unsigned column = (blockIdx.x % a.column_tiles * blockDim.x + threadIdx.x) * WIDTH;
    follow_previous_kernel();
    Expression<Arguments> expression(a, outer, column);
    apply_to_rows<false>(expression, split, a.splits);
    expression.finish(a.scratch);
}
