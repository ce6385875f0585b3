// A library that the compiler finds and shflsync does not. It calls back a different number of times in each
// lane.
#pragma once

namespace library
{
template <class F> __device__ void repeat(unsigned at, int last, F f)
{
    for (int i = 0; i <= last; i++)
        f(trip(at, i), i, last);
}
} // namespace library
