// Adds up what the blocks of `row_map` have left of each reduction.

#if REDUCTIONS > 0
extern "C" __global__ void __launch_bounds__(256) row_map_totals(const __grid_constant__ Arguments a) {
    follow_previous_kernel();
    Expression<Arguments>(a, blockIdx.x, (blockIdx.y * blockDim.x + threadIdx.x) * WIDTH).gather_totals(a.scratch, a.splits);
}
#endif
