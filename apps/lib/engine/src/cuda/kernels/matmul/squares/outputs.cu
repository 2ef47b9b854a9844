// A narrow convolution, or its input gradient, by squares. A block keeps the filters of its TILE_N columns in
// shared memory. Each of its warpgroups works through squares of its own, so that one's epilogue overlaps
// another's products.
//
// A square comes in pieces of TILE_K channels, each pixel of which is a swizzled row of ROW_BYTES. The swizzle
// goes by the address, so a tap may start at any row. STAGES pieces are on their way to each group.

constexpr int GROUPS = THREADS / TEAM, PIECES = (CHANNELS + TILE_K - 1) / TILE_K, CHUNKS = PIECES * TILE_K / CHUNK;
constexpr int PIECE_BYTES = (SPAN * SPAN + 7) / 8 * 8 * ROW_BYTES;

// They lie as [tap][chunk of terms][column], in the order in which the taps lie on a square's halo.
__device__ uint4 *filters() { return reinterpret_cast<uint4 *>(shared_floats + GROUPS * STAGES * PIECE_BYTES / 4); }

__device__ uint4 read_chunk(const Arguments &a, unsigned column, unsigned tap, unsigned term) {
    const unsigned pitch = a.problem.b_pitch;
    union {
        uint4 whole;
        ELEMENT element[CHUNK];
    } chunk = {};
    if (column >= a.problem.n || term >= CHANNELS) return chunk.whole;
    if (!B_DEEP && B_WIDTH == CHUNK && CHANNELS % CHUNK == 0) return *reinterpret_cast<const uint4 *>(a.b + (column * pitch + tap * CHANNELS + term));
    UNROLLED for (int i = 0; i < CHUNK; i++) {
        const unsigned at = B_DEEP ? ((term + i) * TAPS + TAPS - 1 - tap) * pitch + column : column * pitch + tap * CHANNELS + term + i;
        if (CHANNELS % CHUNK == 0 || term + i < CHANNELS) chunk.element[i] = a.b[at];
    }
    return chunk.whole;
}

__device__ void fetch_filters(const Arguments &a, unsigned left) {
    // Neighbouring threads read neighbours in memory, and eight of them write to different banks.
    constexpr int ALL = TAPS * CHUNKS * TILE_N, RUN = B_DEEP ? TILE_N : 8, PASSES = (ALL + THREADS - 1) / THREADS;
    constexpr int MOST = B_DEEP ? 32 / CHUNK : 12, ROUNDS = (PASSES + MOST - 1) / MOST, UNROLL = (PASSES + ROUNDS - 1) / ROUNDS;
    const auto column = [](unsigned i) { return i / (RUN * TAPS * CHUNKS) * RUN + i % RUN; };
    const auto row = [](unsigned i) { return i / RUN % (TAPS * CHUNKS); };
#pragma unroll 1
    for (unsigned first = threadIdx.x; first < ALL; first += UNROLL * THREADS) {
        uint4 chunks[UNROLL];
        UNROLLED for (int u = 0; u < UNROLL; u++) {
            const unsigned i = min(first + u * THREADS, ALL - 1);
            chunks[u] = read_chunk(a, left + column(i), row(i) / CHUNKS, row(i) % CHUNKS * CHUNK);
        }
        UNROLLED for (int u = 0; u < UNROLL; u++) {
            const auto [x, y, z, w] = chunks[u];
            const unsigned i = first + u * THREADS;
            if (i < ALL) filters()[row(i) * TILE_N + column(i)] = sizeof(ELEMENT) == 4 ? make_uint4(to_tf32(x), to_tf32(y), to_tf32(z), to_tf32(w)) : chunks[u];
        }
    }
    publish_stores();
    __syncthreads();
}

__device__ void multiply_piece(Sums &sums, const void *piece, unsigned term) {
    const unsigned long long pixels = describe<ROW_BYTES>(piece, 16, SPAN * ROW_BYTES);
    const unsigned long long weights = describe<16>(filters() + term / CHUNK * TILE_N, 16 * TILE_N, 8 * 16);
    begin_products();
    UNROLLED for (int tap = 0; tap < TAPS; tap++) {
        UNROLLED for (int chunk = 0; chunk < TILE_K / CHUNK; chunk += 2) {
            unsigned long long a = advanced(pixels, (tap / SIZE * SPAN + tap % SIZE) * ROW_BYTES / 16 + chunk);
            unsigned long long b = advanced(weights, (tap * CHUNKS + chunk) * TILE_N);
            MULTIPLY(a, b, sums[0]);
        }
    }
    commit_products();
    await_products<0>();
}

extern "C" __global__ void __launch_bounds__(THREADS, 1) matmul(const __grid_constant__ Arguments a, const __grid_constant__ TensorMaps maps) {
    const Problem &p = a.problem;
    const unsigned column_tiles = (p.n + TILE_N - 1) / TILE_N, row_block = blockIdx.x / column_tiles, left = blockIdx.x % column_tiles * TILE_N;
    const unsigned group = warpgroup(), squares = Square::count(p, p.m), first = group * a.row_blocks + row_block, stride = GROUPS * a.row_blocks;

    const auto stage_of = [&](unsigned turn) { return group * STAGES + turn % STAGES; };
    const auto piece_of = [&](unsigned turn) { return shared_floats + stage_of(turn) * (PIECE_BYTES / 4); };
    const auto fetch = [&](unsigned turn) {
        const unsigned number = first + turn / PIECES * stride, barrier = barrier_at(stage_of(turn));
        if (threadIdx.x % TEAM != 0 || number >= squares) return;
        expect_bulk(barrier, SPAN * SPAN * ROW_BYTES / sizeof(ELEMENT));
        Square(p, number).fetch_with_halo(piece_of(turn), maps.a, barrier, turn % PIECES * TILE_K);
    };
    const auto meet = [&] { asm volatile("bar.sync %0, %1;" ::"r"(group + 1), "n"(TEAM) : "memory"); };
    const auto pixels_of = [&](unsigned number) {
        const Square square(p, number);
        const unsigned height = number < squares ? p.height.value - square.top : 0, width = p.width.value - square.left;
        const unsigned pitch = p.width.value, corner = (square.image * p.height.value + square.top) * pitch + square.left;
        return [=](unsigned row) { return row / SIDE < height && row % SIDE < width ? corner + row / SIDE * pitch + row % SIDE : ~0u; };
    };

    prepare_bulk<true, false, GROUPS * STAGES>(maps);
    follow_previous_kernel();
#pragma unroll 1
    for (int turn = 0; turn < STAGES; turn++) fetch(turn);
    prefetch_rows<SIDE * SIDE>(a, left, pixels_of(first));
    Expression<Arguments> expression(a, 0, left + own_column());
    fetch_filters(a, left);
#pragma unroll 1
    for (unsigned number = first, turn = 0; number < squares; number += stride) {
        Sums sums = {};
        pin(sums);
#pragma unroll 1
        for (unsigned term = 0; term < CHANNELS; term += TILE_K, turn++) {
            await_bulk(barrier_at(stage_of(turn)), turn);
            multiply_piece(sums, piece_of(turn), term);
            // Then the piece is free, and so are the last square's results.
            meet();
            fetch(turn + STAGES);
        }
        pin(sums);
        stage(sums);
        prefetch_rows<SIDE * SIDE>(a, left, pixels_of(number + stride));
        meet();
        apply_to_result<SIDE * SIDE>(expression, pixels_of(number));
    }
    leave_sums(expression, row_block, left);
}
