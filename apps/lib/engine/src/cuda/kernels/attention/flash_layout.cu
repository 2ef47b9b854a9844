// Where the scores of `flash.cu` lie among a warp's threads, and its tiles in shared memory.
//
// Each of WARPS warps has 16 rows of COLUMNS scores. A tile's rows are padded with zeros to DEPTH.

constexpr int GROUPS = COLUMNS / 8, ROWS = 16 * WARPS, STEPS = DEPTH / 8;
// The gap spreads a fragment over all banks.
constexpr int PITCH = DEPTH + 16 / sizeof(ELEMENT);

// A thread has element `i` of each group of eight columns. The four threads of a quad share two rows.
__device__ unsigned quad() { return threadIdx.x % 32 / 4; }
__device__ unsigned seat() { return threadIdx.x % 4; }
__device__ unsigned row_of(int half) { return threadIdx.x / 32 * 16 + quad() + 8 * half; }
__device__ unsigned column_of(int group, int i) { return 8 * group + 2 * seat() + i % 2; }

#define FOR_SCORES(g, i) UNROLLED for (int g = 0; g < GROUPS; g++) UNROLLED for (int i = 0; i < 4; i++)
