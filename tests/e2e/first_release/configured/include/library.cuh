#pragma once

__device__ inline int without_callers(int value) { return __shfl(value, 0); }
