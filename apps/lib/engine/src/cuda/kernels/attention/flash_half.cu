// The two products of `flash.cu`, sixteen terms at a time in the 16-bit type that PTX calls HALF.

// What a 16 × 16 block of a tile is to a product. Its four 8 × 8 matrices are loaded in the order in which
// the tensor cores want them in registers.
enum Role { FIRST_FACTOR, SECOND_FACTOR, SECOND_FACTOR_TRANSPOSED };

// A thread gets two neighbours from a row of each matrix or, if that is transposed, from a column.
template <Role ROLE> __device__ void load_block(unsigned (&to)[4], const ELEMENT *tile, int top, int left) {
    const unsigned lane = threadIdx.x % 32, odd = lane / 8 % 2 * 8, late = lane / 16 * 8;
    const unsigned place = ROLE == SECOND_FACTOR ? (lane % 8 + late) * PITCH + odd : (lane % 8 + odd) * PITCH + late;
    const unsigned from = unsigned(__cvta_generic_to_shared(tile)) + 2 * place + 2 * (top * PITCH + left);
    if (ROLE == SECOND_FACTOR_TRANSPOSED) {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];" : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : "r"(from) : "memory");
    } else {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];" : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : "r"(from) : "memory");
    }
}

// The warp's rows of a tile. If HELD they are read once, and stay in registers.
struct OwnRows {
    const ELEMENT *tile;
    unsigned held[SLABS][STEPS / 2][4];

    __device__ OwnRows(const ELEMENT *tile) : tile(tile) {
        if (HELD) FOR_SLABS(m) UNROLLED for (int s = 0; s < STEPS; s += 2) load_block<FIRST_FACTOR>(held[m][s / 2], tile + warp_top() * PITCH, 16 * m, 8 * s);
    }
};

// The product of each of the warp's rows with each of COLUMNS others.
__device__ void products(Scores &scores, const OwnRows &own, const ELEMENT *others) {
    FOR_ROWS(r) FOR_COLUMNS(g, i) AT(scores, r, g, i) = 0.0f;
    UNROLLED for (int s = 0; s < STEPS; s += 2) {
        unsigned rows[SLABS][4], block[4];
        FOR_SLABS(m) {
            if (HELD) UNROLLED for (int i = 0; i < 4; i++) rows[m][i] = own.held[m][s / 2][i];
            else load_block<FIRST_FACTOR>(rows[m], own.tile + warp_top() * PITCH, 16 * m, 8 * s);
        }
        UNROLLED for (int g = 0; g < GROUPS; g += 2) {
            load_block<SECOND_FACTOR>(block, others, 8 * g, 8 * s);
            FOR_SLABS(m) {
                multiply_halves(scores[m][g], rows[m], block[0], block[1]);
                multiply_halves(scores[m][g + 1], rows[m], block[2], block[3]);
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
            load_block<SECOND_FACTOR_TRANSPOSED>(block, others, 8 * g, 8 * s);
            FOR_SLABS(m) {
                multiply_halves(sums[m][s], rounded[m], block[0], block[1]);
                multiply_halves(sums[m][s + 1], rounded[m], block[2], block[3]);
            }
        }
    }
}
