#include "check.h"
#include <cuda_runtime.h>
#include <vector>

int failures;
void use_references(), use_runtime();

struct Processor {
    int clockRate;
};

static int clock_of(const cudaDeviceProp *device) { return device->clockRate; }

int main()
{
    std::vector<cudaDeviceProp> devices(1);
    cudaGetDeviceProperties(&devices[0], 0);
    int kilohertz = 0;
    cudaDeviceGetAttribute(&kilohertz, cudaDevAttrClockRate, 0);
    const Processor host = {1};
    CHECK(kilohertz > 0 && clock_of(&devices[0]) == kilohertz && host.clockRate == 1);
    CHECK(devices[0].memoryClockRate > 0 && devices.front().computeMode == cudaComputeModeDefault);

    use_runtime();
    use_references();
    cudaThreadExit();
    use_references();
    CHECK(cudaGetLastError() == cudaSuccess);
    std::printf("%d wrong\n", failures);
    return failures;
}
