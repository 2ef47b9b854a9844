// One block's tiles of a matmul on the tensor cores.
//
// A block computes TILE_M × TILE_N results, TILE_K terms at a time, while the next STAGES - 1 pieces of
// both operands are on their way to shared memory. A PERSISTENT block goes on down its column of tiles,
// so that the next one's pieces arrive during the last one's epilogue.
//
// A finished tile waits RESULT_AT bytes into shared memory, as STAGED. It is handed on rounded to HANDED.

// The padding keeps a warp's accesses to shared memory in different banks.
constexpr int RESULT_PITCH = TILE_N + 8;

__device__ STAGED *staged(unsigned part, unsigned row, unsigned column) {
    return reinterpret_cast<STAGED *>(shared_floats + RESULT_AT / 4) + (part * TILE_M + row) * RESULT_PITCH + column;
}

template <typename T> __device__ void store_pair(T *at, float low, float high) {
    if constexpr (sizeof(T) == 4) *reinterpret_cast<float2 *>(at) = make_float2(low, high);
    else *reinterpret_cast<unsigned *>(at) = pair_of<T>(low, high);
}

struct Tiles {
    const ELEMENT *a, *b;
    const TensorMaps &maps;
    const Problem &p;
    // Each is summed over `steps` pieces from `term`. The next is `row_stride` further down.
    const unsigned column, term, steps, row_stride;
    // Those of the next pieces to fetch.
    unsigned row, step = 0, fetched = 0;
    unsigned turn = 0;

    // Leaves the next tile in shared memory.
    __device__ void multiply() {
        Sums sums = {};
        multiply_pieces(sums, p, row, turn, steps, [this] { fetch_next(); });
        if (PERSISTENT) turn += steps;
        // Otherwise the result takes the place of the pieces.
        else __syncthreads();

        const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
        const int top = warp % WARPS_M * SUMS_DOWN * 16, left = warp / WARPS_M % WARPS_N * SUMS_ACROSS * 8;
        STAGED *corner = staged(warp / (WARPS_M * WARPS_N), top + lane / 4, left + lane % 4 * 2);
        UNROLLED for (int i = 0; i < 2 * SUMS_DOWN; i++) {
            UNROLLED for (int j = 0; j < SUMS_ACROSS; j++) {
                const float *pair = &sums[i / 2][j][i % 2 * 2];
                store_pair(corner + 8 * i * RESULT_PITCH + 8 * j, pair[0], pair[1]);
            }
        }
        __syncthreads();
    }

    __device__ void fetch_next() {
        if (PERSISTENT ? row >= p.m : step >= steps) return;
        const bool holds_b = PERSISTENT && fetched >= STAGES && STAGES % steps == 0;
        fetch_pieces(a, b, maps, p, {PERSISTENT ? fetched++ : step, row, column, term + step * TILE_K, !holds_b});
        if (++step == steps && PERSISTENT) step = 0, row += row_stride;
    }
};

// Threads take the finished tile as packs of columns, TILE_DOWN rows at a time.
constexpr int TILE_ACROSS = TILE_N / WIDTH, TILE_DOWN = THREADS / TILE_ACROSS;

__device__ Pack tile_result(unsigned row, unsigned column) {
    Pack sum = load_floats(staged(0, row, column));
    UNROLLED for (int part = 1; part < WARPS_K; part++) {
        const Pack more = load_floats(staged(part, row, column));
        FOR_LANES(l) sum.lane[l] += more.lane[l];
    }
    return sizeof(STAGED) == 2 ? sum : rounded<HANDED>(sum);
}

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
