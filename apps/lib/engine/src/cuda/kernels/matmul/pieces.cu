// The pieces of a matmul's operands that a block keeps in shared memory, and how threads fetch them.
//
// Patches are fetched once for each tap. If the image keeps its size, a HALO of pixels before and after the
// tile's own avoids that: the terms are then the channels, each tap reads the same piece some rows further
// on, and the second operand has a piece for each tap.

// The elements in the 128 bytes that make one row of a swizzled slab.
constexpr int SLAB = 8 * CHUNK;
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
