// The pieces of a matmul's operands that a block keeps in shared memory, and how threads fetch them.
//
// An operand is a matrix of ELEMENT with dense rows, read A_WIDTH or B_WIDTH elements at a time. Its
// rows run along the terms if A_DEEP or B_DEEP. A_FORM and B_FORM say where its elements lie, which is
// how a convolution becomes a matmul with no copy of its patches:
//   PLAIN     rows a pitch apart
//   PATCHES   row: a pixel; column: a tap and one of CHANNELS; the value under that tap
//   MIRRORED  the same for the window turned round, as a gradient needs it; the stride is one
//   FILTERS   row: a tap and one of CHANNELS filters, of weights stored as [filter][tap][column]
//
// Patches are fetched once for each tap. If the image keeps its size, a HALO of pixels before and after the
// tile's own avoids that: the terms are then the channels, each tap reads the same piece some rows further
// on, and the second operand has a piece for each tap.

enum Form { PLAIN, PATCHES, MIRRORED, FILTERS };

constexpr int THREADS = 32 * WARPS_M * WARPS_N * WARPS_K;
// The elements in 16 bytes, and in the 128 that make one row of a swizzled slab.
constexpr int CHUNK = 16 / sizeof(ELEMENT), SLAB = 8 * CHUNK;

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

constexpr int TAPS = HALO > 0 ? SIZE * SIZE : 1, DIRECTION = A_FORM == MIRRORED ? -1 : 1;

// The pixel under one tap of the window at another.
struct Source {
    unsigned pixel;
    bool is_inside;

    __device__ Source(const Problem &p, unsigned at, unsigned tap) {
        const unsigned line = p.width.divide(at), image = p.height.divide(line);
        const unsigned y = (line - image * p.height.value) * STRIDE + DIRECTION * (int(tap / SIZE) - PADDING);
        const unsigned x = (at - line * p.width.value) * STRIDE + DIRECTION * (int(tap % SIZE) - PADDING);
        pixel = (image * p.source_height + y) * p.source_width + x, is_inside = y < p.source_height && x < p.source_width;
    }
};

extern __shared__ __align__(1024) float shared_floats[];

__device__ unsigned shared_address(const void *at) { return __cvta_generic_to_shared(at); }

// LENGTH of an operand's rows or columns, by TILE_K terms.
template <int LENGTH, bool DEEP, int COUNT, Form FORM> struct Piece {
    static constexpr bool IS_DEEP = DEEP;
    static constexpr int HEIGHT = DEEP ? TILE_K : LENGTH, BREADTH = DEEP ? LENGTH : TILE_K;
    static constexpr int PITCH = BREADTH + (SWIZZLED ? 0 : DEEP ? 8 : CHUNK), ELEMENTS = HEIGHT * PITCH;
    static constexpr int ACROSS = BREADTH / COUNT, DOWN = THREADS / ACROSS;

    // Padding keeps a warp's accesses in different banks. So does swizzling, which cuts the piece into
    // slabs, and permutes the chunks within each row of a slab.
    __device__ static unsigned place(unsigned row, unsigned column) {
        return SWIZZLED ? (column / SLAB * HEIGHT + row) * SLAB + (column % SLAB ^ row % 8 * CHUNK) : row * PITCH + column;
    }

    // Starts copying the piece at `start` along the operand's `length` and at `term`. What lies
    // outside the operand arrives as zero.
    __device__ static void fetch(ELEMENT *piece, const ELEMENT *operand, const Problem &p, unsigned pitch, unsigned start, unsigned length, unsigned term) {
        constexpr int PASSES = (HEIGHT + DOWN - 1) / DOWN, BYTES = COUNT * sizeof(ELEMENT);
        const unsigned across = threadIdx.x % ACROSS * COUNT, down = threadIdx.x / ACROSS;
        const unsigned column = (DEEP ? start : term) + across, tap = column / CHANNELS;
        const auto is_mine = [&](int pass) { return (pass + 1) * DOWN <= HEIGHT || down + pass * DOWN < HEIGHT; };
        if (THREADS % ACROSS != 0 && down >= DOWN) return;
        // No asynchronous copy is as short as one half, so those pass through registers.
        ELEMENT held[PASSES];
        UNROLLED for (int pass = 0; pass < PASSES; pass++) {
            if (!is_mine(pass)) break;
            const unsigned row = (DEEP ? term : start) + down + pass * DOWN;
            bool inside = row < (DEEP ? p.k : length) && column < (DEEP ? length : p.k);
            unsigned at = stored_row<FORM>(row) * pitch + column;
            if (FORM == PATCHES || FORM == MIRRORED) {
                const Source source(p, row, tap);
                inside = inside && source.is_inside, at = source.pixel * CHANNELS + column % CHANNELS;
            }
            const unsigned to = shared_address(piece + place(down + pass * DOWN, across)), bytes = inside ? BYTES : 0;
            const ELEMENT *from = operand + (inside ? at : 0);
            if constexpr (BYTES == 2) {
                held[pass] = inside ? *from : ELEMENT();
            } else if constexpr (BYTES == 16 && (FORM == PLAIN || FORM == FILTERS)) {
                asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes));
            } else {
                // Patches overlap, so they are worth keeping in the first-level cache.
                asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;" ::"r"(to), "l"(from), "r"(bytes), "n"(BYTES));
            }
        }
        if (BYTES == 2) UNROLLED for (int pass = 0; pass < PASSES; pass++) {
            if (is_mine(pass)) piece[place(down + pass * DOWN, across)] = held[pass];
        }
    }
};

using PieceA = Piece<TILE_M + 2 * HALO, A_DEEP, A_WIDTH, (HALO > 0 ? PLAIN : A_FORM)>;
using PieceB = Piece<TILE_N, B_DEEP, B_WIDTH, B_FORM>;

// Pairs of pieces are numbered by their turn, and go round STAGES places.
__device__ ELEMENT *piece_of_a(unsigned turn) { return reinterpret_cast<ELEMENT *>(shared_floats) + turn % STAGES * (PieceA::ELEMENTS + TAPS * PieceB::ELEMENTS); }
__device__ ELEMENT *piece_of_b(unsigned turn, int tap = 0) { return piece_of_a(turn) + PieceA::ELEMENTS + tap * PieceB::ELEMENTS; }

// Which pieces to fetch at one turn.
struct Wanted {
    unsigned turn, row, column, term;
    // False if the place still holds the same piece.
    bool needs_b;
};

// A thread's share of its warp's results, in blocks of 16 × 8.
constexpr int SUMS_DOWN = TILE_M / WARPS_M / 16, SUMS_ACROSS = TILE_N / WARPS_N / 8;
using Sums = float[SUMS_DOWN][SUMS_ACROSS][4];
