// A fused element-wise expression, which a kernel applies to one pack of columns, row after row.
// Whatever does not change from row to row is loaded and computed once.
//
// The axes come in three runs: OUTER_RANK kept axes, then the rows, then one column axis.
// Reductions combine the rows. Strings describe the operands, one letter each, inputs first:
//   TYPES    f, i, u: f32, i32, u8
//   COLUMNS  p: packed, b: broadcast, s: any other stride
//   ROWS     v: varies along the rows, c: constant, k: handed in by the kernel,
//            +: their sum, >: their maximum
// EXPRESSION sets out[] from in[].

constexpr int OPERANDS = INPUTS + OUTPUTS;

struct Layout {
    unsigned shape[RANK];
    unsigned strides[OPERANDS][RANK];
    unsigned rows;
};

#define FOR_INPUTS(i) UNROLLED for (int i = 0; i < INPUTS; i++)
#define FOR_OUTPUTS(o) UNROLLED for (int o = 0; o < OUTPUTS; o++)
// `slot` counts the reductions.
#define FOR_REDUCTIONS(o, slot) UNROLLED for (int o = 0, slot = 0; o < OUTPUTS; slot += reduces(o++)) if (reduces(o))

__device__ float clamp(float x, float low, float high) { return x < low ? low : x > high ? high : x; }

__device__ bool reduces(int output) { return ROWS[INPUTS + output] == '+' || ROWS[INPUTS + output] == '>'; }

__device__ void combine(int output, Pack &total, Pack more) {
    FOR_LANES(l) {
        float a = total.lane[l], b = more.lane[l];
        total.lane[l] = ROWS[INPUTS + output] == '+' ? a + b : fmaxf(a, b);
    }
}

// The inputs of one row. Loading is a step of its own, so that a kernel can have several rows in
// flight: an output may be an input, so the compiler would not move a load above a store.
struct Loaded {
    Pack input[INPUTS + 1];
};

// `Arguments` has the members `operand` and `layout`.
template <typename Arguments> struct Expression {
    const Arguments &a;
    const unsigned outer, column;
    Loaded fixed;
    Pack totals[OUTPUTS];

    __device__ Expression(const Arguments &a, unsigned outer, unsigned column) : a(a), outer(outer), column(column) {
        reset();
        if (active()) FOR_INPUTS(i) if (ROWS[i] == 'c') fixed.input[i] = read(i, 0);
    }

    __device__ bool active() const { return column < a.layout.shape[RANK - 1]; }

    __device__ void reset() { FOR_OUTPUTS(o) totals[o] = splat(ROWS[INPUTS + o] == '+' ? 0.0f : -INFINITY); }

    __device__ Loaded load_row(unsigned row) const {
        Loaded loaded;
        FOR_INPUTS(i) if (ROWS[i] == 'v') loaded.input[i] = read(i, row);
        return loaded;
    }

    __device__ void prefetch_row(unsigned row) const {
        FOR_INPUTS(i) {
            if (ROWS[i] == 'v' && TYPES[i] == 'f') asm volatile("prefetch.global.L2 [%0];" ::"l"(floats(i) + place(i, row)));
        }
    }

    __device__ void apply(unsigned row, const Loaded &loaded, Pack handed_in = {}) {
        Pack results[OUTPUTS];
        FOR_LANES(l) {
            float in[INPUTS + 1], out[OUTPUTS];
            FOR_INPUTS(i) in[i] = ROWS[i] == 'k' ? handed_in.lane[l] : ROWS[i] == 'v' ? loaded.input[i].lane[l] : fixed.input[i].lane[l];
            EXPRESSION
            FOR_OUTPUTS(o) results[o].lane[l] = out[o];
        }
        FOR_OUTPUTS(o) {
            if (reduces(o)) combine(o, totals[o], results[o]);
            else write(o, row, results[o]);
        }
    }

    // Ends a kernel whose blocks are [packs of columns, rows], and whose grid is [columns, rows].
    __device__ void finish(const Scratch &scratch) {
        if (REDUCTIONS == 0) return;
        combine_block();
        if (gridDim.y > 1 && !combine_grid(scratch)) return;
        if (active() && threadIdx.y == 0) FOR_REDUCTIONS(o, slot) write(o, 0, totals[o]);
    }

  private:
    __device__ float *floats(int operand) const { return static_cast<float *>(a.operand[operand]); }

    __device__ unsigned column_stride(int operand) const { return a.layout.strides[operand][RANK - 1]; }

    // Where a position that counts through the axes FIRST to LAST lies in an operand.
    template <int FIRST, int LAST> __device__ unsigned offset(int operand, unsigned position) const {
        unsigned sum = 0;
        UNROLLED for (int axis = LAST; axis >= FIRST; axis--) {
            sum += (axis == FIRST ? position : position % a.layout.shape[axis]) * a.layout.strides[operand][axis];
            position /= a.layout.shape[axis];
        }
        return sum;
    }

    __device__ unsigned place(int operand, unsigned row) const {
        const unsigned across = COLUMNS[operand] == 'p' ? column : column * column_stride(operand);
        return offset<0, OUTER_RANK - 1>(operand, outer) + offset<OUTER_RANK, RANK - 2>(operand, row) + across;
    }

    __device__ Pack read(int input, unsigned row) const {
        const unsigned at = place(input, row);
        if (COLUMNS[input] == 'p' && TYPES[input] == 'f') return load(floats(input) + at);
        Pack pack;
        FOR_LANES(l) {
            const unsigned element = COLUMNS[input] == 'b' ? at : at + l * column_stride(input);
            pack.lane[l] = TYPES[input] == 'f'   ? floats(input)[element]
                           : TYPES[input] == 'i' ? float(static_cast<const int *>(a.operand[input])[element])
                                                 : float(static_cast<const unsigned char *>(a.operand[input])[element]);
        }
        return pack;
    }

    __device__ void write(int output, unsigned row, Pack pack) const {
        float *at = floats(INPUTS + output) + place(INPUTS + output, row);
        if (COLUMNS[INPUTS + output] == 'p') return store(at, pack);
        FOR_LANES(l) at[l * column_stride(INPUTS + output)] = pack.lane[l];
    }

    // Leaves the block's totals with the threads of its first row.
    __device__ void combine_block() {
        __shared__ Pack shared[REDUCTIONS + !REDUCTIONS][256];
        const unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
        for (unsigned left = blockDim.y; left > 1; left = (left + 1) / 2) {
            const unsigned kept = (left + 1) / 2;
            if (threadIdx.y >= kept && threadIdx.y < left) FOR_REDUCTIONS(o, slot) shared[slot][thread] = totals[o];
            __syncthreads();
            if (threadIdx.y + kept < left) FOR_REDUCTIONS(o, slot) combine(o, totals[o], shared[slot][thread + kept * blockDim.x]);
        }
    }

    // Blocks that share columns leave their totals in the workspace. The last to finish adds them up
    // in a fixed order, which atomic additions would not do. Returns whether this block is that one.
    __device__ bool combine_grid(const Scratch &scratch) {
        auto partial = [&](unsigned split, int slot) {
            return scratch.workspace + (((blockIdx.x * gridDim.y + split) * REDUCTIONS + slot) * blockDim.x + threadIdx.x) * WIDTH;
        };
        if (threadIdx.y == 0) {
            FOR_REDUCTIONS(o, slot) store(partial(blockIdx.y, slot), totals[o]);
            __threadfence();
        }
        __syncthreads();
        const bool leader = threadIdx.x == 0 && threadIdx.y == 0;
        if (!__syncthreads_or(leader && atomicInc(&scratch.counters[blockIdx.x], gridDim.y - 1) == gridDim.y - 1)) return false;

        __threadfence();
        reset();
#pragma unroll 4
        for (unsigned split = threadIdx.y; split < gridDim.y; split += blockDim.y) {
            FOR_REDUCTIONS(o, slot) {
                Pack more;
                FOR_LANES(l) more.lane[l] = __ldcg(partial(split, slot) + l);
                combine(o, totals[o], more);
            }
        }
        combine_block();
        return true;
    }
};
