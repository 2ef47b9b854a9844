// Multiplies pieces with `mma.sync`, as every card from Ampere on can. The block's warps form a grid of
// WARPS_M × WARPS_N × WARPS_K. The last of these share out the terms or, with a halo, the taps.

struct TensorMaps {};

// One row of a piece, for the taps that fall outside the image.
__device__ ELEMENT *zeros() { return reinterpret_cast<ELEMENT *>(shared_floats + EXTRA_AT / 4); }

__device__ void prepare_stages(const TensorMaps &) {
    if (HALO > 0 && threadIdx.x < TILE_K) zeros()[threadIdx.x] = ELEMENT();
}

// A bit for each tap that falls inside the image.
__device__ unsigned taps_inside(const Problem &p, unsigned pixel) {
    unsigned inside = 0;
    UNROLLED for (int tap = 0; tap < TAPS; tap++) inside |= Source(p, pixel, tap).is_inside << tap;
    return inside;
}

__device__ void fetch_pieces(const ELEMENT *a, const ELEMENT *b, const TensorMaps &, const Problem &p, Wanted wanted) {
    PieceA::fetch(piece_of_a(wanted.turn), a, p, p.a_pitch, wanted.row - HALO, p.m, wanted.term);
    if (wanted.needs_b) UNROLLED for (int tap = 0; tap < TAPS; tap++) {
        PieceB::fetch(piece_of_b(wanted.turn, tap), b + tap * (p.b_pitch / TAPS), p, p.b_pitch, wanted.column, p.n, wanted.term);
    }
}

// This thread's share of 16 rows or columns by two chunks of terms: the first 8 and the second 8 for
// the near chunk, then for the far one.
template <typename P, typename T> __device__ void load_fragment(unsigned (&values)[4], const T *piece, int start, int term) {
    const int lane = threadIdx.x % 32;
    if constexpr (!P::IS_DEEP) {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(values[0]), "=r"(values[1]), "=r"(values[2]), "=r"(values[3])
                     : "r"(shared_address(piece + P::place(start + lane % 16, term + lane / 16 * CHUNK)))
                     : "memory");
    } else if constexpr (sizeof(T) == 2) {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(values[0]), "=r"(values[1]), "=r"(values[2]), "=r"(values[3])
                     : "r"(shared_address(piece + P::place(term + lane / 16 * 8 + lane % 8, start + lane / 8 % 2 * 8)))
                     : "memory");
    } else {
        // Unlike the unsigned `place`, a signed index lets the compiler fold the constants into each load.
        UNROLLED for (int i = 0; i < 4; i++) values[i] = __float_as_uint(piece[(term + lane % 4 + i / 2 * 4) * P::PITCH + start + lane / 4 + i % 2 * 8]);
    }
    if (sizeof(T) == 4) UNROLLED for (int i = 0; i < 4; i++) values[i] = to_tf32(values[i]);
}

// Adds the products of two chunks of terms. Each block of 16 rows may come from another place.
__device__ void multiply_chunks(Sums &sums, const ELEMENT *(&a)[SUMS_DOWN], const ELEMENT *b, int row, int column, int term) {
    unsigned left[SUMS_DOWN][4], right[SUMS_ACROSS / 2][4];
    UNROLLED for (int i = 0; i < SUMS_DOWN; i++) load_fragment<PieceA>(left[i], a[i], row + 16 * i, term);
    UNROLLED for (int j = 0; j < SUMS_ACROSS / 2; j++) load_fragment<PieceB>(right[j], b, column + 16 * j, term);
    UNROLLED for (int i = 0; i < SUMS_DOWN; i++) {
        UNROLLED for (int j = 0; j < SUMS_ACROSS; j++) {
            const unsigned near = right[j / 2][j % 2], far = right[j / 2][2 + j % 2];
#ifdef HALF
            multiply_halves(sums[i][j], left[i], near, far);
#else
            multiply_tf32(sums[i][j], left[i][0], left[i][1], left[i][2], left[i][3], near, far);
#endif
        }
    }
}

// Adds the products of `steps` pairs of pieces, from the one at `turn`, for the tile that starts at the
// row `top`. `fetch_next` keeps STAGES - 1 ahead.
template <typename Fetch> __device__ void multiply_pieces(Sums &sums, const Problem &p, unsigned top, unsigned turn, int steps, Fetch fetch_next) {
    constexpr int TAP_WARPS = HALO > 0 ? WARPS_K : 1, TERM_WARPS = WARPS_K / TAP_WARPS;
    const int warp = threadIdx.x / 32, warp_k = warp / (WARPS_M * WARPS_N);
    const int warp_row = warp % WARPS_M * SUMS_DOWN * 16, warp_column = warp / WARPS_M % WARPS_N * SUMS_ACROSS * 8;
    // The row whose address this thread gives to `ldmatrix`, in the first block of 16.
    const int given_row = warp_row + threadIdx.x % 16;
    unsigned inside[SUMS_DOWN];
    if (HALO > 0) UNROLLED for (int i = 0; i < SUMS_DOWN; i++) inside[i] = taps_inside(p, top + given_row + 16 * i);
#pragma unroll 1
    for (int step = turn == 0 ? 1 - STAGES : 0; step < steps; step++) {
        if (step >= 0) {
            asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
            __syncthreads();
        }
        fetch_next();
        asm volatile("cp.async.commit_group;" ::: "memory");
        if (step < 0) continue;

#pragma unroll 3
        for (int nth = 0; nth < TAPS / TAP_WARPS; nth++) {
            const int tap = warp_k % TAP_WARPS * (TAPS / TAP_WARPS) + nth;
            const int shift = HALO > 0 ? HALO + DIRECTION * (tap / SIZE * int(p.width.value) + tap % SIZE - HALO) : 0;
            const ELEMENT *a[SUMS_DOWN];
            UNROLLED for (int i = 0; i < SUMS_DOWN; i++) {
                const bool is_inside = HALO == 0 || inside[i] >> tap & 1;
                a[i] = is_inside ? piece_of_a(turn + step) + shift * PieceA::PITCH : zeros() - (given_row + 16 * i) * PieceA::PITCH;
            }
            UNROLLED for (int part = 0; part < TILE_K / (2 * CHUNK) / TERM_WARPS; part++) {
                const int term = (part * TERM_WARPS + warp_k / TAP_WARPS) * 2 * CHUNK;
                multiply_chunks(sums, a, piece_of_b(turn + step, tap), warp_row, warp_column, term);
            }
        }
    }
}
