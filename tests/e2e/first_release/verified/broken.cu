#include "lanes.cuh"
template <class T> __device__ T unused(T v) { return __shfl(v, 0); }
__global__ void broken() { undeclared(present()); }
#ifdef NEVER_DEFINED
__device__ int spare(int v) { return __shfl(v, 1); }
#endif
