// The 16-bit floats, for which NVRTC has no headers, and packs of any float type as f32.

struct F16 {
    unsigned short bits;
};
struct Bf16 {
    unsigned short bits;
};

template <typename T> __device__ float widen(T x) { return float(x); }
__device__ float widen(Bf16 x) { return __uint_as_float(unsigned(x.bits) << 16); }
__device__ float widen(F16 x) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
    return wide;
}

// Rounds to the nearest, and to even.
__device__ void narrow(float &to, float x) { to = x; }
__device__ void narrow(F16 &to, float x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(to.bits) : "f"(x)); }
__device__ void narrow(Bf16 &to, float x) {
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(to.bits) : "f"(x));
#else
    const unsigned bits = __float_as_uint(x);
    to.bits = x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
}

// Halves move as whole words, which the compiler would otherwise take apart as they are loaded.
#if WIDTH > 1
struct alignas(2 * WIDTH) Words {
    unsigned word[WIDTH / 2];
};

__device__ void unpack(float *to, unsigned word, Bf16) { to[0] = __uint_as_float(word << 16), to[1] = __uint_as_float(word & 0xffff0000); }
__device__ void unpack(float *to, unsigned word, F16) {
    asm("{.reg .f16 low, high; mov.b32 {low, high}, %2; cvt.f32.f16 %0, low; cvt.f32.f16 %1, high;}" : "=f"(to[0]), "=f"(to[1]) : "r"(word));
}
#endif

template <typename T> __device__ unsigned pair_of(float low, float high) {
    T halves[2];
    narrow(halves[0], low), narrow(halves[1], high);
    return halves[0].bits | unsigned(halves[1].bits) << 16;
}

#if __CUDA_ARCH__ >= 800
template <> __device__ unsigned pair_of<F16>(float low, float high) {
    unsigned word;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
    return word;
}
template <> __device__ unsigned pair_of<Bf16>(float low, float high) {
    unsigned word;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
    return word;
}
#endif

template <typename T> __device__ void store_pair(T *at, float low, float high) {
    if constexpr (sizeof(T) == 4) *reinterpret_cast<float2 *>(at) = make_float2(low, high);
    else *reinterpret_cast<unsigned *>(at) = pair_of<T>(low, high);
}

template <typename T> __device__ Pack load_floats(const T *at) {
    Pack pack;
    if constexpr (sizeof(T) == 4) {
        pack = load(at);
    } else {
#if WIDTH > 1
        const Words words = *reinterpret_cast<const Words *>(at);
        UNROLLED for (int i = 0; i < WIDTH / 2; i++) unpack(pack.lane + 2 * i, words.word[i], T());
#else
        pack.lane[0] = widen(*at);
#endif
    }
    return pack;
}

template <typename T> __device__ void store_floats(T *at, Pack pack) {
    if constexpr (sizeof(T) == 4) {
        store(at, pack);
    } else {
#if WIDTH > 1
        Words words;
        UNROLLED for (int i = 0; i < WIDTH / 2; i++) words.word[i] = pair_of<T>(pack.lane[2 * i], pack.lane[2 * i + 1]);
        *reinterpret_cast<Words *>(at) = words;
#else
        narrow(*at, pack.lane[0]);
#endif
    }
}

// A pack as it would come back from memory of type T.
template <typename T> __device__ Pack rounded(Pack pack) {
    if constexpr (sizeof(T) == 2) {
#if WIDTH > 1
        UNROLLED for (int l = 0; l < WIDTH; l += 2) unpack(pack.lane + l, pair_of<T>(pack.lane[l], pack.lane[l + 1]), T());
#else
        T half;
        narrow(half, pack.lane[0]);
        pack.lane[0] = widen(half);
#endif
    }
    return pack;
}
