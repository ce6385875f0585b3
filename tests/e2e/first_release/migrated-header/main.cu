#include "early.cuh"

int main()
{
    run_early();
}
