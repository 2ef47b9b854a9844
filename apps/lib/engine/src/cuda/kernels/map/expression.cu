// A fused element-wise expression, which a kernel applies to one pack of columns, row after row.
// Whatever does not change from row to row is loaded and computed once.
//
// The axes come in three runs: OUTER_RANK kept axes, then the rows, then one column axis.
// Reductions combine the rows. Strings describe the operands, one letter each, inputs first:
//   TYPES    f, i, u, h, b: f32, i32, u8, f16, bf16
//   COLUMNS  p: packed, b: broadcast, s: any other stride
//   ROWS     v: varies along the rows, c: constant, k: handed in by the kernel,
//            +: their sum, >: their maximum
// EXPRESSION sets the packs out[] from in[]. If it uses `along_row`, a row of the block holds a whole
// row of columns, and all threads must apply it together.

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

#ifdef ROW_THREADS
// The sum or maximum of a row that ROW_THREADS threads hold, which is a power of two. Each call in an
// expression has a number, and so shared memory of its own, which the next call's barrier frees.
template <bool SUMS, int CALL> __device__ Pack along_row(Pack pack, bool active) {
    const auto join = [](float a, float b) { return SUMS ? a + b : fmaxf(a, b); };
    float total = pack.lane[0];
    UNROLLED for (int l = 1; l < WIDTH; l++) total = join(total, pack.lane[l]);
    total = active ? total : SUMS ? 0.0f : -INFINITY;
    UNROLLED for (int distance = 1; distance < ROW_THREADS && distance < 32; distance *= 2) total = join(total, __shfl_xor_sync(~0u, total, distance));
    if (ROW_THREADS > 32) {
        constexpr int WARPS = (ROW_THREADS + 31) / 32;
        __shared__ __align__(16) float parts[BLOCK_THREADS / 32];
        if (threadIdx.x % 32 == 0) parts[threadIdx.y * WARPS + threadIdx.x / 32] = total;
        __syncthreads();
        total = parts[threadIdx.y * WARPS];
        UNROLLED for (int warp = 1; warp < WARPS; warp++) total = join(total, parts[threadIdx.y * WARPS + warp]);
        if (ROW_STEPS == 1) __syncthreads();
    }
    return splat(total);
}
#else
constexpr int BLOCK_THREADS = 256;
#endif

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
            // One thread asks for each 32 bytes.
            const unsigned size = TYPES[i] == 'f' ? 4 : TYPES[i] == 'h' || TYPES[i] == 'b' ? 2 : 0;
            if (ROWS[i] != 'v' || size == 0 || column * size % 32 != 0) continue;
            asm volatile("prefetch.global.L2 [%0];" ::"l"(static_cast<const char *>(a.operand[i]) + size_t(place(i, row)) * size));
        }
    }

    __device__ void apply(unsigned row, const Loaded &loaded, Pack handed_in = {}, bool is_real = true) {
        Pack in[INPUTS + 1], out[OUTPUTS];
        FOR_INPUTS(i) in[i] = ROWS[i] == 'k' ? handed_in : ROWS[i] == 'v' ? loaded.input[i] : fixed.input[i];
        EXPRESSION
        if (is_real) FOR_OUTPUTS(o) {
            if (reduces(o)) combine(o, totals[o], out[o]);
            else write(o, row, out[o]);
        }
    }

    // Ends a kernel whose blocks are [packs of columns, rows], and whose grid is [columns, rows].
    __device__ void finish(const Scratch &scratch) {
        if (REDUCTIONS == 0) return;
        combine_block();
        if (gridDim.y > 1 && !combine_grid(scratch)) return;
        if (active() && threadIdx.y == 0) FOR_REDUCTIONS(o, slot) write(o, 0, totals[o]);
    }

    // The same in two kernels, for blocks too wide for one of them to add up what all have left.
    __device__ void leave_totals(const Scratch &scratch) {
        if (REDUCTIONS == 0) return;
        combine_block();
        if (active() && threadIdx.y == 0) FOR_REDUCTIONS(o, slot) store(left(scratch, gridDim.y, blockIdx.y, slot), totals[o]);
    }

    __device__ void gather_totals(const Scratch &scratch, unsigned splits) {
        for (unsigned split = threadIdx.y; active() && split < splits; split += blockDim.y) {
            FOR_REDUCTIONS(o, slot) combine(o, totals[o], load(left(scratch, splits, split, slot)));
        }
        combine_block();
        if (active() && threadIdx.y == 0) FOR_REDUCTIONS(o, slot) write(o, 0, totals[o]);
    }

  private:
    __device__ float *left(const Scratch &scratch, unsigned splits, unsigned split, int slot) const {
        return scratch.workspace + ((outer * splits + split) * REDUCTIONS + slot) * a.layout.shape[RANK - 1] + column;
    }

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
        const char type = TYPES[input];
        return type == 'f'   ? read_as<float>(input, row)
               : type == 'h' ? read_as<F16>(input, row)
               : type == 'b' ? read_as<Bf16>(input, row)
               : type == 'i' ? read_as<int, false>(input, row)
                             : read_as<unsigned char, false>(input, row);
    }

    template <typename T, bool IS_FLOAT = true> __device__ Pack read_as(int input, unsigned row) const {
        const T *at = static_cast<const T *>(a.operand[input]) + place(input, row);
        if constexpr (IS_FLOAT) if (COLUMNS[input] == 'p') return load_floats(at);
        Pack pack;
        FOR_LANES(l) pack.lane[l] = widen(COLUMNS[input] == 'b' ? *at : at[l * column_stride(input)]);
        return pack;
    }

    __device__ void write(int output, unsigned row, Pack pack) const {
        const int operand = INPUTS + output;
        if (TYPES[operand] == 'h') write_as<F16>(operand, row, pack);
        else if (TYPES[operand] == 'b') write_as<Bf16>(operand, row, pack);
        else write_as<float>(operand, row, pack);
    }

    template <typename T> __device__ void write_as(int operand, unsigned row, Pack pack) const {
        T *at = static_cast<T *>(a.operand[operand]) + place(operand, row);
        if (COLUMNS[operand] == 'p') return store_floats(at, pack);
        FOR_LANES(l) narrow(at[l * column_stride(operand)], pack.lane[l]);
    }

    // Leaves the block's totals with the threads of its first row.
    __device__ void combine_block() {
        __shared__ Pack shared[REDUCTIONS + !REDUCTIONS][BLOCK_THREADS];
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
