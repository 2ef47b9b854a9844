// Copies by Hopper's tensor copy engine. It fills in zeros beyond a tensor's edges, and rounds f32 to TF32.
// A barrier for each stage, from EXTRA_AT bytes into shared memory, counts the bytes that have come.

struct alignas(64) TensorMap {
    unsigned long long words[16];
};
struct TensorMaps {
    TensorMap a, b;
};

__device__ unsigned barrier_at(unsigned stage) { return shared_address(shared_floats) + EXTRA_AT + stage * 8; }

// Ends with a barrier of the block.
template <bool A, bool B, int COUNT> __device__ void prepare_bulk(const TensorMaps &maps) {
    if (threadIdx.x == 0) {
        if (A) asm volatile("prefetch.tensormap [%0];" ::"l"(&maps.a) : "memory");
        if (B) asm volatile("prefetch.tensormap [%0];" ::"l"(&maps.b) : "memory");
        UNROLLED for (int stage = 0; stage < COUNT; stage++) asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(barrier_at(stage)) : "memory");
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    }
    __syncthreads();
}

__device__ void expect_bulk(unsigned barrier, unsigned elements) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(elements * unsigned(sizeof(ELEMENT))) : "memory");
}

__device__ void fetch_from_matrix(const void *to, const TensorMap &map, unsigned barrier, unsigned row, unsigned column) {
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"
                 ::"r"(shared_address(to)), "l"(&map), "r"(column), "r"(row), "r"(barrier)
                 : "memory");
}

__device__ void fetch_from_images(const void *to, const TensorMap &map, unsigned barrier, int image, int y, int x, int channel) {
    asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4, %5}], [%6];"
                 ::"r"(shared_address(to)), "l"(&map), "r"(channel), "r"(x), "r"(y), "r"(image), "r"(barrier)
                 : "memory");
}

// Waits for what was fetched at a turn, where turns go round STAGES barriers.
__device__ void await_bulk(unsigned barrier, unsigned turn) {
    unsigned has_come;
    do {
        asm volatile("{.reg .pred over; mbarrier.try_wait.parity.shared::cta.b64 over, [%1], %2; selp.b32 %0, 1, 0, over;}"
                     : "=r"(has_come)
                     : "r"(barrier), "r"(turn / STAGES % 2)
                     : "memory");
    } while (!has_come);
    __syncwarp();
}
