// The legacy primitives, for a program that runs unmigrated and in lockstep; see cpu_converge().
#pragma once

inline unsigned __ballot(int yes) { return __ballot_sync(cpu_converge(), yes); }
inline int __any(int yes) { return __any_sync(cpu_converge(), yes); }
inline int __all(int yes) { return __all_sync(cpu_converge(), yes); }
inline int __shfl(int value, int lane) { return __shfl_sync(cpu_converge(), value, lane); }
inline int __shfl_xor(int value, int bits) { return __shfl_xor_sync(cpu_converge(), value, bits); }
inline int __shfl_down(int value, unsigned delta) { return __shfl_down_sync(cpu_converge(), value, delta); }
