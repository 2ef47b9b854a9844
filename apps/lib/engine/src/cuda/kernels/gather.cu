// Copies rows out of a table if GATHERS, and else into it. Each thread moves one pack.

struct Arguments {
    ELEMENT *table;
    const NUMBER *numbers;
    ELEMENT *rows;
    Scratch scratch;
    // A batch has `count` rows, and `length` in its part of the table.
    unsigned threads, packs, count, length, table_pitch, row_pitch;
};

// A number below zero means zero.
__device__ unsigned whole(float number) { return __float2uint_rz(number); }
__device__ unsigned whole(int number) { return max(number, 0); }

extern "C" __global__ void __launch_bounds__(256) copy_rows(const __grid_constant__ Arguments a) {
    follow_previous_kernel();
    const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
    if (thread >= a.threads) return;
    const unsigned row = thread / a.packs, column = thread % a.packs * WIDTH;
    const unsigned place = row / a.count * a.length + min(whole(a.numbers[row % a.count]), a.length - 1);
    ELEMENT *stored = a.table + place * a.table_pitch + column, *own = a.rows + row * a.row_pitch + column;
    store(GATHERS ? own : stored, load(GATHERS ? stored : own));
}

// A gather's gradient. Each block looks for the rows that have its number and adds them in order,
// which atomic additions would not do.
extern "C" __global__ void __launch_bounds__(256) add_rows(const __grid_constant__ Arguments a) {
    __shared__ unsigned matches[8];
    follow_previous_kernel();
    const unsigned pack = blockIdx.y * 256 + threadIdx.x;
    Pack sum = splat(0.0f);
    for (unsigned first = 0; first < a.count; first += 256) {
        const unsigned row = first + threadIdx.x;
        const bool is_ours = row < a.count && min(whole(a.numbers[row]), a.length - 1) == blockIdx.x;
        if (!__syncthreads_or(is_ours)) continue;
        const unsigned votes = __ballot_sync(~0u, is_ours);
        if (threadIdx.x % 32 == 0) matches[threadIdx.x / 32] = votes;
        __syncthreads();
        for (int warp = 0; warp < 8 && pack < a.packs; warp++) {
            for (unsigned left = matches[warp]; left; left &= left - 1) {
                const Pack more = load_floats(a.rows + (first + 32 * warp + __ffs(left) - 1) * a.row_pitch + pack * WIDTH);
                FOR_LANES(l) sum.lane[l] += more.lane[l];
            }
        }
    }
    if (pack < a.packs) store_floats(a.table + blockIdx.x * a.table_pitch + pack * WIDTH, sum);
}
