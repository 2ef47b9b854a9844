// Hopper's `wgmma`, in which a group of four warps multiplies 64 rows by all of a tile's columns. It reads
// two chunks of terms where they lie in shared memory. MULTIPLY(a, b, sums) is the instruction for this tile,
// as it names each register.

// Where a factor lies, in bytes. Rows of SWIZZLE bytes have their chunks permuted, unless that is 16.
// `sideways` leads from one such row to the one beside it, and `down` to the eighth below it.
template <int SWIZZLE> __device__ unsigned long long describe(const void *first, unsigned sideways, unsigned down) {
    constexpr unsigned long long MODE = SWIZZLE == 128 ? 1 : SWIZZLE == 64 ? 2 : SWIZZLE == 32 ? 3 : 0;
    return ((shared_address(first) & 0x3ffff) >> 4 | sideways >> 4 << 16) | 1ull * (down >> 4) << 32 | MODE << 62;
}

// The same, so many chunks further on.
__device__ unsigned long long advanced(unsigned long long place, unsigned chunks) { return place >> 32 << 32 | (unsigned(place) + chunks); }

// Told that a warp agrees on this, the compiler keeps it in the uniform registers that `wgmma` needs.
__device__ unsigned warpgroup() { return __shfl_sync(~0u, threadIdx.x / 128, 0); }

// Keeps the compiler from moving any use of the sums across this point.
__device__ void pin(Sums &sums) {
    UNROLLED for (int i = 0; i < 4 * SUMS_ACROSS; i++) asm volatile("" : "+f"(sums[0][i / 4][i % 4])::"memory");
}

// What this thread has stored in shared memory is then there for `wgmma` too.
__device__ void publish_stores() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

__device__ void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int PENDING> __device__ void await_products() { asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory"); }
