// The two products of `flash.cu`, eight terms at a time in TF32.

// The product of each of the warp's rows with each row of a tile.
__device__ void products(float (&scores)[GROUPS][4], const ELEMENT *own, const ELEMENT *tile) {
    FOR_SCORES(g, i) scores[g][i] = 0.0f;
    UNROLLED for (int s = 0; s < STEPS; s++) {
        Fragment<4> rows;
        UNROLLED for (int i = 0; i < 4; i++) rows.set(i, widen(own[row_of(i % 2) * PITCH + 8 * s + seat() + i / 2 * 4]));
        UNROLLED for (int g = 0; g < GROUPS; g++) {
            const ELEMENT *other = tile + (8 * g + quad()) * PITCH + 8 * s + seat();
            multiply(scores[g], rows, other[0], other[4]);
        }
    }
}

// Adds a tile's rows, so weighted. A thread's two neighbouring weights serve as terms `seat` and `seat + 4`.
__device__ void add_rows(float (&sums)[STEPS][4], const float (&weights)[GROUPS][4], const ELEMENT *tile) {
    Fragment<4> fragments[GROUPS];
    FOR_SCORES(g, i) fragments[g].set(i % 2 * 2 + i / 2, weights[g][i]);
    UNROLLED for (int s = 0; s < STEPS; s++) {
        // The tensor cores round their sums towards zero, so long sums are left to the other cores.
        float part[4] = {};
        UNROLLED for (int g = 0; g < GROUPS; g++) {
            const ELEMENT *rows = tile + column_of(g, 0) * PITCH + 8 * s + quad();
            multiply(part, fragments[g], rows[0], rows[PITCH]);
        }
        UNROLLED for (int i = 0; i < 4; i++) sums[s][i] += part[i];
    }
}
