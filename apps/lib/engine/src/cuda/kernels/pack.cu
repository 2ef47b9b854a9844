// What every kernel here starts from: neighbouring elements that move in one memory access.
//
// WIDTH is 4, 2 or 1, as the operands' alignment allows, or 8 where some have 16 bits.

template <typename T> struct alignas(sizeof(T) * WIDTH < 16 ? sizeof(T) * WIDTH : 16) PackOf {
    T lane[WIDTH];
};
using Pack = PackOf<float>;

#define UNROLLED _Pragma("unroll")
#define FOR_LANES(l) UNROLLED for (int l = 0; l < WIDTH; l++)
#define INFINITY __int_as_float(0x7f800000)

// What a stream lends to the kernel that is running on it.
struct Scratch {
    float *workspace;
    // Zero between kernels.
    unsigned *counters;
};

template <typename T> __device__ PackOf<T> load(const T *at) {
    return *reinterpret_cast<const PackOf<T> *>(at);
}

template <typename T> __device__ void store(T *at, PackOf<T> pack) {
    *reinterpret_cast<PackOf<T> *>(at) = pack;
}

__device__ Pack splat(float value) {
    Pack pack;
    FOR_LANES(l) pack.lane[l] = value;
    return pack;
}

__device__ void multiply_add(Pack &sum, Pack a, Pack b) {
    FOR_LANES(l) sum.lane[l] += a.lane[l] * b.lane[l];
}

// From Hopper on, a kernel's blocks may be placed while the kernel before it is still running, which hides
// the latency of a launch. That happens once every block of the earlier one has ended or has called this.
__device__ void admit_next_kernel() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Waits until the kernel before has ended, and so all before that. Every kernel calls this before it touches
// memory. One of a few blocks leaves most processors idle, so the next may as well wait there.
__device__ void follow_previous_kernel() {
#if __CUDA_ARCH__ >= 900
    if (gridDim.x * gridDim.y <= 32) admit_next_kernel();
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}
