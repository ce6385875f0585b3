NVCCFLAGS = -arch=sm_35
