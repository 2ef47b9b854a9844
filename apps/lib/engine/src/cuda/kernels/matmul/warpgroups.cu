// Multiplies pieces with `wgmma`. If A_BULK or B_BULK, the tensor copy engine fetches that operand.

constexpr bool ANY_BULK = A_BULK || B_BULK, ALL_BULK = A_BULK && B_BULK;

__device__ void prepare_stages(const TensorMaps &maps) {
    if (ANY_BULK) prepare_bulk<A_BULK, B_BULK, STAGES>(maps);
}

template <typename P> __device__ void fetch_in_bulk(ELEMENT *piece, const TensorMap &map, unsigned barrier, unsigned start, unsigned term) {
    const unsigned row = P::IS_DEEP ? term : start, column = P::IS_DEEP ? start : term;
    UNROLLED for (int across = 0; across < P::BREADTH; across += SLAB) fetch_from_matrix(piece + P::place(0, across), map, barrier, row, column + across);
}

__device__ void fetch_pieces(const ELEMENT *a, const ELEMENT *b, const TensorMaps &maps, const Problem &p, Wanted wanted) {
    const auto [turn, row, column, term, needs_b] = wanted;
    if (ANY_BULK && threadIdx.x == 0) {
        const unsigned barrier = barrier_at(turn % STAGES);
        expect_bulk(barrier, (A_BULK ? PieceA::ELEMENTS : 0) + (B_BULK && needs_b ? PieceB::ELEMENTS : 0));
        if (A_BULK) fetch_in_bulk<PieceA>(piece_of_a(turn), maps.a, barrier, row, term);
        if (B_BULK && needs_b) fetch_in_bulk<PieceB>(piece_of_b(turn), maps.b, barrier, column, term);
    }
    if (!A_BULK) PieceA::fetch(piece_of_a(turn), a, p, p.a_pitch, row, p.m, term);
    if (!B_BULK && needs_b) PieceB::fetch(piece_of_b(turn), b, p, p.b_pitch, column, p.n, term);
}

// Two chunks of a piece's terms, from a `start` that is a multiple of a slab.
template <typename P> __device__ unsigned long long describe_piece(const ELEMENT *piece, unsigned start, unsigned term) {
    return advanced(describe<128>(piece + start * TILE_K, P::IS_DEEP ? P::HEIGHT * 128 : 16, 8 * 128), P::IS_DEEP ? term * 8 : term / CHUNK);
}

// Adds the products of `steps` pairs of pieces, from the one at `turn`. `fetch_next` keeps STAGES - 1 ahead.
template <typename Fetch> __device__ void multiply_pieces(Sums &sums, const Problem &, unsigned, unsigned turn, int steps, Fetch fetch_next) {
    const auto fetch = [&] {
        fetch_next();
        if (!ALL_BULK) asm volatile("cp.async.commit_group;" ::: "memory");
    };
#pragma unroll 1
    for (int ahead = turn == 0 ? STAGES - 1 : 0; ahead > 0; ahead--) fetch();
    const unsigned first_row = warpgroup() * 64;
    pin(sums);
#pragma unroll 1
    for (const unsigned end = turn + steps; turn < end; turn++) {
        if (!ALL_BULK) {
            asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
            publish_stores();
            __syncthreads();
        }
        if (ANY_BULK) await_bulk(barrier_at(turn % STAGES), turn);
        begin_products();
        UNROLLED for (int term = 0; term < TILE_K; term += 2 * CHUNK) {
            unsigned long long a = describe_piece<PieceA>(piece_of_a(turn), first_row, term), b = describe_piece<PieceB>(piece_of_b(turn), 0, term);
            MULTIPLY(a, b, sums[0]);
        }
        commit_products();
        // The next fetch overwrites the last turn's pieces, so every warp must be done with those.
        if (ALL_BULK) await_products<1>(), __syncthreads();
        fetch();
        if (!ALL_BULK) await_products<0>();
    }
    await_products<0>();
    pin(sums);
}
