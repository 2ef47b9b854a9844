// Attention that trains without storing its scores, after Dao (2023). FORWARD, QUERY_GRADIENT or
// KEY_GRADIENT names the pass. Heads are HEAD wide, and weights are dropped if DROPS.
//
// Each of WARPS warps owns 16 rows of one head: queries or, for their gradients, keys. The other side
// passes through shared memory, COLUMNS at a time. So no two blocks add to one place, and every run
// gives the same bits.

constexpr float LOG2_E = 1.44269504f;

// Two tiles of COLUMNS rows, then one or two of ROWS.
extern __shared__ __align__(16) ELEMENT tiles[];

struct Arguments {
    const ELEMENT *q, *k, *v;
    const float *limits, *seeds;
    const ELEMENT *dy, *y;
    float *logs, *deltas;
    ELEMENT *result;
    Scratch scratch;
    unsigned q_pitch, k_pitch, v_pitch, dy_pitch, y_pitch, result_pitch, heads, key_heads, queries, keys;
    float scale, kept, boost;
};

// What is known of one head of a query. One past the end sees no key.
struct Query {
    unsigned limit;
    float seed, log, delta;
};

__device__ float sum_of_quad(float x) {
    UNROLLED for (int distance = 1; distance < 4; distance *= 2) x += __shfl_xor_sync(~0u, x, distance);
    return x;
}

__device__ float dropout(const Arguments &a, const Query &query, unsigned key) {
    return !DROPS ? 1.0f : noise(query.seed, float(key)) < a.kept ? a.boost : 0.0f;
}

#if defined(HALF) && WIDTH > 1
using Piece = Words;
#else
using Piece = PackOf<ELEMENT>;
#endif

// Copies one head of COUNT rows, of which the first `valid` exist. The rest of the tile becomes zeros.
template <int COUNT> __device__ void fetch(ELEMENT *tile, const ELEMENT *matrix, unsigned pitch, unsigned first, unsigned valid, unsigned head) {
    constexpr int PACKS = DEPTH / WIDTH;
    for (unsigned pack = threadIdx.x; pack < COUNT * PACKS; pack += 32 * WARPS) {
        const unsigned row = pack / PACKS, column = pack % PACKS * WIDTH;
        Piece values = {};
        if (row < valid && column < HEAD) values = *reinterpret_cast<const Piece *>(matrix + (first + row) * pitch + head * HEAD + column);
        *reinterpret_cast<Piece *>(tile + row * PITCH + column) = values;
    }
}

// Writes one head of the block's rows, of which the first `valid` exist.
__device__ void write(const Arguments &a, const float (&sums)[STEPS][4], unsigned first, unsigned valid, unsigned head) {
    UNROLLED for (int s = 0; s < STEPS; s++) UNROLLED for (int i = 0; i < 4; i++) {
        const unsigned row = row_of(i / 2), column = column_of(s, i);
        if (row < valid && column < HEAD) narrow(a.result[(first + row) * a.result_pitch + head * HEAD + column], sums[s][i]);
    }
}

// Turns a score into its weight after dropout, and that weight's gradient into the score's.
__device__ void differentiate(const Arguments &a, const Query &query, unsigned key, float &score, float &slope) {
    const float share = key < query.limit ? power_of_two((score * a.scale - query.log) * LOG2_E) : 0.0f;
    const float factor = dropout(a, query, key);
    score = share * factor;
    slope = share * (slope * factor - query.delta) * a.scale;
}

__device__ Query query_at(const Arguments &a, unsigned row, unsigned head, bool exists) {
    Query query = {};
    if (!exists) return query;
    query.limit = min(__float2uint_rz(a.limits[row]), a.keys);
    if (DROPS) query.seed = a.seeds[row * a.heads + head];
    if (!FORWARD) query.log = a.logs[row * a.heads + head];
    if (KEY_GRADIENT) query.delta = a.deltas[row * a.heads + head];
    return query;
}

#if KEY_GRADIENT

extern "C" __global__ void __launch_bounds__(32 * WARPS) flash_attention(const __grid_constant__ Arguments a) {
    static_assert(COLUMNS <= 32 * WARPS);
    __shared__ Query queries[COLUMNS];
    ELEMENT *q = tiles, *dy = q + COLUMNS * PITCH, *k = dy + COLUMNS * PITCH, *v = k + ROWS * PITCH;
    const unsigned blocks = (a.keys + ROWS - 1) / ROWS, group = a.heads / a.key_heads;
    const unsigned sample = blockIdx.x / blocks / a.key_heads, key_head = blockIdx.x / blocks % a.key_heads;
    const unsigned top = blockIdx.x % blocks * ROWS, first = sample * a.keys + top, valid = a.keys - top;
    follow_previous_kernel();
    fetch<ROWS>(k, a.k, a.k_pitch, first, valid, key_head);
    fetch<ROWS>(v, a.v, a.v_pitch, first, valid, key_head);

    float dk[STEPS][4] = {}, dv[STEPS][4] = {};
    for (unsigned head = key_head * group; head < (key_head + 1) * group; head++) {
        for (unsigned left = 0; left < a.queries; left += COLUMNS) {
            const unsigned row = sample * a.queries + left, count = a.queries - left;
            const Query query = query_at(a, row + threadIdx.x, head, threadIdx.x < min(count, unsigned(COLUMNS)));
            // This barrier also frees the tiles.
            if (!__syncthreads_or(query.limit > top)) continue;
            if (threadIdx.x < COLUMNS) queries[threadIdx.x] = query;
            fetch<COLUMNS>(q, a.q, a.q_pitch, row, count, head);
            fetch<COLUMNS>(dy, a.dy, a.dy_pitch, row, count, head);
            __syncthreads();

            float scores[GROUPS][4], slopes[GROUPS][4];
            products(scores, k, q);
            products(slopes, v, dy);
            FOR_SCORES(g, i) differentiate(a, queries[column_of(g, i)], top + row_of(i / 2), scores[g][i], slopes[g][i]);
            add_rows(dk, slopes, q);
            add_rows(dv, scores, dy);
        }
    }
    write(a, dk, first, valid, key_head);
    write(a, dv, first, valid, a.key_heads + key_head);
}

#else

extern "C" __global__ void __launch_bounds__(32 * WARPS) flash_attention(const __grid_constant__ Arguments a) {
    ELEMENT *k = tiles, *v = k + COLUMNS * PITCH, *q = v + COLUMNS * PITCH, *dy = q + ROWS * PITCH;
    const unsigned blocks = (a.queries + ROWS - 1) / ROWS;
    const unsigned sample = blockIdx.x / blocks / a.heads, head = blockIdx.x / blocks % a.heads;
    const unsigned top = blockIdx.x % blocks * ROWS, first = sample * a.queries + top, valid = a.queries - top;
    const unsigned key_head = head / (a.heads / a.key_heads);
    follow_previous_kernel();
    fetch<ROWS>(q, a.q, a.q_pitch, first, valid, head);
    if (QUERY_GRADIENT) fetch<ROWS>(dy, a.dy, a.dy_pitch, first, valid, head);

    Query queries[2];
    UNROLLED for (int r = 0; r < 2; r++) {
        const unsigned row = first + row_of(r);
        queries[r] = query_at(a, row, head, row_of(r) < valid);
        if (FORWARD) continue;
        for (unsigned column = head * HEAD + seat(); row_of(r) < valid && column < (head + 1) * HEAD; column += 4) {
            queries[r].delta += widen(a.dy[row * a.dy_pitch + column]) * widen(a.y[row * a.y_pitch + column]);
        }
        queries[r].delta = sum_of_quad(queries[r].delta);
        if (row_of(r) < valid && seat() == 0) a.deltas[row * a.heads + head] = queries[r].delta;
    }

    // The forward pass keeps a running maximum, in units of ln 2. It starts finite, for rows that see no key.
    float sums[STEPS][4] = {}, peaks[2] = {-3e38f, -3e38f}, totals[2] = {};
    // This barrier also frees the tiles.
    for (unsigned left = 0; __syncthreads_or(left < max(queries[0].limit, queries[1].limit)); left += COLUMNS) {
        fetch<COLUMNS>(k, a.k, a.k_pitch, sample * a.keys + left, a.keys - left, key_head);
        fetch<COLUMNS>(v, a.v, a.v_pitch, sample * a.keys + left, a.keys - left, key_head);
        __syncthreads();

        float scores[GROUPS][4];
        products(scores, q, k);
        if (QUERY_GRADIENT) {
            float slopes[GROUPS][4];
            products(slopes, dy, v);
            FOR_SCORES(g, i) differentiate(a, queries[i / 2], left + column_of(g, i), scores[g][i], slopes[g][i]);
            add_rows(sums, slopes, k);
            continue;
        }
        float higher[2] = {peaks[0], peaks[1]}, shrink[2];
        FOR_SCORES(g, i) {
            scores[g][i] = left + column_of(g, i) < queries[i / 2].limit ? scores[g][i] * a.scale * LOG2_E : -INFINITY;
            higher[i / 2] = fmaxf(higher[i / 2], scores[g][i]);
        }
        UNROLLED for (int r = 0; r < 2; r++) {
            UNROLLED for (int distance = 1; distance < 4; distance *= 2) higher[r] = fmaxf(higher[r], __shfl_xor_sync(~0u, higher[r], distance));
            shrink[r] = power_of_two(peaks[r] - higher[r]);
            peaks[r] = higher[r];
            totals[r] *= shrink[r];
        }
        FOR_SCORES(g, i) {
            const float weight = power_of_two(scores[g][i] - peaks[i / 2]);
            totals[i / 2] += weight;
            scores[g][i] = weight * dropout(a, queries[i / 2], left + column_of(g, i));
        }
        UNROLLED for (int s = 0; s < STEPS; s++) UNROLLED for (int i = 0; i < 4; i++) sums[s][i] *= shrink[i / 2];
        add_rows(sums, scores, v);
    }

    UNROLLED for (int r = 0; FORWARD && r < 2; r++) {
        const float total = sum_of_quad(totals[r]), share = queries[r].limit > 0 ? 1.0f / total : 0.0f;
        UNROLLED for (int s = 0; s < STEPS; s++) sums[s][2 * r] *= share, sums[s][2 * r + 1] *= share;
        const float log = queries[r].limit > 0 ? (peaks[r] + log2f(total)) / LOG2_E : 0.0f;
        if (row_of(r) < valid && seat() == 0) a.logs[(first + row_of(r)) * a.heads + head] = log;
    }
    write(a, sums, first, valid, head);
}

#endif
