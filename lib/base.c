#include "lib/base.h"

void *zeroed_array(size_t count, size_t size)
{
    return g_malloc0_n(count, size);
}
