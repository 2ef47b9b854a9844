// Where the scores of `flash.cu` lie among a warp's threads, and how its tiles move to and from
// shared memory. A tile's rows are padded with zeros to DEPTH, and are copied asynchronously if ASYNC.

constexpr int THREADS = 32 * WARPS * TEAMS, WARP_ROWS = 16 * SLABS, ROWS = WARP_ROWS * WARPS;
constexpr int GROUPS = COLUMNS / 8, STEPS = DEPTH / 8, PACKS = DEPTH / WIDTH;
// The gap spreads a fragment over all banks.
constexpr int PITCH = DEPTH + 16 / sizeof(ELEMENT);

// A thread has four elements `i` of each group `g` of eight columns, in each slab `m` of 16 rows. They are
// in two rows, which the four threads of a quad share. So a thread's rows `r` are `2 * m + i / 2`.
using Scores = float[SLABS][GROUPS][4];
using Sums = float[SLABS][STEPS][4];

__device__ unsigned quad() { return threadIdx.x % 32 / 4; }
__device__ unsigned seat() { return threadIdx.x % 4; }
__device__ unsigned warp_top() { return (TEAMS > 1 ? threadIdx.x / 32 % WARPS : threadIdx.x / 32) * WARP_ROWS; }
__device__ unsigned row_of(int r) { return warp_top() + quad() + 8 * r; }
__device__ unsigned column_of(int g, int i) { return 8 * g + 2 * seat() + i % 2; }

#define FOR_SLABS(m) UNROLLED for (int m = 0; m < SLABS; m++)
#define FOR_ROWS(r) UNROLLED for (int r = 0; r < 2 * SLABS; r++)
#define FOR_COLUMNS(g, i) UNROLLED for (int g = 0; g < GROUPS; g++) UNROLLED for (int i = 0; i < 2; i++)
#define FOR_SUMS(s, i) UNROLLED for (int s = 0; s < STEPS; s++) UNROLLED for (int i = 0; i < 2; i++)
#define AT(all, r, g, i) all[(r) / 2][g][(r) % 2 * 2 + (i)]

#if defined(HALF) && WIDTH > 1
using Piece = Words;
#else
using Piece = PackOf<ELEMENT>;
#endif

// Starts copying COUNT rows of one head, of which the first `valid` exist. The others become zeros.
template <int COUNT> __device__ void fetch(ELEMENT *tile, const ELEMENT *rows, unsigned pitch, unsigned valid) {
#if ASYNC
    constexpr int DOWN = THREADS / PACKS;
    const unsigned down = threadIdx.x / PACKS, column = threadIdx.x % PACKS * WIDTH;
    const unsigned to = __cvta_generic_to_shared(tile + down * PITCH + column);
    const ELEMENT *from = rows + (down * pitch + column);
    if (THREADS % PACKS != 0 && down >= DOWN) return;
    UNROLLED for (int row = 0; row < COUNT; row += DOWN, from += DOWN * pitch) {
        if (row + DOWN > COUNT && row + down >= COUNT) break;
        const bool exists = row + down < valid && (HEAD == DEPTH || column < HEAD);
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to + unsigned(row * PITCH * sizeof(ELEMENT))), "l"(from), "r"(exists ? 16 : 0) : "memory");
    }
#else
    for (unsigned pack = threadIdx.x; pack < COUNT * PACKS; pack += THREADS) {
        const unsigned row = pack / PACKS, column = pack % PACKS * WIDTH;
        Piece values = {};
        if (row < valid && column < HEAD) values = *reinterpret_cast<const Piece *>(rows + row * pitch + column);
        *reinterpret_cast<Piece *>(tile + row * PITCH + column) = values;
    }
#endif
}

// Afterwards all that the block has fetched is there, and the tiles that it has read are free.
__device__ void await_tiles() {
#if ASYNC
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
    __syncthreads();
}

// Writes those of the warp's rows that are among the block's first `valid`. They pass through the warp's
// own rows of `tile`, so that they leave in whole packs.
__device__ void write(ELEMENT *rows, unsigned pitch, unsigned valid, const Sums &sums, ELEMENT *tile) {
    __syncwarp();
    FOR_ROWS(r) UNROLLED for (int s = 0; s < STEPS; s++) store_pair(tile + row_of(r) * PITCH + column_of(s, 0), AT(sums, r, s, 0), AT(sums, r, s, 1));
    __syncwarp();
    constexpr int ACROSS = HEAD / WIDTH;
#pragma unroll 4
    for (unsigned pack = threadIdx.x % 32; pack < WARP_ROWS * ACROSS; pack += 32) {
        const unsigned row = warp_top() + pack / ACROSS, column = pack % ACROSS * WIDTH;
        const Piece values = *reinterpret_cast<const Piece *>(tile + row * PITCH + column);
        if (row < valid) *reinterpret_cast<Piece *>(rows + row * pitch + column) = values;
    }
}
