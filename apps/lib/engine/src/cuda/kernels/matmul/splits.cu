// A matmul with few results and many terms, as a weight gradient is. Blocks share out the terms,
// and a second kernel adds up their parts in a fixed order. The result is dense.

struct Arguments {
    const ELEMENT *a, *b;
    RESULT *result;
    Scratch scratch;
    Problem problem;
    unsigned splits, steps_per_split;
};

// A lone part is the result.
__device__ void store_part(const Arguments &a, unsigned at, Pack part) {
    if (a.splits == 1) store_floats(a.result + at, part);
    else store(a.scratch.workspace + blockIdx.y * a.problem.m * a.problem.n + at, part);
}

extern "C" __global__ void __launch_bounds__(1024) split_k_sum(const __grid_constant__ Arguments a) {
    follow_previous_kernel();
    const unsigned count = a.problem.m * a.problem.n, i = blockIdx.x * blockDim.x + threadIdx.x;
    const float sum = column_sum(a.scratch.workspace, a.splits, count, i);
    if (threadIdx.y == 0 && i < count) narrow(a.result[i], sum);
}
