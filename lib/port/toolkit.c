// The toolkit that a tree is ported to. nvcc is asked only once a rule needs to know.
#include "lib/port/port.h"
#include "lib/pp/worlds.h"

#include <stdlib.h>

enum { ASSUMED_VERSION = 13000 };

static gint oldest_first(gconstpointer a, gconstpointer b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static const Nvcc *nvcc_of(Port *port)
{
    if (port->has_sought_nvcc)
        return port->nvcc;
    const Settings *settings = port->sources->settings;
    GError **error = port->makes_edits ? &port->error : NULL;
    port->has_sought_nvcc = true;
    port->nvcc = settings->no_nvcc ? NULL : nvcc_find(settings, error);
    port->wanted = g_ptr_array_new();
    if (!port->makes_edits)
        return port->nvcc;
    EACH (char, given, port->nvcc ? port->nvcc->named : settings->architectures) {
        g_autofree char *name = nvcc_spell_architecture(given);
        const char *number = port_text(port, "%s", name + strlen("sm_"));
        if (!port_toolkit_accepts(port, number) && !port->error)
            g_set_error(error, SHFLSYNC_ERROR, 0, "%s cannot compile for '%s'", port_toolkit_name(port),
                        given);
        if (!g_ptr_array_find(port->wanted, number, NULL))
            g_ptr_array_add(port->wanted, (char *)number);
    }
    g_ptr_array_sort(port->wanted, oldest_first);
    return port->nvcc;
}

int port_toolkit_version(Port *port)
{
    if (!nvcc_of(port))
        return ASSUMED_VERSION;
    char *minor = NULL;
    const long major = strtol(port->nvcc->version, &minor, 10);
    return (int)(major * 1000 + strtol(minor + (*minor == '.'), NULL, 10) * 10);
}

const char *port_toolkit_name(Port *port)
{
    return nvcc_of(port) ? port_text(port, "nvcc %s", port->nvcc->version) : "CUDA 13";
}

bool port_toolkit_accepts(Port *port, const char *number)
{
    if (nvcc_of(port))
        return nvcc_supports(port->nvcc, port_text(port, "sm_%s", number));
    const Gpu *gpu = gpu_find(number);
    return gpu && gpu->until >= ASSUMED_VERSION;
}

const char *port_default_architecture(Port *port)
{
    return nvcc_of(port) ? nvcc_default_architecture(port->nvcc) + strlen("sm_") : "75";
}

const GPtrArray *port_wanted_architectures(Port *port)
{
    nvcc_of(port);
    return port->wanted;
}
