// The pass of `flash.cu` in which a warp owns keys: their gradient and the values', summed over the
// heads that share them.
//
// A key's sums depend on no other key. So the mask is applied once, to the sums.
//
// Where keys are too few to fill the GPU, a block has two TEAMS of warps, which take turns at the steps.

// What is known of one head of a query. One past the end sees no key, and its `dy` is zero.
struct alignas(16) Query {
    float log, delta;
    unsigned draw, limit;
};

__device__ unsigned team() { return TEAMS > 1 ? threadIdx.x / (32 * WARPS) : 0; }

// Adds the second team's sums to the first's, through the stages.
__device__ void join_teams(Sums &sums) {
    static_assert(TEAMS == 1 || ROWS * DEPTH * sizeof(float) <= 4 * TILE_SIZE * sizeof(ELEMENT));
    float *passed = reinterpret_cast<float *>(tiles) + threadIdx.x % (32 * WARPS);
    UNROLLED for (unsigned turn = 0; turn < 2; turn++) {
        __syncthreads();
        if (team() != turn) FOR_ROWS(r) FOR_SUMS(s, i) {
            float &place = passed[((r * STEPS + s) * 2 + i) * 32 * WARPS];
            if (turn == 0) place = AT(sums, r, s, i);
            else AT(sums, r, s, i) += place;
        }
    }
}

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT) flash_attention(const __grid_constant__ Arguments a) {
    static_assert(TILE <= THREADS && COLUMNS <= 32);
    __shared__ Query queries[2][TILE];
    ELEMENT *k_tile = tiles + 4 * TILE_SIZE, *v_tile = k_tile + ROWS * PITCH;
    const Share share(a.key_heads, a.keys, false);
    const unsigned sample = share.sample, top = share.top, first = sample * a.keys + top, valid = a.keys - top;
    const unsigned group = a.heads / a.key_heads, end_head = (share.head + 1) * group, start = CAUSAL ? top : 0;
    // Also gives this thread's query of the tile. It is stored later, so that nothing waits for it.
    const auto fetch_queries = [&](unsigned stage, unsigned head, unsigned left) {
        const unsigned row = sample * a.queries + left, count = a.queries - left, entry = (row + threadIdx.x) * a.heads + head;
        fetch<TILE>(tiles + 2 * stage * TILE_SIZE, a.q + (row * a.q_pitch + head * HEAD), a.q_pitch, count);
        fetch<TILE>(tiles + (2 * stage + 1) * TILE_SIZE, a.dy + (row * a.dy_pitch + head * HEAD), a.dy_pitch, count);
        if (threadIdx.x >= min(count, unsigned(TILE))) return Query{};
        return Query{a.logs[entry], a.deltas[entry], DROPS ? __float_as_uint(a.seeds[entry]) : 0, limit_of(a, sample, left + threadIdx.x)};
    };
    const auto store_query = [&](unsigned stage, Query query) {
        query.draw = first_draw(__uint_as_float(query.draw));
        if (threadIdx.x < TILE) queries[stage][threadIdx.x] = query;
    };
    unsigned head = start < a.queries ? end_head - group : end_head, left = start, leaps[2 * SLABS];
    FOR_ROWS(r) leaps[r] = r == 0 ? leap(top + row_of(0)) : leaps[r - (r > 0)] * leap(8);
    follow_previous_kernel();
    fetch<ROWS>(k_tile, a.k + (first * a.k_pitch + share.head * HEAD), a.k_pitch, valid);
    fetch<ROWS>(v_tile, a.v + (first * a.v_pitch + share.head * HEAD), a.v_pitch, valid);
    if (head < end_head) store_query(0, fetch_queries(0, head, left));
    await_tiles();

    const OwnRows k{k_tile}, v{v_tile};
    const float scale = a.scale * LOG2_E;
    Sums dk = {}, dv = {};
    for (unsigned stage = 0; head < end_head; stage ^= 1) {
        left += TILE;
        if (left >= a.queries) left = start, head++;
        const Query next = head < end_head ? fetch_queries(stage ^ 1, head, left) : Query{};

#pragma unroll 1
        for (unsigned step = team() * COLUMNS; step < TILE; step += TEAMS * COLUMNS) {
            const Query *here = queries[stage] + step;
            const unsigned limit = here[threadIdx.x % COLUMNS].limit;
            if (!__any_sync(~0u, limit > top + warp_top())) continue;
            const ELEMENT *q = tiles + 2 * stage * TILE_SIZE + step * PITCH, *dy = q + TILE_SIZE;
            Scores scores, slopes;
            products(scores, k, q);
            if ((CAUSAL || LIMITED) && __any_sync(~0u, limit < top + warp_top() + WARP_ROWS)) FOR_COLUMNS(g, i) {
                FOR_ROWS(r) if (top + row_of(r) >= here[column_of(g, i)].limit) AT(scores, r, g, i) = -INFINITY;
            }
            products(slopes, v, dy);
            FOR_COLUMNS(g, i) {
                const Query query = here[column_of(g, i)];
                FOR_ROWS(r) {
                    const bool is_kept = !DROPS || query.draw * leaps[r] < a.threshold;
                    const float weight = power_of_two(AT(scores, r, g, i) * scale - query.log);
                    AT(scores, r, g, i) = is_kept ? weight : 0.0f;
                    AT(slopes, r, g, i) = score_gradient(a, weight, AT(slopes, r, g, i), query.delta, is_kept);
                }
            }
            add_rows(dv, scores, dy);
            add_rows(dk, slopes, q);
        }
        if (head == end_head) break;
        store_query(stage ^ 1, next);
        await_tiles();
    }

    if (TEAMS > 1) join_teams(dk), join_teams(dv);
    if (team() > 0) return;
    FOR_ROWS(r) {
        const bool is_seen = !MASKED || is_shown(a, sample, top + row_of(r));
        FOR_SUMS(s, i) {
            AT(dk, r, s, i) = is_seen ? AT(dk, r, s, i) * a.scale : 0.0f;
            AT(dv, r, s, i) = is_seen ? AT(dv, r, s, i) * a.boost : 0.0f;
        }
    }
    ELEMENT *result = a.result + (first * a.result_pitch + share.head * HEAD);
    write(result, a.result_pitch, valid, dk, k_tile);
    write(result + a.key_heads * HEAD, a.result_pitch, valid, dv, v_tile);
}
