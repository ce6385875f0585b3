// Goes before a unit that is compiled only to be run on the CPU.

// An edit moves lines, and the old code and the new lie in different folders.
#undef __FILE__
#define __FILE__ ""
#define __builtin_FILE() ""
#define __builtin_LINE() 0

// The legacy shuffles, for a toolkit that has dropped them. Its front end still takes a legacy vote, which yields the
// lanes that are present. Templates lose to a project's own overloads.
#if __CUDA_ARCH__ >= 700
namespace shflsync_legacy {
template <class A, class B, bool = __is_class(A)> struct same_class {};
template <class A> struct same_class<A, A, true> { typedef A type; };
}
#define SHFLSYNC_FOR_TYPE(name, T, Lane) \
    template <int = 0> __device__ __forceinline__ T name(T value, Lane lane, int width = 32) \
    { return name##_sync(__ballot(1), value, lane, width); }
#define SHFLSYNC_SHUFFLE(name, Lane) \
    SHFLSYNC_FOR_TYPE(name, int, Lane) SHFLSYNC_FOR_TYPE(name, unsigned, Lane) \
    SHFLSYNC_FOR_TYPE(name, long, Lane) SHFLSYNC_FOR_TYPE(name, unsigned long, Lane) \
    SHFLSYNC_FOR_TYPE(name, long long, Lane) SHFLSYNC_FOR_TYPE(name, unsigned long long, Lane) \
    SHFLSYNC_FOR_TYPE(name, float, Lane) SHFLSYNC_FOR_TYPE(name, double, Lane) \
    template <class T> __device__ __forceinline__ auto name(T value, Lane lane, int width = 32) \
        -> typename shflsync_legacy::same_class<T, decltype(name##_sync(0u, value, lane, width))>::type \
    { return name##_sync(__ballot(1), value, lane, width); }
SHFLSYNC_SHUFFLE(__shfl, int)
SHFLSYNC_SHUFFLE(__shfl_xor, int)
SHFLSYNC_SHUFFLE(__shfl_up, unsigned)
SHFLSYNC_SHUFFLE(__shfl_down, unsigned)
#endif
