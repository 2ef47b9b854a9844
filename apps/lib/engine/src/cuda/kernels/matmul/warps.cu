// Multiplies pieces with `mma.sync`, as every card from Ampere on can. The block's warps form a grid of
// WARPS_M × WARPS_N × WARPS_K.

struct TensorMaps {};

#ifdef HALF
// A warp adds the product of 16 × 16 values `a` and 16 × 8 values `b` to its sums.
__device__ void multiply_halves(float (&sum)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32." HALF "." HALF ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}
#endif

__device__ void prepare_stages(const TensorMaps &) {}

__device__ void fetch_pieces(const ELEMENT *a, const ELEMENT *b, const TensorMaps &, const Problem &p, Wanted wanted) {
    PieceA::fetch(piece_of_a(wanted.turn), a, p, p.a_pitch, wanted.row, p.m, wanted.term);
    if (wanted.needs_b) PieceB::fetch(piece_of_b(wanted.turn), b, p, p.b_pitch, wanted.column, p.n, wanted.term);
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
        UNROLLED for (int i = 0; i < 4; i++) values[i] = __float_as_uint(piece[P::place(term + lane % 4 + i / 2 * 4, start + lane / 4 + i % 2 * 8)]);
    }
    if (sizeof(T) == 4) UNROLLED for (int i = 0; i < 4; i++) values[i] = to_tf32(values[i]);
}

// Adds the products of `steps` pairs of pieces, from the one at `turn`. `fetch_next` keeps STAGES - 1 ahead.
template <typename Fetch> __device__ void multiply_pieces(Sums &sums, unsigned turn, int steps, Fetch fetch_next) {
    const int warp = threadIdx.x / 32, warp_k = warp / (WARPS_M * WARPS_N);
    const int warp_row = warp % WARPS_M * SUMS_DOWN * 16, warp_column = warp / WARPS_M % WARPS_N * SUMS_ACROSS * 8;
#pragma unroll 1
    for (int step = turn == 0 ? 1 - STAGES : 0; step < steps; step++) {
        if (step >= 0) {
            asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
            __syncthreads();
        }
        fetch_next();
        asm volatile("cp.async.commit_group;" ::: "memory");
        if (step < 0) continue;

        UNROLLED for (int part = 0; part < TILE_K / (2 * CHUNK) / WARPS_K; part++) {
            const int k = (part * WARPS_K + warp_k) * 2 * CHUNK;
            unsigned left[SUMS_DOWN][4], right[SUMS_ACROSS / 2][4];
            UNROLLED for (int i = 0; i < SUMS_DOWN; i++) load_fragment<PieceA>(left[i], piece_of_a(turn + step), warp_row + 16 * i, k);
            UNROLLED for (int j = 0; j < SUMS_ACROSS / 2; j++) load_fragment<PieceB>(right[j], piece_of_b(turn + step), warp_column + 16 * j, k);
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
    }
}
