// The two products of `flash.cu`, eight terms at a time in TF32.

static_assert(SLABS == 1);

// The warp's rows of a tile.
struct OwnRows {
    const ELEMENT *tile;
};

// The product of each of the warp's rows with each of COLUMNS others.
__device__ void products(Scores &scores, const OwnRows &own, const ELEMENT *others) {
    FOR_ROWS(r) FOR_COLUMNS(g, i) AT(scores, r, g, i) = 0.0f;
    UNROLLED for (int s = 0; s < STEPS; s++) {
        Fragment<4> rows;
        UNROLLED for (int i = 0; i < 4; i++) rows.set(i, widen(own.tile[row_of(i % 2) * PITCH + 8 * s + seat() + i / 2 * 4]));
        UNROLLED for (int g = 0; g < GROUPS; g++) {
            const ELEMENT *other = others + (8 * g + quad()) * PITCH + 8 * s + seat();
            multiply(scores[0][g], rows, other[0], other[4]);
        }
    }
}

// Adds COLUMNS rows, so weighted. A thread's two neighbouring weights serve as terms `seat` and `seat + 4`.
__device__ void add_rows(Sums &sums, const Scores &weights, const ELEMENT *others) {
    Fragment<4> fragments[GROUPS];
    FOR_ROWS(r) FOR_COLUMNS(g, i) fragments[g].set(2 * i + r, AT(weights, r, g, i));
    UNROLLED for (int s = 0; s < STEPS; s++) {
        // The tensor cores round their sums towards zero, so long sums are left to the other cores.
        float part[4] = {};
        UNROLLED for (int g = 0; g < GROUPS; g++) {
            const ELEMENT *rows = others + column_of(g, 0) * PITCH + 8 * s + quad();
            multiply(part, fragments[g], rows[0], rows[PITCH]);
        }
        UNROLLED for (int i = 0; i < 4; i++) sums[0][s][i] += part[i];
    }
}
