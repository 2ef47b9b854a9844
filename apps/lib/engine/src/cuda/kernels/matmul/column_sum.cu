// The sum down one column of a dense matrix, for the first row of a block of [columns, rows].
__device__ float column_sum(const float *matrix, unsigned rows, unsigned columns, unsigned column) {
    __shared__ float partial[1024];
    const unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
    float sum = 0.0f;
#pragma unroll 8
    for (unsigned row = column < columns ? threadIdx.y : rows; row < rows; row += blockDim.y) sum += matrix[row * columns + column];
    for (unsigned half = blockDim.y / 2; half > 0; half /= 2) {
        if (threadIdx.y >= half && threadIdx.y < 2 * half) partial[thread] = sum;
        __syncthreads();
        if (threadIdx.y < half) sum += partial[thread + half * blockDim.x];
    }
    return sum;
}
