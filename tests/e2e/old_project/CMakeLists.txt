# A project for CUDA 8 that uses most of what has been removed since. It exits with the number of wrong results.
cmake_minimum_required(VERSION 3.10)
project(old_project CXX)
find_package(CUDA REQUIRED)
set(CUDA_NVCC_FLAGS ${CUDA_NVCC_FLAGS} -std=c++11 -gencode arch=compute_35,code=sm_35)
cuda_add_executable(old_project main.cpp references.cu other_unit.cu runtime.cu)
