// Attention that trains without storing its scores, after Dao (2023): what its three passes share.
// Heads are HEAD wide. CAUSAL, LIMITED and MASKED say what hides keys, and weights are dropped if DROPS.
//
// Each of WARPS warps owns SLABS times 16 rows of one head: queries or, for their gradients, keys. So no two
// blocks add to one place, and every run gives the same bits. The other side passes through shared memory
// TILE rows at a time, while the next are on their way. A warp takes those in steps of COLUMNS.

constexpr int TILE_SIZE = TILE * PITCH;

// Two stages of two tiles of TILE rows, then one or two tiles of ROWS.
extern __shared__ __align__(16) ELEMENT tiles[];

struct Arguments {
    const ELEMENT *q, *k, *v, *dy, *y;
    float *logs, *deltas;
    const float *limits, *mask, *seeds;
    ELEMENT *result;
    Scratch scratch;
    unsigned q_pitch, k_pitch, v_pitch, dy_pitch, y_pitch, result_pitch, heads, key_heads, queries, keys, threshold;
    float scale, boost;
};

// The rows of a block.
struct Share {
    unsigned sample, head, top;

    // A head's blocks run together, as they read the same tiles. Causal blocks differ in their work, and
    // the longest go first instead.
    __device__ Share(unsigned heads, unsigned length, bool last_are_longest) {
        const unsigned blocks = (length + ROWS - 1) / ROWS, matrices = gridDim.x / blocks;
        const unsigned matrix = CAUSAL ? blockIdx.x % matrices : blockIdx.x / blocks;
        const unsigned block = CAUSAL ? blockIdx.x / matrices : blockIdx.x % blocks;
        sample = matrix / heads, head = matrix % heads;
        top = (CAUSAL && last_are_longest ? blocks - 1 - block : block) * ROWS;
    }
};

// How many of the first keys a query sees, unless the mask hides them.
__device__ unsigned limit_of(const Arguments &a, unsigned sample, unsigned query) {
    const unsigned most = CAUSAL ? min(query + 1, a.keys) : a.keys;
    return LIMITED ? min(__float2uint_rz(a.limits[sample * a.queries + query]), most) : most;
}

__device__ bool is_shown(const Arguments &a, unsigned sample, unsigned key) {
    return key < a.keys && (!MASKED || a.mask[sample * a.keys + key] != 0.0f);
}

// Dropout is as `Dropout` in `ops/flash_attention.rs` says: a query's draw for a key is its first draw
// times `leap(key)`.
__device__ unsigned first_draw(float seed) { return (2 * __float2uint_rz(seed * (1 << 24)) + 1) * SCRAMBLER; }

__device__ constexpr unsigned leap(unsigned keys) {
    unsigned product = 1;
    for (unsigned factor = MULTIPLIER; keys > 0; keys /= 2, factor *= factor) product *= keys % 2 ? factor : 1;
    return product;
}

// The gradient of a score, but for the scale. `slope` is that of its weight after dropout.
__device__ float score_gradient(const Arguments &a, float weight, float slope, float delta, bool is_kept) {
    return weight * (!DROPS ? slope - delta : (is_kept ? slope : 0.0f) * a.boost - delta);
}
