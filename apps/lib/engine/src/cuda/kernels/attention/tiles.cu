// Attention on the tensor cores, after Dao (2023). Each of WARPS warps has 16 queries of one head,
// and the block brings in KEYS keys and values at a time.

constexpr int STEPS = HEAD / 8, GROUPS = KEYS / 8;
// The padding spreads a fragment over all banks.
constexpr int COPIED = 16 / sizeof(ELEMENT), PITCH = HEAD + COPIED, PIECE = KEYS * PITCH;

extern __shared__ __align__(16) ELEMENT pieces[];

// Starts copying KEYS rows from `first` on. Those past `count` become zeros.
__device__ void fetch(ELEMENT *piece, const ELEMENT *rows, unsigned pitch, unsigned first, unsigned count) {
    for (unsigned pack = threadIdx.x; pack < KEYS * HEAD / COPIED; pack += 32 * WARPS) {
        const unsigned row = pack / (HEAD / COPIED), column = pack % (HEAD / COPIED) * COPIED;
        const unsigned to = __cvta_generic_to_shared(piece + row * PITCH + column);
        const ELEMENT *from = rows + min(first + row, count - 1) * pitch + column;
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(first + row < count ? 16 : 0));
    }
}

extern "C" __global__ void __launch_bounds__(32 * WARPS) attention(const __grid_constant__ Arguments a) {
    const unsigned tiles = (a.queries + 16 * WARPS - 1) / (16 * WARPS);
    const unsigned sample = blockIdx.x / tiles / a.heads, left = blockIdx.x / tiles % a.heads * HEAD;
    // A thread has two queries, eight apart. The four threads of a quad share them.
    const unsigned quad = threadIdx.x % 32 / 4, seat = threadIdx.x % 4;
    const unsigned top = (blockIdx.x % tiles * WARPS + threadIdx.x / 32) * 16 + quad;
    const auto fetch_both = [&](unsigned first, ELEMENT *stage) {
        fetch(stage, a.k + sample * a.keys * a.k_pitch + left, a.k_pitch, first, a.keys);
        fetch(stage + PIECE, a.v + sample * a.keys * a.v_pitch + left, a.v_pitch, first, a.keys);
    };
    follow_previous_kernel();
    fetch_both(0, pieces);

    float queries[STEPS][4], sums[STEPS][4] = {}, peaks[2] = {-INFINITY, -INFINITY}, totals[2] = {};
    unsigned limits[2];
    UNROLLED for (int r = 0; r < 2; r++) {
        const unsigned row = sample * a.queries + min(top + 8 * r, a.queries - 1);
        limits[r] = limit_of(a, row);
        UNROLLED for (int i = 0; i < 2 * STEPS; i++) queries[i / 2][i % 2 * 2 + r] = widen(a.q[row * a.q_pitch + left + 4 * i + seat]) * score_scale();
    }

    for (unsigned first = 0, more = true; more; first += KEYS) {
        asm volatile("cp.async.wait_all;" ::: "memory");
        more = __syncthreads_or(first + KEYS < max(limits[0], limits[1]));
        const ELEMENT *keys = pieces + first / KEYS % 2 * 2 * PIECE, *values = keys + PIECE;
        if (more) fetch_both(first + KEYS, pieces + (first / KEYS + 1) % 2 * 2 * PIECE);

        float scores[GROUPS][4] = {};
        UNROLLED for (int s = 0; s < STEPS; s++) {
            Fragment<4> query;
            UNROLLED for (int i = 0; i < 4; i++) query.set(i, queries[s][i]);
            UNROLLED for (int g = 0; g < GROUPS; g++) {
                const ELEMENT *key = keys + (8 * g + quad) * PITCH + 8 * s + seat;
                multiply(scores[g], query, key[0], key[4]);
            }
        }
        if (first + KEYS > min(limits[0], limits[1])) {
            UNROLLED for (int i = 0; i < 4 * GROUPS; i++) {
                if (first + i / 4 * 8 + 2 * seat + i % 2 >= limits[i % 4 / 2]) scores[i / 4][i % 4] = -INFINITY;
            }
        }

        // A thread's two neighbouring scores serve as terms `seat` and `seat + 4` of the next product.
        Fragment<4> weights[GROUPS];
        float kept[2];
        UNROLLED for (int r = 0; r < 2; r++) {
            float peak = peaks[r];
            UNROLLED for (int i = 0; i < 2 * GROUPS; i++) peak = fmaxf(peak, scores[i / 2][2 * r + i % 2]);
            UNROLLED for (int distance = 1; distance < 4; distance *= 2) peak = fmaxf(peak, __shfl_xor_sync(~0u, peak, distance));
            kept[r] = power_of_two(peaks[r] - peak);
            peaks[r] = peak;
            totals[r] *= kept[r];
            UNROLLED for (int i = 0; i < 2 * GROUPS; i++) {
                const float weight = power_of_two(scores[i / 2][2 * r + i % 2] - peak);
                weights[i / 2].set(i % 2 * 2 + r, weight);
                totals[r] += weight;
            }
        }
        UNROLLED for (int s = 0; s < STEPS; s++) {
            // The tensor cores round their sums towards zero, so long sums are left to the other cores.
            float part[4] = {};
            UNROLLED for (int g = 0; g < GROUPS; g++) {
                const ELEMENT *value = values + (8 * g + 2 * seat) * PITCH + 8 * s + quad;
                multiply(part, weights[g], value[0], value[PITCH]);
            }
            UNROLLED for (int i = 0; i < 4; i++) sums[s][i] = sums[s][i] * kept[i / 2] + part[i];
        }
    }

    UNROLLED for (int r = 0; r < 2; r++) {
        UNROLLED for (int distance = 1; distance < 4; distance *= 2) totals[r] += __shfl_xor_sync(~0u, totals[r], distance);
        if (top + 8 * r >= a.queries) continue;
        ELEMENT *y = a.y + (sample * a.queries + top + 8 * r) * a.y_pitch + left + 2 * seat;
        const float share = 1.0f / totals[r];
        UNROLLED for (int s = 0; s < STEPS; s++) store_floats(y + 8 * s, {sums[s][2 * r] * share, sums[s][2 * r + 1] * share});
    }
}
