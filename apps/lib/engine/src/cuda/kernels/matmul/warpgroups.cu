// Multiplies 16-bit pieces with Hopper's `wgmma`, which reads them where they lie in shared memory. Each
// group of four warps takes 64 of the tile's rows, and all its columns.
//
// If A_BULK or B_BULK, the tensor copy engine fetches that operand, and a barrier for each stage counts
// its bytes. MULTIPLY(a, b, sums) is the instruction for this tile, as it names each register.

struct alignas(64) TensorMap {
    unsigned long long words[16];
};
struct TensorMaps {
    TensorMap a, b;
};

constexpr bool ANY_BULK = A_BULK || B_BULK, ALL_BULK = A_BULK && B_BULK;

__device__ unsigned barrier_of(unsigned turn) { return shared_address(shared_floats) + EXTRA_AT + turn % STAGES * 8; }

__device__ void prepare_stages(const TensorMaps &maps) {
    if (!ANY_BULK) return;
    if (threadIdx.x == 0) {
        if (A_BULK) asm volatile("prefetch.tensormap [%0];" ::"l"(&maps.a) : "memory");
        if (B_BULK) asm volatile("prefetch.tensormap [%0];" ::"l"(&maps.b) : "memory");
        UNROLLED for (int stage = 0; stage < STAGES; stage++) asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(barrier_of(stage)) : "memory");
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    }
    __syncthreads();
}

template <typename P> __device__ void fetch_in_bulk(ELEMENT *piece, const TensorMap &map, unsigned barrier, unsigned start, unsigned term) {
    const unsigned row = P::IS_DEEP ? term : start, column = P::IS_DEEP ? start : term;
    UNROLLED for (int across = 0; across < P::BREADTH; across += SLAB) {
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
                     ::"r"(shared_address(piece + P::place(0, across))), "l"(&map), "r"(column + across), "r"(row), "r"(barrier)
                     : "memory");
    }
}

__device__ void fetch_pieces(const ELEMENT *a, const ELEMENT *b, const TensorMaps &maps, const Problem &p, Wanted wanted) {
    const auto [turn, row, column, term, needs_b] = wanted;
    if (ANY_BULK && threadIdx.x == 0) {
        const unsigned elements = (A_BULK ? PieceA::ELEMENTS : 0) + (B_BULK && needs_b ? PieceB::ELEMENTS : 0);
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier_of(turn)), "r"(2 * elements) : "memory");
        if (A_BULK) fetch_in_bulk<PieceA>(piece_of_a(turn), maps.a, barrier_of(turn), row, term);
        if (B_BULK && needs_b) fetch_in_bulk<PieceB>(piece_of_b(turn), maps.b, barrier_of(turn), column, term);
    }
    if (!A_BULK) PieceA::fetch(piece_of_a(turn), a, p, p.a_pitch, row, p.m, term);
    if (!B_BULK && needs_b) PieceB::fetch(piece_of_b(turn), b, p, p.b_pitch, column, p.n, term);
}

__device__ void await_bulk(unsigned turn) {
    unsigned has_come;
    do {
        asm volatile("{.reg .pred over; mbarrier.try_wait.parity.shared::cta.b64 over, [%1], %2; selp.b32 %0, 1, 0, over;}"
                     : "=r"(has_come)
                     : "r"(barrier_of(turn)), "r"(turn / STAGES % 2)
                     : "memory");
    } while (!has_come);
    __syncwarp();
}

// How `wgmma` finds 16 terms of a piece, from a `start` that is a multiple of a slab. The fields are in units
// of 16 bytes: where they lie, the way from slab to slab, and from eight rows to the next eight. Bit 62 says
// that rows of 128 bytes are swizzled.
template <typename P> __device__ unsigned long long describe(const ELEMENT *piece, unsigned start, unsigned term) {
    constexpr unsigned SLABS = P::IS_DEEP ? P::HEIGHT * 8 : 1;
    const unsigned first = (shared_address(piece + start * TILE_K) & 0x3ffff) >> 4 | SLABS << 16;
    return (first + (P::IS_DEEP ? term * 8 : term / 8)) | 64ull << 32 | 1ull << 62;
}

// Keeps the compiler from moving any use of the sums across this point.
__device__ void pin(Sums &sums) {
    UNROLLED for (int i = 0; i < 4 * SUMS_ACROSS; i++) asm volatile("" : "+f"(sums[0][i / 4][i % 4])::"memory");
}

// Adds the products of `steps` pairs of pieces, from the one at `turn`. `fetch_next` keeps STAGES - 1 ahead.
template <typename Fetch> __device__ void multiply_pieces(Sums &sums, const Problem &, unsigned, unsigned turn, int steps, Fetch fetch_next) {
    const auto fetch = [&] {
        fetch_next();
        if (!ALL_BULK) asm volatile("cp.async.commit_group;" ::: "memory");
    };
#pragma unroll 1
    for (int ahead = turn == 0 ? STAGES - 1 : 0; ahead > 0; ahead--) fetch();
    // Told that a warp agrees on this, the compiler keeps it in the uniform registers that `wgmma` needs.
    const unsigned first_row = __shfl_sync(~0u, threadIdx.x / 128 * 64, 0);
    pin(sums);
#pragma unroll 1
    for (const unsigned end = turn + steps; turn < end; turn++) {
        if (!ALL_BULK) {
            asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
            asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
            __syncthreads();
        }
        if (ANY_BULK) await_bulk(turn);
        asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
        UNROLLED for (int term = 0; term < TILE_K; term += 16) {
            unsigned long long a = describe<PieceA>(piece_of_a(turn), first_row, term), b = describe<PieceB>(piece_of_b(turn), 0, term);
            MULTIPLY(a, b, sums[0]);
        }
        asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
        // The next fetch overwrites the last turn's pieces, so every warp must be done with those.
        if (ALL_BULK) {
            asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
            __syncthreads();
        }
        fetch();
        if (!ALL_BULK) asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    }
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    pin(sums);
}
