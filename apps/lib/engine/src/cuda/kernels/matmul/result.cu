// A tile's TILE_M × TILE_N results, on their way from the registers of WARPS_M × WARPS_N × WARPS_K warps
// to whatever stores them. They wait RESULT_AT bytes into shared memory, as STAGED, and are handed on
// rounded to HANDED.

constexpr int THREADS = 32 * WARPS_M * WARPS_N * WARPS_K;

// A thread's share of its warp's results, in blocks of 16 × 8.
constexpr int SUMS_DOWN = TILE_M / WARPS_M / 16, SUMS_ACROSS = TILE_N / WARPS_N / 8;
using Sums = float[SUMS_DOWN][SUMS_ACROSS][4];

// The padding keeps a warp's accesses to shared memory in different banks.
constexpr int RESULT_PITCH = TILE_N + 8;

__device__ STAGED *staged(unsigned part, unsigned row, unsigned column) {
    return reinterpret_cast<STAGED *>(shared_floats + RESULT_AT / 4) + (part * TILE_M + row) * RESULT_PITCH + column;
}

__device__ void stage(const Sums &sums) {
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
    const int top = warp % WARPS_M * SUMS_DOWN * 16, left = warp / WARPS_M % WARPS_N * SUMS_ACROSS * 8;
    STAGED *corner = staged(warp / (WARPS_M * WARPS_N), top + lane / 4, left + lane % 4 * 2);
    UNROLLED for (int i = 0; i < 2 * SUMS_DOWN; i++) {
        UNROLLED for (int j = 0; j < SUMS_ACROSS; j++) {
            const float *pair = &sums[i / 2][j][i % 2 * 2];
            store_pair(corner + 8 * i * RESULT_PITCH + 8 * j, pair[0], pair[1]);
        }
    }
}

// A TEAM of threads takes its results as packs of columns, TILE_DOWN rows at a time.
constexpr int TILE_ACROSS = TILE_N / WIDTH, TILE_DOWN = TEAM / TILE_ACROSS;

__device__ unsigned own_column() { return threadIdx.x % TEAM % TILE_ACROSS * WIDTH; }
__device__ unsigned own_row() { return threadIdx.x % TEAM / TILE_ACROSS; }

__device__ Pack tile_result(unsigned row, unsigned column) {
    Pack sum = load_floats(staged(0, row, column));
    UNROLLED for (int part = 1; part < WARPS_K; part++) {
        const Pack more = load_floats(staged(part, row, column));
        FOR_LANES(l) sum.lane[l] += more.lane[l];
    }
    return sizeof(STAGED) == 2 ? sum : rounded<HANDED>(sum);
}
