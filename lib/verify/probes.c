// A probe is a function with external linkage that takes its arguments from memory and stores its result, so
// that the optimiser can drop nothing. Each stands under a #line of its own, by which errors are traced to
// it.
#include "lib/verify/probes.h"

#include <string.h>

// The comma operator stores a result, and gives way to the built-in one where the result is void.
static const char preamble[] = "#line 1 \"shflsync-probes\"\n"
                               "namespace shflsync_probe {\n"
                               "template <class T> struct bare { typedef T type; };\n"
                               "template <class T> struct bare<T &> { typedef T type; };\n"
                               "template <class T> struct bare<T &&> { typedef T type; };\n"
                               "template <class T> struct passed { typedef T type; };\n"
                               "template <class T> struct passed<T[]> { typedef T *type; };\n"
                               "template <class T, size_t N> struct passed<T[N]> { typedef T *type; };\n"
                               "template <class T, class P = typename passed<T>::type>\n"
                               "__host__ __device__ P argument(void *from)\n"
                               "{ return static_cast<P>(*(typename bare<P>::type *)from); }\n"
                               "struct sink { void *to; };\n"
                               "template <class T> __device__ void operator,(const T &result, sink into)\n"
                               "{ memcpy(into.to, (const void *)&result, sizeof result); }\n"
                               "}\n";

static bool is_kernel(const Helper *helper)
{
    const char *text = helper->span.file->text + helper->span.offset;
    const char *body = memchr(text, '{', helper->span.length);
    return g_strstr_len(text, body ? body - text : (gssize)helper->span.length, "__global__");
}

static void append_probe(GString *source, const Helper *helper, guint index)
{
    bool kernel = is_kernel(helper);
    g_string_append_printf(source,
                           "#line 1 \"" PROBE_FILE "\"\n%s void " PROBE_PREFIX "%u(void **shflsync_at) { ",
                           index, kernel ? "__host__" : "__device__", index);
    if (helper->object_type)
        g_string_append_printf(source, "shflsync_probe::argument<%s &>(shflsync_at[1]).",
                               helper->object_type);
    g_string_append_printf(source, "%s%s(", helper->callee, kernel ? "<<<1, 32>>>" : "");
    for (guint i = 0; i < helper->parameter_types->len; i++)
        g_string_append_printf(source, "%sshflsync_probe::argument< %s >(shflsync_at[%u])", i ? ", " : "",
                               (const char *)helper->parameter_types->pdata[i], i + 2);
    g_string_append(source, kernel ? "); }\n" : "), shflsync_probe::sink{shflsync_at[0]}; }\n");
}

void probes_append(GString *source, const GPtrArray *helpers)
{
    if (helpers->len > 0)
        g_string_append(source, preamble);
    for (guint i = 0; i < helpers->len; i++)
        append_probe(source, helpers->pdata[i], i);
}

bool probe_is_blamed(const char *output, guint index)
{
    g_autofree char *name = g_strdup_printf(PROBE_FILE, index);
    return strstr(output, name);
}
