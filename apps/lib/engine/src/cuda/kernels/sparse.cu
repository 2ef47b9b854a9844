// A sparse matrix times the middle axis of three. A thread adds up one pack of the result.

struct Arguments {
    const ELEMENT *x;
    const float *starts, *entries;
    ELEMENT *y;
    Scratch scratch;
    unsigned threads, packs, rows, columns, entry_count;
};

extern "C" __global__ void __launch_bounds__(256) sparse_matmul(const __grid_constant__ Arguments a) {
    follow_previous_kernel();
    const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
    if (thread >= a.threads) return;
    const unsigned line = thread / a.packs, row = line % a.rows;
    const ELEMENT *x = a.x + (line / a.rows * a.columns * a.packs + thread % a.packs) * WIDTH;
    const unsigned end = min(__float2uint_rz(a.starts[row + 1]), a.entry_count);
    Pack sum = splat(0.0f);
    for (unsigned entry = __float2uint_rz(a.starts[row]); entry < end; entry++) {
        const unsigned column = min(__float2uint_rz(a.entries[2 * entry]), a.columns - 1);
        multiply_add(sum, splat(a.entries[2 * entry + 1]), load_floats(x + column * a.packs * WIDTH));
    }
    store_floats(a.y + thread * WIDTH, sum);
}
