// The two products of `flash.cu`, sixteen terms at a time in the 16-bit type that PTX calls HALF.

// A 16 × 16 block of a tile as four 8 × 8 matrices: the upper and lower left, then the right ones. A thread
// gets two neighbours from a row of each or, if TRANSPOSED, from a column.
template <bool TRANSPOSED> __device__ void load_block(unsigned (&to)[4], const ELEMENT *tile, unsigned top, unsigned left) {
    const unsigned from = __cvta_generic_to_shared(tile + (top + threadIdx.x % 16) * PITCH + left + threadIdx.x % 32 / 16 * 8);
    if (TRANSPOSED) {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];" : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : "r"(from) : "memory");
    } else {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];" : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : "r"(from) : "memory");
    }
}

// A warp adds the product of 16 × 16 values `a` and 16 × 8 values `b` to its sums.
__device__ void multiply_halves(float (&sum)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32." HALF "." HALF ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// The warp's rows of a tile. If HELD they are read once, and stay in registers.
struct OwnRows {
    const ELEMENT *tile;
    unsigned held[SLABS][STEPS / 2][4];

    __device__ OwnRows(const ELEMENT *tile) : tile(tile) {
        if (HELD) FOR_SLABS(m) UNROLLED for (int s = 0; s < STEPS; s += 2) load_block<false>(held[m][s / 2], tile, warp_top() + 16 * m, 8 * s);
    }
};

// The product of each of the warp's rows with each of COLUMNS others.
__device__ void products(Scores &scores, const OwnRows &own, const ELEMENT *others) {
    FOR_ROWS(r) FOR_COLUMNS(g, i) AT(scores, r, g, i) = 0.0f;
    UNROLLED for (int s = 0; s < STEPS; s += 2) {
        unsigned rows[SLABS][4], block[4];
        if (!HELD) FOR_SLABS(m) load_block<false>(rows[m], own.tile, warp_top() + 16 * m, 8 * s);
        UNROLLED for (int g = 0; g < GROUPS; g += 2) {
            load_block<false>(block, others, 8 * g, 8 * s);
            FOR_SLABS(m) {
                multiply_halves(scores[m][g], HELD ? own.held[m][s / 2] : rows[m], block[0], block[2]);
                multiply_halves(scores[m][g + 1], HELD ? own.held[m][s / 2] : rows[m], block[1], block[3]);
            }
        }
    }
}

// Adds COLUMNS rows, so weighted. Two groups of scores already lie as a first factor must.
__device__ void add_rows(Sums &sums, const Scores &weights, const ELEMENT *others) {
    UNROLLED for (int g = 0; g < GROUPS; g += 2) {
        unsigned rounded[SLABS][4], block[4];
        FOR_SLABS(m) UNROLLED for (int i = 0; i < 4; i++) {
            rounded[m][i] = pair_of<ELEMENT>(weights[m][g + i / 2][i % 2 * 2], weights[m][g + i / 2][i % 2 * 2 + 1]);
        }
        UNROLLED for (int s = 0; s < STEPS; s += 2) {
            load_block<true>(block, others, 8 * g, 8 * s);
            FOR_SLABS(m) {
                multiply_halves(sums[m][s], rounded[m], block[0], block[1]);
                multiply_halves(sums[m][s + 1], rounded[m], block[2], block[3]);
            }
        }
    }
}
