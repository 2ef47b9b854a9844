// Adds up the sums that the blocks of a weight gradient have left in the workspace as [split][channel][tap].

#if defined(WEIGHT_GRADIENT)
extern "C" __global__ void __launch_bounds__(1024) depthwise_weight_sum(const __grid_constant__ Arguments a) {
    __shared__ float parts[32][32];
    const unsigned weights = a.channels * TAPS, weight = blockIdx.x * 32 + threadIdx.x;
    follow_previous_kernel();
    float sum = 0.0f;
#pragma unroll 4
    for (unsigned split = threadIdx.y; weight < weights && split < a.splits; split += blockDim.y) sum += a.scratch.workspace[split * weights + weight];
    parts[threadIdx.y][threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.y > 0 || weight >= weights) return;
    for (unsigned part = 1; part < blockDim.y; part++) sum += parts[part][threadIdx.x];
    static_cast<float *>(a.operand[INPUTS])[weight] = sum;
}
#endif
