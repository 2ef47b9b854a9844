// The passes of `flash.cu` in which a warp owns queries: the FORWARD one, or else the queries' gradient.

// One for each key, from the lowest bit.
using Bits = unsigned long long;

__device__ Bits first_bits(int count) { return count >= 64 ? ~0ull : (1ull << max(count, 0)) - 1; }

template <typename T, typename Join> __device__ T across_lanes(T x, int first, int end, Join join) {
    UNROLLED for (int distance = first; distance < end; distance *= 2) x = join(x, __shfl_xor_sync(~0u, x, distance));
    return x;
}

__device__ float sum_of_quad(float x) {
    return across_lanes(x, 1, 4, [](float a, float b) { return a + b; });
}

// The product of one head of `dy` and of `y`, which a quad computes together.
__device__ float delta_of(const Arguments &a, unsigned row, unsigned head) {
    float sum = 0.0f;
#pragma unroll 4
    for (unsigned left = 0; left < HEAD; left += 4 * WIDTH) {
        const unsigned column = left + seat() * WIDTH;
        if (column >= HEAD) continue;
        const Pack dy = load_floats(a.dy + row * a.dy_pitch + head * HEAD + column), y = load_floats(a.y + row * a.y_pitch + head * HEAD + column);
        FOR_LANES(l) sum += dy.lane[l] * y.lane[l];
    }
    return sum_of_quad(sum);
}

// Turns scores into weights that are relative to each row's running maximum, and rescales what has been
// summed so far (Milakov and Gimelshein, 2018). A thread's totals are of its own columns.
__device__ void weigh(Scores &scores, float scale, float (&peaks)[2 * SLABS], float (&totals)[2 * SLABS], Sums &sums) {
    FOR_ROWS(r) {
        float highest = -INFINITY;
        FOR_COLUMNS(g, i) highest = fmaxf(highest, AT(scores, r, g, i));
        highest = fmaxf(peaks[r], scale * across_lanes(highest, 1, 4, [](float a, float b) { return fmaxf(a, b); }));
        const float shrink = power_of_two(peaks[r] - highest);
        peaks[r] = highest, totals[r] *= shrink;
        FOR_SUMS(s, i) AT(sums, r, s, i) *= shrink;
        FOR_COLUMNS(g, i) totals[r] += AT(scores, r, g, i) = power_of_two(AT(scores, r, g, i) * scale - highest);
    }
}

extern "C" __global__ void __launch_bounds__(THREADS, RESIDENT) flash_attention(const __grid_constant__ Arguments a) {
    static_assert(TEAMS == 1);
    ELEMENT *q_tile = tiles + 4 * TILE_SIZE, *dy_tile = q_tile + ROWS * PITCH;
    const Share share(a.heads, a.queries, true);
    const unsigned sample = share.sample, head = share.head, top = share.top;
    const unsigned first = sample * a.queries + top, valid = a.queries - top;
    const unsigned first_key = sample * a.keys, key_column = head / (a.heads / a.key_heads) * HEAD;
    const auto fetch_keys = [&](unsigned left) {
        ELEMENT *stage = tiles + left / TILE % 2 * 2 * TILE_SIZE;
        fetch<TILE>(stage, a.k + ((first_key + left) * a.k_pitch + key_column), a.k_pitch, a.keys - left);
        fetch<TILE>(stage + TILE_SIZE, a.v + ((first_key + left) * a.v_pitch + key_column), a.v_pitch, a.keys - left);
    };
    follow_previous_kernel();
    fetch<ROWS>(q_tile, a.q + (first * a.q_pitch + head * HEAD), a.q_pitch, valid);
    if (!FORWARD) fetch<ROWS>(dy_tile, a.dy + (first * a.dy_pitch + head * HEAD), a.dy_pitch, valid);
    fetch_keys(0);

    // `logs` are running maxima in the forward pass. Those start finite, for rows that see no key.
    float logs[2 * SLABS], deltas[2 * SLABS], totals[2 * SLABS] = {};
    unsigned limits[2 * SLABS], draws[2 * SLABS], fewest = a.keys, most = 0;
    FOR_ROWS(r) {
        // A row past the end stands in for the last, and is not written.
        const unsigned row = min(row_of(r), valid - 1), entry = (first + row) * a.heads + head;
        limits[r] = limit_of(a, sample, top + row);
        fewest = min(fewest, limits[r]), most = max(most, limits[r]);
        if (DROPS) draws[r] = first_draw(a.seeds[entry]);
        logs[r] = FORWARD ? -3e38f : a.logs[entry];
        if (!FORWARD) deltas[r] = delta_of(a, first + row, head);
    }
    if (CAUSAL || LIMITED) {
        fewest = across_lanes(fewest, 4, 32, [](unsigned a, unsigned b) { return min(a, b); });
        most = across_lanes(most, 4, 32, [](unsigned a, unsigned b) { return max(a, b); });
    }
    if (warp_top() >= valid) most = 0;
    __shared__ unsigned warp_ends[WARPS];
    if (threadIdx.x % 32 == 0) warp_ends[threadIdx.x / 32] = most;
    await_tiles();
    unsigned end = 0;
    UNROLLED for (int warp = 0; warp < WARPS; warp++) end = max(end, warp_ends[warp]);

    const OwnRows q{q_tile}, dy{FORWARD ? q_tile : dy_tile};
    const float scale = a.scale * LOG2_E;
    constexpr unsigned GROUP_LEAP = leap(8), STEP_LEAP = leap(COLUMNS);
    unsigned leapt = leap(2 * seat());
    Sums sums = {};
    for (unsigned left = 0; left < end; left += TILE) {
        Bits shown = 0;
        UNROLLED for (int at = 0; MASKED && at < TILE; at += 32) shown |= Bits(__ballot_sync(~0u, is_shown(a, sample, left + at + threadIdx.x % 32))) << at;
        if (left > 0) await_tiles();
        if (left + TILE < end) fetch_keys(left + TILE);

#pragma unroll 1
        for (unsigned key = left; key < min(left + TILE, most); key += COLUMNS, leapt *= STEP_LEAP) {
            const Bits here = (MASKED ? shown >> (key - left) : ~0ull) & first_bits(COLUMNS);
            if (here == 0) continue;
            const ELEMENT *k = tiles + left / TILE % 2 * 2 * TILE_SIZE + (key - left) * PITCH, *v = k + TILE_SIZE;
            Scores scores, slopes;
            products(scores, q, k);
            if (key + COLUMNS > fewest || here != first_bits(COLUMNS)) FOR_ROWS(r) {
                const Bits seen = (here & first_bits(int(limits[r] - key))) >> 2 * seat();
                FOR_COLUMNS(g, i) if (!(seen >> (8 * g + i) & 1)) AT(scores, r, g, i) = -INFINITY;
            }
            if (FORWARD) weigh(scores, scale, logs, totals, sums);
            else products(slopes, dy, v);

            FOR_ROWS(r) {
                unsigned draw = DROPS ? draws[r] * leapt : 0;
                FOR_COLUMNS(g, i) {
                    const bool is_kept = !DROPS || draw * (i ? MULTIPLIER : 1) < a.threshold;
                    float &score = AT(scores, r, g, i);
                    if (FORWARD) score = is_kept ? score : 0.0f;
                    else score = score_gradient(a, power_of_two(score * scale - logs[r]), AT(slopes, r, g, i), deltas[r], is_kept);
                    if (i) draw *= GROUP_LEAP;
                }
            }
            add_rows(sums, scores, FORWARD ? v : k);
        }
    }

    FOR_ROWS(r) {
        const float total = FORWARD ? sum_of_quad(totals[r]) : 0.0f;
        const float factor = !FORWARD ? a.scale : total == 0.0f ? 0.0f : a.boost / total;
        FOR_SUMS(s, i) AT(sums, r, s, i) *= factor;
        if (row_of(r) >= valid || seat() != 0) continue;
        const unsigned entry = (first + row_of(r)) * a.heads + head;
        if (FORWARD) a.logs[entry] = total == 0.0f ? 0.0f : logs[r] + log2f(total);
        else a.deltas[entry] = deltas[r];
    }
    write(a.result + (first * a.result_pitch + head * HEAD), a.result_pitch, valid, sums, q_tile);
}
