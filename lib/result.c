#include "lib/result.h"

static void unit_free(gpointer unit)
{
    g_ptr_array_unref(((Unit *)unit)->files);
    g_free(unit);
}

static void helper_free(gpointer data)
{
    Helper *helper = data;
    g_free(helper->callee);
    g_free(helper->object_type);
    g_ptr_array_unref(helper->parameter_types);
    g_free(helper);
}

Result *result_new(void)
{
    Result *result = g_new0(Result, 1);
    result->findings = g_ptr_array_new_with_free_func(finding_free);
    result->problems = g_ptr_array_new_with_free_func(g_free);
    result->advice = notes_new();
    result->build_units = g_ptr_array_new();
    result->units = g_ptr_array_new_with_free_func(unit_free);
    result->unused = g_ptr_array_new_with_free_func(helper_free);
    result->include_dirs = g_ptr_array_new_with_free_func(g_free);
    result->launches = g_array_new(false, false, sizeof(LaunchShape));
    result->arguments = g_array_new(false, false, sizeof(LaunchArgument));
    return result;
}

void result_free(Result *result)
{
    if (!result)
        return;
    GPtrArray *arrays[] = {result->findings, result->edits,      result->problems,
                           result->units,    result->unused,     result->include_dirs,
                           result->advice,   result->port_edits, result->build_units};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_clear_pointer(&arrays[i], g_ptr_array_unref);
    g_array_unref(result->launches);
    g_array_unref(result->arguments);
    g_free(result);
}
