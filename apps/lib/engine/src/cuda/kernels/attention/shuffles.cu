// What `tf32.cu` does, for GPUs that have no such tensor cores. It is slow, and rounds nothing.

__device__ unsigned to_tf32(unsigned bits) { return bits; }

__device__ void multiply_tf32(float (&sum)[4], unsigned a0, unsigned a1, unsigned a2, unsigned a3, unsigned b0, unsigned b1) {
    const auto from = [](unsigned quad, unsigned seat, unsigned bits) { return __uint_as_float(__shfl_sync(~0u, bits, 4 * quad + seat)); };
    const unsigned quad = threadIdx.x % 32 / 4, column = threadIdx.x % 4 * 2;
#pragma unroll 1
    for (int term = 0; term < 8; term++) {
        const float upper = from(quad, term % 4, term < 4 ? a0 : a2), lower = from(quad, term % 4, term < 4 ? a1 : a3);
        const float left = from(column, term % 4, term < 4 ? b0 : b1), right = from(column + 1, term % 4, term < 4 ? b0 : b1);
        sum[0] += upper * left, sum[1] += upper * right, sum[2] += lower * left, sum[3] += lower * right;
    }
}
