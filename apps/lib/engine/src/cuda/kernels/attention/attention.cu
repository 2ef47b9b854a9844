// What both attention kernels take. Heads are HEAD wide, and `limits` is read only if LIMITED.
//
// Both keep a running maximum of the scores and rescale their sums when it grows (Milakov and
// Gimelshein, 2018), so that keys and values are read once and no score is stored.

struct Arguments {
    const ELEMENT *q, *k, *v;
    const float *limits;
    ELEMENT *y;
    Scratch scratch;
    unsigned heads, queries, keys, q_pitch, k_pitch, v_pitch, y_pitch;
};

// Scores are in units of ln 2, for the hardware's exp2.
__device__ float score_scale() { return 1.44269504f / sqrtf(float(HEAD)); }

// How many keys the query in this row of `q` sees.
__device__ unsigned limit_of(const Arguments &a, unsigned row) {
    return LIMITED ? min(max(__float2uint_rz(a.limits[row]), 1u), a.keys) : a.keys;
}
