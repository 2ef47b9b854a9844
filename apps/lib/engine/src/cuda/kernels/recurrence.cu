// All time steps of an LSTM layer in one launch, with the recurrent weights kept on the chip.
//
// A block owns 16 of the CELLS cells, for TILES × 8 sequences. Its 64 rows of weights stay in
// registers (HELD chunks for each warp) and in shared memory (the rest). A chunk is 16 terms of the
// sum. The warps take the chunks in turn, so each hidden value is read by only one of them.
//
// Blocks trade hidden states through the workspace, with no barrier. TF32 leaves the low 13 bits of
// a value free, and those name its time step; a reader loads again until it sees the right one. Two
// copies of the state are enough, as no block can finish a step before all have finished the last.

constexpr int WARPS = 8, THREADS = 32 * WARPS;
constexpr int CHUNKS = (CELLS / 16 + WARPS - 1) / WARPS;
// A block's pairs of a cell and a sequence, and how many of them fall to one thread.
constexpr int ITEMS = 16 * 8 * TILES, SHARE = (ITEMS + THREADS - 1) / THREADS;
constexpr unsigned STAMP_BITS = 0x1fff;

struct Arguments {
    const float *gates, *weights, *first_hidden, *first_cell;
    float *outputs, *last_cell;
    Scratch scratch;
    unsigned time, batch;
};

__device__ unsigned stamp(unsigned step) { return step % STAMP_BITS + 1; }

__device__ unsigned stamped(float value, unsigned step) { return to_tf32(__float_as_uint(value)) & ~STAMP_BITS | stamp(step); }

// The state that enters a step, for this block's sequences, as [chunk][sequence][16 cells].
__device__ unsigned *traded(const Arguments &a, unsigned step) {
    return reinterpret_cast<unsigned *>(a.scratch.workspace) + (step % 2 * gridDim.y + blockIdx.y) * (CELLS * 8 * TILES);
}

// Lays out the first hidden state, and wipes stamps that an earlier kernel may have left.
extern "C" __global__ void recurrence_start(const __grid_constant__ Arguments a) {
    follow_previous_kernel();
    for (unsigned item = threadIdx.x; item < ITEMS; item += blockDim.x) {
        const unsigned sequence = blockIdx.y * 8 * TILES + item / 16;
        const float hidden = sequence < a.batch ? a.first_hidden[sequence * CELLS + blockIdx.x * 16 + item % 16] : 0.0f;
        traded(a, 0)[blockIdx.x * ITEMS + item] = stamped(hidden, 0);
        traded(a, 1)[blockIdx.x * ITEMS + item] = 0;
    }
}

__device__ float sigmoid(float x) { return __fdividef(1.0f, 1.0f + __expf(-x)); }

// Near zero, a tanh made from a sigmoid would lose more digits than TF32 does. `?:` would branch,
// and so keep a thread's items from overlapping.
__device__ float quick_tanh(float x) {
    float result;
    asm("slct.f32.f32 %0, %1, %2, %3;" : "=f"(result) : "f"(2.0f * sigmoid(2.0f * x) - 1.0f), "f"(x - x * x * x * (1.0f / 3.0f)), "f"(fabsf(x) - 0.03f));
    return result;
}

// One of a thread's items. They are numbered as the tensor cores leave them.
struct Item {
    unsigned number, cell, row, sequence;
    bool exists, is_real;

    __device__ Item(const Arguments &a, int share) : number(share * THREADS + threadIdx.x) {
        const unsigned lane = number % 32, warp = number / 32;
        cell = warp / (2 * TILES) * 8 + lane / 4;
        row = warp / 2 % TILES * 8 + lane % 4 * 2 + warp % 2;
        sequence = blockIdx.y * 8 * TILES + row;
        exists = ITEMS % THREADS == 0 || number < ITEMS;
        is_real = exists && sequence < a.batch;
    }

    // Its place in a tensor of [time, batch, parts, CELLS].
    __device__ unsigned at(const Arguments &a, unsigned step, unsigned parts) const {
        return (step * a.batch + sequence) * parts * CELLS + blockIdx.x * 16 + cell;
    }
};

__device__ bool warp_has(int chunk) { return chunk < CHUNKS && (CELLS % (16 * WARPS) == 0 || chunk * WARPS + threadIdx.x / 32 < CELLS / 16); }

// First the warps' partial sums, then the weights.
extern __shared__ uint4 shared_words[];

// A thread's share of the weights. A chunk has 8 fragments: [8 cells][2 gates][half of the terms].
// A lane's four terms are neighbours in memory, an order as good as any while the state keeps to it.
struct Weights {
    uint4 held[HELD][8];

    __device__ uint4 &fragment(int chunk, int number) {
        return chunk < HELD ? held[chunk % HELD][number] : shared_words[WARPS * ITEMS + ((chunk - HELD) * 8 + number) * THREADS + threadIdx.x];
    }

    __device__ Weights(const float *weights) {
        UNROLLED for (int chunk = 0; chunk < CHUNKS; chunk++) {
            UNROLLED for (int tile = 0; tile < 4; tile++) {
                if (!warp_has(chunk)) continue;
                const unsigned row = tile % 2 * 2 * CELLS + blockIdx.x * 16 + tile / 2 * 8 + threadIdx.x % 32 / 4;
                const uint4 *from = reinterpret_cast<const uint4 *>(weights + row * CELLS + (chunk * WARPS + threadIdx.x / 32) * 16) + threadIdx.x % 4;
                const uint4 upper = from[0], lower = from[CELLS * CELLS / 4];
                fragment(chunk, 2 * tile) = {to_tf32(upper.x), to_tf32(lower.x), to_tf32(upper.y), to_tf32(lower.y)};
                fragment(chunk, 2 * tile + 1) = {to_tf32(upper.z), to_tf32(lower.z), to_tf32(upper.w), to_tf32(lower.w)};
            }
        }
    }
};

// A thread's share of one step's hidden state. Loads overlap the arithmetic only if many are on
// their way. Registers hold RING chunks, so four more come through the room for the partial sums.
struct Incoming {
    static constexpr int STAGED = 4;
    using Chunk = uint4[TILES];

    const uint4 *source;
    unsigned expected;
    Chunk ring[RING], staged;

    __device__ static bool is_staged(int chunk) { return chunk >= RING && chunk < RING + STAGED; }

    __device__ static uint4 *room(int chunk, int n) { return shared_words + threadIdx.x / 32 * ITEMS + ((chunk - RING) * TILES + n) * 32 + threadIdx.x % 32; }

    __device__ Chunk &registers(int chunk) { return is_staged(chunk) ? staged : ring[(chunk < RING ? chunk : chunk - STAGED) % RING]; }

    __device__ const uint4 *origin(int chunk, int n) const { return source + (chunk * WARPS * TILES + n) * 32; }

    __device__ Incoming(const Arguments &a, unsigned step) : expected(stamp(step)) {
        source = reinterpret_cast<const uint4 *>(traded(a, step)) + threadIdx.x / 32 * TILES * 32 + threadIdx.x % 32;
        UNROLLED for (int chunk = 0; chunk < RING; chunk++) fetch(chunk);
    }

    __device__ void fetch(int chunk) {
        UNROLLED for (int n = 0; n < TILES; n++) {
            uint4 &h = registers(chunk)[n];
            if (!warp_has(chunk)) continue;
            asm volatile("ld.relaxed.gpu.global.v4.u32 {%0, %1, %2, %3}, [%4];" : "=r"(h.x), "=r"(h.y), "=r"(h.z), "=r"(h.w) : "l"(origin(chunk, n)));
        }
    }

    __device__ void stage() {
        UNROLLED for (int chunk = RING; chunk < RING + STAGED; chunk++) {
            UNROLLED for (int n = 0; n < TILES; n++) {
                if (!warp_has(chunk)) continue;
                asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(unsigned(__cvta_generic_to_shared(room(chunk, n)))), "l"(origin(chunk, n)));
            }
            asm volatile("cp.async.commit_group;");
        }
    }

    __device__ void unstage(int chunk) {
        if (chunk == RING) asm volatile("cp.async.wait_group 3;" ::: "memory");
        if (chunk == RING + 1) asm volatile("cp.async.wait_group 2;" ::: "memory");
        if (chunk == RING + 2) asm volatile("cp.async.wait_group 1;" ::: "memory");
        if (chunk == RING + 3) asm volatile("cp.async.wait_group 0;" ::: "memory");
        UNROLLED for (int n = 0; n < TILES; n++) staged[n] = *room(chunk, n);
    }

    // A chunk without its stamps, once all are this step's.
    __device__ const Chunk &await(int chunk) {
        if (is_staged(chunk)) unstage(chunk);
        while (true) {
            unsigned left = 0;
            UNROLLED for (int n = 0; n < TILES; n++) {
                uint4 &h = registers(chunk)[n];
                left |= (h.x ^= expected) | (h.y ^= expected) | (h.z ^= expected) | (h.w ^= expected);
            }
            if (__all_sync(~0u, (left & STAMP_BITS) == 0)) break;
            fetch(chunk);
            UNROLLED for (int later = chunk + 1; later < RING; later++) fetch(later);
        }
        // Blocks keep close to each other, so by now the rest of the state has been written too.
        if (chunk == 0) stage();
        return registers(chunk);
    }

    __device__ void release(int chunk) {
        if (!is_staged(chunk)) fetch(chunk + RING + (chunk < RING ? STAGED : 0));
    }
};

extern "C" __global__ void __launch_bounds__(THREADS, 1) recurrence(const __grid_constant__ Arguments a) {
    float4 *const partial = reinterpret_cast<float4 *>(shared_words);
    Weights weights(a.weights);
    float cell[SHARE];
    UNROLLED for (int s = 0; s < SHARE; s++) {
        const Item item(a, s);
        cell[s] = item.is_real ? a.first_cell[item.at(a, 0, 1)] : 0.0f;
    }

#pragma unroll 1
    for (unsigned step = 0; step < a.time; step++) {
        float gates[SHARE][4];
        UNROLLED for (int i = 0; i < 4 * SHARE; i++) {
            const Item item(a, i / 4);
            const float *from = a.gates + item.at(a, step, 4) + i % 4 * CELLS;
            gates[i / 4][i % 4] = item.is_real ? __ldcs(from) : 0.0f;
            if (item.is_real && step + 1 < a.time) asm volatile("prefetch.global.L2 [%0];" ::"l"(from + a.batch * 4 * CELLS));
        }
        __syncthreads();

        Incoming incoming(a, step);
        float sums[4][TILES][4] = {};
        UNROLLED for (int chunk = 0; chunk < CHUNKS; chunk++) {
            if (!warp_has(chunk)) continue;
            const Incoming::Chunk &hidden = incoming.await(chunk);
            UNROLLED for (int i = 0; i < 8; i++) {
                const int tile = i % 4, half = i / 4;
                const uint4 w = weights.fragment(chunk, 2 * tile + half);
                UNROLLED for (int n = 0; n < TILES; n++) {
                    multiply_tf32(sums[tile][n], w.x, w.y, w.z, w.w, half ? hidden[n].z : hidden[n].x, half ? hidden[n].w : hidden[n].y);
                }
            }
            incoming.release(chunk);
        }
        UNROLLED for (int i = 0; i < ITEMS / 32; i++) {
            const float(&first)[4] = sums[i / (2 * TILES) * 2][i / 2 % TILES], (&second)[4] = sums[i / (2 * TILES) * 2 + 1][i / 2 % TILES];
            partial[threadIdx.x / 32 * ITEMS + i * 32 + threadIdx.x % 32] = {first[i % 2], first[i % 2 + 2], second[i % 2], second[i % 2 + 2]};
        }
        __syncthreads();

        float hidden[SHARE];
        UNROLLED for (int s = 0; s < SHARE; s++) {
            const Item item(a, s);
            if (!item.exists) continue;
            auto &[input, forget, candidate, output] = gates[s];
            UNROLLED for (int warp = 0; warp < WARPS; warp++) {
                const float4 sum = partial[warp * ITEMS + item.number];
                input += sum.x, forget += sum.y, candidate += sum.z, output += sum.w;
            }
            cell[s] = sigmoid(forget) * cell[s] + sigmoid(input) * quick_tanh(candidate);
            hidden[s] = sigmoid(output) * quick_tanh(cell[s]);
        }
        UNROLLED for (int s = 0; s < SHARE; s++) {
            const Item item(a, s);
            unsigned *const to = traded(a, step + 1) + blockIdx.x * ITEMS + item.row * 16 + item.cell;
            if (item.exists) asm volatile("st.relaxed.gpu.global.u32 [%0], %1;" ::"l"(to), "r"(stamped(hidden[s], step + 1)));
        }
        UNROLLED for (int s = 0; s < SHARE; s++) {
            const Item item(a, s);
            if (item.is_real) a.outputs[item.at(a, step, 1)] = hidden[s];
        }
    }

    UNROLLED for (int s = 0; s < SHARE; s++) {
        const Item item(a, s);
        if (item.is_real) a.last_cell[item.at(a, 0, 1)] = cell[s];
    }
}
