// One block's tile of a matmul on the tensor cores, in TF32.
//
// A block computes TILE_M × TILE_N results, TILE_K terms at a time, while the next STAGES - 1
// pieces of both operands are on their way to shared memory. Its warps form a grid of
// WARPS_M × WARPS_N × WARPS_K.
//
// An operand is a matrix with dense rows, read A_WIDTH or B_WIDTH elements at a time. Its rows run
// along the terms if A_DEEP or B_DEEP. A_FORM and B_FORM say where its elements lie, which is how
// a convolution becomes a matmul with no copy of its patches:
//   PLAIN     rows a pitch apart
//   PATCHES   row: a pixel; column: a tap and one of CHANNELS; the value under that tap
//   MIRRORED  the same for the window turned round, as a gradient needs it; the stride is one
//   FILTERS   row: a tap and one of CHANNELS filters, of weights stored as [filter][tap][column]

enum Form { PLAIN, PATCHES, MIRRORED, FILTERS };

constexpr int THREADS = 32 * WARPS_M * WARPS_N * WARPS_K;
// The padding keeps a warp's accesses to shared memory in different banks.
constexpr int RESULT_PITCH = TILE_N + 8;

struct Divisor {
    // 2^32 / value + 1, which divides exactly while the dividend times the value fits in 32 bits.
    unsigned value, inverse;

    __device__ unsigned divide(unsigned number) const { return value == 1 ? number : __umulhi(number, inverse); }
};

struct Problem {
    unsigned m, n, k, a_pitch, b_pitch;
    // The image that patches are taken from, and the pixels that they are taken at.
    unsigned source_height, source_width;
    Divisor height, width;
};

template <Form FORM> __device__ unsigned stored_row(unsigned row) {
    return FORM == FILTERS ? row % CHANNELS * (SIZE * SIZE) + row / CHANNELS : row;
}

__device__ unsigned shared_address(const float *at) { return __cvta_generic_to_shared(at); }

// A piece of an operand in shared memory: LENGTH of its rows or columns, by TILE_K terms.
template <int LENGTH, bool DEEP, int COUNT, Form FORM> struct Piece {
    static constexpr int HEIGHT = DEEP ? TILE_K : LENGTH, BREADTH = DEEP ? LENGTH : TILE_K;
    static constexpr int PITCH = BREADTH + (DEEP ? 8 : 4), FLOATS = HEIGHT * PITCH;
    static constexpr int ACROSS = BREADTH / COUNT, DOWN = THREADS / ACROSS;

    // Starts copying the piece at `start` along the operand's `length` and at `term`. What lies
    // outside the operand arrives as zero.
    __device__ static void fetch(float *piece, const float *operand, const Problem &p, unsigned pitch, unsigned start, unsigned length, unsigned term) {
        const unsigned across = threadIdx.x % ACROSS * COUNT, down = threadIdx.x / ACROSS;
        const unsigned column = (DEEP ? start : term) + across, tap = column / CHANNELS;
        if (THREADS % ACROSS != 0 && down >= DOWN) return;
        UNROLLED for (int pass = 0; pass * DOWN < HEIGHT; pass++) {
            if ((pass + 1) * DOWN > HEIGHT && down + pass * DOWN >= HEIGHT) break;
            const unsigned row = (DEEP ? term : start) + down + pass * DOWN;
            bool inside = row < (DEEP ? p.k : length) && column < (DEEP ? length : p.k);
            unsigned at = stored_row<FORM>(row) * pitch + column;
            if (FORM == PATCHES || FORM == MIRRORED) {
                const unsigned line = p.width.divide(row), image = p.height.divide(line);
                const int sign = FORM == PATCHES ? 1 : -1;
                const unsigned y = (line - image * p.height.value) * STRIDE + sign * (int(tap / SIZE) - PADDING);
                const unsigned x = (row - line * p.width.value) * STRIDE + sign * (int(tap % SIZE) - PADDING);
                inside = inside && y < p.source_height && x < p.source_width;
                at = ((image * p.source_height + y) * p.source_width + x) * CHANNELS + column % CHANNELS;
            }
            const unsigned to = shared_address(piece + (down + pass * DOWN) * PITCH + across), bytes = inside ? 4 * COUNT : 0;
            const float *from = operand + (inside ? at : 0);
            // Patches overlap, so they are worth keeping in the first-level cache.
            if (COUNT == 4 && (FORM == PLAIN || FORM == FILTERS)) {
                asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes));
            } else {
                asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;" ::"r"(to), "l"(from), "r"(bytes), "n"(4 * COUNT));
            }
        }
    }

    // This thread's share of 16 rows or columns by 8 terms, as [near or far term][first or second 8].
    __device__ static void fragment(unsigned (&values)[2][2], const float *piece, int start, int term) {
        const int lane = threadIdx.x % 32;
        if (DEEP) {
            UNROLLED for (int i = 0; i < 4; i++) {
                values[i / 2][i % 2] = __float_as_uint(piece[(term + lane % 4 + i / 2 * 4) * PITCH + start + lane / 4 + i % 2 * 8]);
            }
        } else {
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(values[0][0]), "=r"(values[0][1]), "=r"(values[1][0]), "=r"(values[1][1])
                         : "r"(shared_address(piece + (start + lane % 16) * PITCH + term + lane / 16 * 4))
                         : "memory");
        }
        UNROLLED for (int i = 0; i < 4; i++) values[i / 2][i % 2] = to_tf32(values[i / 2][i % 2]);
    }
};

using PieceA = Piece<TILE_M, A_DEEP, A_WIDTH, A_FORM>;
using PieceB = Piece<TILE_N, B_DEEP, B_WIDTH, B_FORM>;

extern __shared__ __align__(16) float shared_floats[];

// Leaves in shared memory the tile at `row` and `column`, summed over `steps` pieces from `term`.
__device__ void multiply_tile(const float *a, const float *b, const Problem &p, unsigned row, unsigned column, unsigned term, int steps) {
    constexpr int DOWN = TILE_M / WARPS_M / 16, ACROSS = TILE_N / WARPS_N / 16;
    const int warp = threadIdx.x / 32, lane = threadIdx.x % 32, warp_k = warp / (WARPS_M * WARPS_N);
    const int warp_row = warp % WARPS_M * DOWN * 16, warp_column = warp / WARPS_M % WARPS_N * ACROSS * 16;
    auto stage = [](int step) { return shared_floats + unsigned(step) % STAGES * (PieceA::FLOATS + PieceB::FLOATS); };

    float sums[DOWN][2 * ACROSS][4] = {};
#pragma unroll 1
    for (int step = 1 - STAGES; step < steps; step++) {
        if (step >= 0) {
            asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
            __syncthreads();
        }
        if (const int ahead = step + STAGES - 1; ahead < steps) {
            PieceA::fetch(stage(ahead), a, p, p.a_pitch, row, p.m, term + ahead * TILE_K);
            PieceB::fetch(stage(ahead) + PieceA::FLOATS, b, p, p.b_pitch, column, p.n, term + ahead * TILE_K);
        }
        asm volatile("cp.async.commit_group;" ::: "memory");
        if (step < 0) continue;

        UNROLLED for (int eight = 0; eight < TILE_K / 8 / WARPS_K; eight++) {
            const int k = (eight * WARPS_K + warp_k) * 8;
            unsigned left[DOWN][2][2], right[ACROSS][2][2];
            UNROLLED for (int i = 0; i < DOWN; i++) PieceA::fragment(left[i], stage(step), warp_row + 16 * i, k);
            UNROLLED for (int j = 0; j < ACROSS; j++) PieceB::fragment(right[j], stage(step) + PieceA::FLOATS, warp_column + 16 * j, k);
            UNROLLED for (int i = 0; i < DOWN; i++) {
                UNROLLED for (int j = 0; j < 2 * ACROSS; j++) {
                    multiply_tf32(sums[i][j], left[i][0][0], left[i][0][1], left[i][1][0], left[i][1][1], right[j / 2][0][j % 2], right[j / 2][1][j % 2]);
                }
            }
        }
    }

    __syncthreads();
    float *corner = shared_floats + (warp_k * TILE_M + warp_row + lane / 4) * RESULT_PITCH + warp_column + lane % 4 * 2;
    UNROLLED for (int i = 0; i < 2 * DOWN; i++) {
        UNROLLED for (int j = 0; j < 2 * ACROSS; j++) {
            const float *pair = &sums[i / 2][j][i % 2 * 2];
            *reinterpret_cast<float2 *>(corner + 8 * i * RESULT_PITCH + 8 * j) = make_float2(pair[0], pair[1]);
        }
    }
    __syncthreads();
}

// Threads take the finished tile as packs of columns, TILE_DOWN rows at a time.
constexpr int TILE_ACROSS = TILE_N / WIDTH, TILE_DOWN = THREADS / TILE_ACROSS;

__device__ Pack tile_result(unsigned row, unsigned column) {
    Pack sum = load(shared_floats + row * RESULT_PITCH + column);
    UNROLLED for (int part = 1; part < WARPS_K; part++) {
        const Pack more = load(shared_floats + (part * TILE_M + row) * RESULT_PITCH + column);
        FOR_LANES(l) sum.lane[l] += more.lane[l];
    }
    return sum;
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
