// One block's tiles of a matmul on the tensor cores.
//
// A block computes TILE_M × TILE_N results, TILE_K terms at a time, while the next STAGES - 1 pieces of
// both operands are on their way to shared memory. A PERSISTENT block goes on down its column of tiles,
// so that the next one's pieces arrive during the last one's epilogue.

struct Tiles {
    const ELEMENT *a, *b;
    const TensorMaps &maps;
    const Problem &p;
    // Each is summed over `steps` pieces from `term`. The next is `row_stride` further down.
    const unsigned column, term, steps, row_stride;
    // Those of the next pieces to fetch.
    unsigned row, step = 0, fetched = 0;
    unsigned turn = 0;

    // Leaves the next tile in shared memory.
    __device__ void multiply() {
        Sums sums = {};
        multiply_pieces(sums, p, row, turn, steps, [this] { fetch_next(); });
        if (PERSISTENT) turn += steps;
        // Otherwise the result takes the place of the pieces.
        else __syncthreads();
        stage(sums);
        __syncthreads();
    }

    __device__ void fetch_next() {
        if (PERSISTENT ? row >= p.m : step >= steps) return;
        const bool holds_b = PERSISTENT && fetched >= STAGES && STAGES % steps == 0;
        fetch_pieces(a, b, maps, p, {PERSISTENT ? fetched++ : step, row, column, term + step * TILE_K, !holds_b});
        if (++step == steps && PERSISTENT) step = 0, row += row_stride;
    }
};
