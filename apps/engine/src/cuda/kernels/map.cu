// A fused element-wise expression with reductions, in one pass over memory.
//
// The axes come in three runs: OUTER_RANK kept axes, then the rows, then one column axis.
// Reductions combine the rows. A thread keeps to one pack of columns, so that whatever does not
// change from row to row is loaded and computed once.
//
// Strings describe the operands, one letter each, inputs first:
//   TYPES    f, i, u: f32, i32, u8
//   COLUMNS  p: packed, b: broadcast, s: any other stride
//   ROWS     v: varies along the rows, c: constant, +: their sum, >: their maximum
// EXPRESSION sets out[] from in[].

constexpr int OPERANDS = INPUTS + OUTPUTS;
constexpr int THREADS = 256;

struct Arguments {
    void *operand[OPERANDS];
    Scratch scratch;
    unsigned shape[RANK];
    unsigned strides[OPERANDS][RANK];
    unsigned rows, column_tiles;
};

__device__ float clamp(float x, float low, float high) {
    return x < low ? low : x > high ? high : x;
}

__device__ bool reduces(int output) {
    return ROWS[INPUTS + output] == '+' || ROWS[INPUTS + output] == '>';
}

__device__ Pack nothing_yet(int output) {
    return splat(ROWS[INPUTS + output] == '+' ? 0.0f : -INFINITY);
}

__device__ void combine(int output, Pack &total, Pack more) {
    FOR_LANES(l) {
        float a = total.lane[l], b = more.lane[l];
        total.lane[l] = ROWS[INPUTS + output] == '+' ? a + b : fmaxf(a, b);
    }
}

// Where a position that counts through the axes FIRST to LAST lies in an operand.
template <int FIRST, int LAST> __device__ unsigned offset(const Arguments &a, int operand, unsigned position) {
    unsigned sum = 0;
    UNROLLED for (int axis = LAST; axis >= FIRST; axis--) {
        sum += (axis == FIRST ? position : position % a.shape[axis]) * a.strides[operand][axis];
        position /= a.shape[axis];
    }
    return sum;
}

struct Place {
    unsigned outer, column;

    __device__ unsigned in(const Arguments &a, int operand, unsigned row) const {
        unsigned across = COLUMNS[operand] == 'p' ? column : column * a.strides[operand][RANK - 1];
        return offset<0, OUTER_RANK - 1>(a, operand, outer) + offset<OUTER_RANK, RANK - 2>(a, operand, row) + across;
    }
};

__device__ Pack read(const Arguments &a, int input, unsigned at) {
    const void *base = a.operand[input];
    if (COLUMNS[input] == 'p' && TYPES[input] == 'f') return load(static_cast<const float *>(base) + at);
    Pack pack;
    FOR_LANES(l) {
        unsigned element = COLUMNS[input] == 'b' ? at : at + l * a.strides[input][RANK - 1];
        pack.lane[l] = TYPES[input] == 'f'   ? static_cast<const float *>(base)[element]
                       : TYPES[input] == 'i' ? float(static_cast<const int *>(base)[element])
                                             : float(static_cast<const unsigned char *>(base)[element]);
    }
    return pack;
}

__device__ void write(const Arguments &a, int output, unsigned at, Pack pack) {
    float *base = static_cast<float *>(a.operand[INPUTS + output]) + at;
    if (COLUMNS[INPUTS + output] == 'p') return store(base, pack);
    FOR_LANES(l) base[l * a.strides[INPUTS + output][RANK - 1]] = pack.lane[l];
}

// Leaves the block's totals with the threads of its first row.
__device__ void combine_block(Pack (&totals)[OUTPUTS]) {
    __shared__ Pack shared[REDUCTIONS + !REDUCTIONS][THREADS];
    const unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
    for (unsigned active = blockDim.y; active > 1; active = (active + 1) / 2) {
        const unsigned kept = (active + 1) / 2;
        const bool gives = threadIdx.y >= kept && threadIdx.y < active, takes = threadIdx.y + kept < active;
        UNROLLED for (int o = 0, slot = 0; o < OUTPUTS; slot += reduces(o++)) {
            if (reduces(o) && gives) shared[slot][thread] = totals[o];
        }
        __syncthreads();
        UNROLLED for (int o = 0, slot = 0; o < OUTPUTS; slot += reduces(o++)) {
            if (reduces(o) && takes) combine(o, totals[o], shared[slot][thread + kept * blockDim.x]);
        }
    }
}

// Blocks that share columns leave their totals in the workspace. The last to finish adds them up
// in a fixed order, which atomic additions would not do. Returns whether this block is that one.
__device__ bool combine_grid(const Scratch &scratch, Pack (&totals)[OUTPUTS]) {
    auto partial = [&](unsigned split, int slot) {
        return scratch.workspace + (((blockIdx.x * gridDim.y + split) * REDUCTIONS + slot) * blockDim.x + threadIdx.x) * WIDTH;
    };
    if (threadIdx.y == 0) {
        UNROLLED for (int o = 0, slot = 0; o < OUTPUTS; slot += reduces(o++)) {
            if (reduces(o)) store(partial(blockIdx.y, slot), totals[o]);
        }
        __threadfence();
    }
    __syncthreads();
    const bool leader = threadIdx.x == 0 && threadIdx.y == 0;
    if (!__syncthreads_or(leader && atomicInc(&scratch.counters[blockIdx.x], gridDim.y - 1) == gridDim.y - 1)) return false;

    __threadfence();
    UNROLLED for (int o = 0; o < OUTPUTS; o++) totals[o] = nothing_yet(o);
#pragma unroll 4
    for (unsigned split = threadIdx.y; split < gridDim.y; split += blockDim.y) {
        UNROLLED for (int o = 0, slot = 0; o < OUTPUTS; slot += reduces(o++)) {
            if (!reduces(o)) continue;
            Pack more;
            FOR_LANES(l) more.lane[l] = __ldcg(partial(split, slot) + l);
            combine(o, totals[o], more);
        }
    }
    combine_block(totals);
    return true;
}

extern "C" __global__ void __launch_bounds__(THREADS) map(const Arguments a) {
    const Place place = {blockIdx.x / a.column_tiles, (blockIdx.x % a.column_tiles * blockDim.x + threadIdx.x) * WIDTH};
    const bool active = place.column < a.shape[RANK - 1];
    Pack totals[OUTPUTS];
    UNROLLED for (int o = 0; o < OUTPUTS; o++) totals[o] = nothing_yet(o);

    if (active) {
        Pack fixed[INPUTS + 1];
        UNROLLED for (int i = 0; i < INPUTS; i++) {
            if (ROWS[i] == 'c') fixed[i] = read(a, i, place.in(a, i, 0));
        }
        for (unsigned first = blockIdx.y * blockDim.y * UNROLL + threadIdx.y; first < a.rows; first += gridDim.y * blockDim.y * UNROLL) {
            // All loads come first: an output may be an input, so the compiler cannot hoist them.
            Pack loaded[UNROLL][INPUTS + 1];
            UNROLLED for (int u = 0; u < UNROLL; u++) {
                const unsigned row = first + u * blockDim.y;
                UNROLLED for (int i = 0; i < INPUTS; i++) {
                    if (ROWS[i] == 'v' && row < a.rows) loaded[u][i] = read(a, i, place.in(a, i, row));
                }
            }
            UNROLLED for (int u = 0; u < UNROLL; u++) {
                const unsigned row = first + u * blockDim.y;
                if (row >= a.rows) break;
                Pack results[OUTPUTS];
                FOR_LANES(l) {
                    float in[INPUTS + 1], out[OUTPUTS];
                    UNROLLED for (int i = 0; i < INPUTS; i++) in[i] = (ROWS[i] == 'v' ? loaded[u][i] : fixed[i]).lane[l];
                    EXPRESSION
                    UNROLLED for (int o = 0; o < OUTPUTS; o++) results[o].lane[l] = out[o];
                }
                UNROLLED for (int o = 0; o < OUTPUTS; o++) {
                    if (reduces(o)) combine(o, totals[o], results[o]);
                    else write(a, o, place.in(a, INPUTS + o, row), results[o]);
                }
            }
        }
    }

    if (REDUCTIONS == 0) return;
    combine_block(totals);
    if (gridDim.y > 1 && !combine_grid(a.scratch, totals)) return;
    UNROLLED for (int o = 0; o < OUTPUTS; o++) {
        if (reduces(o) && active && threadIdx.y == 0) write(a, o, place.in(a, INPUTS + o, 0), totals[o]);
    }
}
