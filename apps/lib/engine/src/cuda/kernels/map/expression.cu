// A fused element-wise expression, which a kernel applies to one pack of columns, row after row.
// Whatever does not change from row to row is loaded and computed once.
//
// The axes come in three runs: OUTER_RANK outer axes, then the rows, then one column axis.
// Reductions combine the rows, and the lanes too if their result is broadcast along the columns.
// Strings describe the operands, one letter each, inputs first:
//   TYPES    f, i, u, h, b: f32, i32, u8, f16, bf16
//   COLUMNS  p: packed, b: broadcast, s: any other stride
//   ROWS     v: varies along the rows, c: constant, k: handed in by the kernel,
//            +: their sum, >: their maximum
// HOIST sets the packs hoisted[] from the constant inputs in[], and EXPRESSION sets out[] from those and
// the others. If it uses `along_row`, a row of the block holds a whole row of columns, and all threads
// must apply it together.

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
// The sum or maximum of a row that ROW_THREADS threads hold, a power of two or whole warps. Each call in an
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

// A pack as it lay in memory, or a word for each lane if it was not read in one piece. Nothing waits for a
// load until it is widened, and halves take half the registers meanwhile.
struct Raw {
    unsigned word[WIDTH];
};

// The inputs of one row. Loading is a step of its own, so that a kernel can have several rows in
// flight: an output may be an input, so the compiler would not move a load above a store.
struct Loaded {
    Raw input[INPUTS + 1];
};

__device__ int element_bytes(int operand) { return TYPES[operand] == 'u' ? 1 : TYPES[operand] == 'h' || TYPES[operand] == 'b' ? 2 : 4; }

__device__ bool moves_as_words(int input) { return COLUMNS[input] == 'p' && element_bytes(input) * WIDTH >= 4; }

__device__ Pack widen_input(int input, const Raw &raw) {
    const char type = TYPES[input];
    const int bytes = element_bytes(input);
    Pack pack;
#if WIDTH > 1
    if (bytes == 2 && moves_as_words(input)) {
        UNROLLED for (int l = 0; l < WIDTH; l += 2) type == 'h' ? unpack(pack.lane + l, raw.word[l / 2], F16()) : unpack(pack.lane + l, raw.word[l / 2], Bf16());
        return pack;
    }
#endif
    FOR_LANES(l) {
        const unsigned bits = moves_as_words(input) ? raw.word[l * bytes / 4] >> l * bytes % 4 * 8 : raw.word[l];
        const unsigned short half = bits;
        pack.lane[l] = type == 'f'   ? __uint_as_float(bits)
                       : type == 'h' ? widen(F16{half})
                       : type == 'b' ? __uint_as_float(bits << 16)
                       : type == 'i' ? float(int(bits))
                                     : float(bits & 0xff);
    }
    return pack;
}

// Passes over the processor's own cache, which knows nothing of other blocks' stores.
__device__ Pack load_from_l2(const float *at) {
    Pack pack;
#if WIDTH % 4 == 0
    UNROLLED for (int l = 0; l < WIDTH; l += 4) {
        const float4 four = __ldcg(reinterpret_cast<const float4 *>(at + l));
        pack.lane[l] = four.x, pack.lane[l + 1] = four.y, pack.lane[l + 2] = four.z, pack.lane[l + 3] = four.w;
    }
#else
    FOR_LANES(l) pack.lane[l] = __ldcg(at + l);
#endif
    return pack;
}

// `Arguments` has the members `operand` and `layout`.
template <typename Arguments> struct Expression {
    const Arguments &a;
    const unsigned outer, column;
    Pack hoisted[HOISTED + 1], totals[OUTPUTS];

    __device__ Expression(const Arguments &a, unsigned outer, unsigned column) : a(a), outer(outer), column(column) {
        reset();
        Loaded fixed = {};
        if (active()) FOR_INPUTS(i) if (ROWS[i] == 'c') fixed.input[i] = read(i, 0);
        Pack in[INPUTS + 1];
        FOR_INPUTS(i) in[i] = widen_input(i, fixed.input[i]);
        HOIST
    }

    __device__ bool active() const { return column < a.layout.shape[RANK - 1]; }

    __device__ void reset() { FOR_OUTPUTS(o) totals[o] = splat(ROWS[INPUTS + o] == '+' ? 0.0f : -INFINITY); }

    __device__ Loaded load_row(unsigned row) const {
        Loaded loaded;
        FOR_INPUTS(i) if (ROWS[i] == 'v') loaded.input[i] = read(i, row);
        return loaded;
    }

    // Asks for a row to be brought to the cache. If neighbouring threads ask for the same row, only one
    // needs to for each 32 bytes.
    __device__ void prefetch_row(unsigned row, bool is_shared = true) const {
        FOR_INPUTS(i) {
            if (ROWS[i] != 'v' || is_shared && column * element_bytes(i) % 32 != 0) continue;
            asm volatile("prefetch.global.L2 [%0];" ::"l"(static_cast<const char *>(a.operand[i]) + size_t(place(i, row)) * element_bytes(i)));
        }
    }

    __device__ void apply(unsigned row, const Loaded &loaded, Pack handed_in = {}, bool is_real = true) {
        Pack in[INPUTS + 1], out[OUTPUTS];
        FOR_INPUTS(i) if (ROWS[i] != 'c') in[i] = ROWS[i] == 'k' ? handed_in : widen_input(i, loaded.input[i]);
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

    __device__ Raw read(int input, unsigned row) const {
        const int bytes = element_bytes(input);
        return bytes == 4 ? read_as<unsigned>(input, row) : bytes == 2 ? read_as<unsigned short>(input, row) : read_as<unsigned char>(input, row);
    }

    template <typename Bits> __device__ Raw read_as(int input, unsigned row) const {
        constexpr int WORDS = (sizeof(PackOf<Bits>) + 3) / 4;
        struct alignas(alignof(PackOf<Bits>) < 4 ? 4 : alignof(PackOf<Bits>)) Piece {
            unsigned word[WORDS];
        };
        const Bits *at = static_cast<const Bits *>(a.operand[input]) + place(input, row);
        Raw raw = {};
        if (moves_as_words(input)) {
            const Piece piece = *reinterpret_cast<const Piece *>(at);
            UNROLLED for (int i = 0; i < WORDS; i++) raw.word[i] = piece.word[i];
        } else {
            FOR_LANES(l) raw.word[l] = COLUMNS[input] == 'b' ? *at : at[l * column_stride(input)];
        }
        return raw;
    }

    __device__ void write(int output, unsigned row, Pack pack) const {
        const int operand = INPUTS + output;
        if (reduces(output) && COLUMNS[operand] == 'b') {
            const Pack lanes = pack;
            pack = splat(lanes.lane[0]);
            UNROLLED for (int l = 1; l < WIDTH; l++) combine(output, pack, splat(lanes.lane[l]));
        }
        if (TYPES[operand] == 'h') write_as<F16>(operand, row, pack);
        else if (TYPES[operand] == 'b') write_as<Bf16>(operand, row, pack);
        else write_as<float>(operand, row, pack);
    }

    template <typename T> __device__ void write_as(int operand, unsigned row, Pack pack) const {
        T *at = static_cast<T *>(a.operand[operand]) + place(operand, row);
        if (COLUMNS[operand] == 'p') return store_floats(at, pack);
        if (COLUMNS[operand] == 'b') return narrow(*at, pack.lane[0]);
        FOR_LANES(l) narrow(at[l * column_stride(operand)], pack.lane[l]);
    }

    // Leaves the block's totals with the threads of its first row. A thread writes to no place that
    // another has read, so each round needs only one barrier.
    __device__ void combine_block() {
        __shared__ Pack shared[REDUCTIONS + !REDUCTIONS][(BLOCK_THREADS < 256 ? 256 : BLOCK_THREADS) * 2 / 3];
        const unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
        for (unsigned left = blockDim.y; left > 1; left = (left + 1) / 2) {
            const unsigned kept = (left + 1) / 2, partner = kept * blockDim.x, shift = left == blockDim.y ? partner : 0;
            if (threadIdx.y >= kept && threadIdx.y < left) FOR_REDUCTIONS(o, slot) shared[slot][thread - shift] = totals[o];
            __syncthreads();
            if (threadIdx.y + kept < left) FOR_REDUCTIONS(o, slot) combine(o, totals[o], shared[slot][thread + partner - shift]);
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
            FOR_REDUCTIONS(o, slot) combine(o, totals[o], load_from_l2(partial(split, slot)));
        }
        combine_block();
        return true;
    }
};
