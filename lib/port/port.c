// Runs the rules, and turns what they leave into edits of whole files and a list of units for nvcc.
#include "lib/edit/layout.h"
#include "lib/files/paths.h"
#include "lib/port/header.h"
#include "lib/port/scripts.h"
#include "lib/pp/suppression.h"

const char *port_text(Port *port, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_string_chunk_insert_const(port->strings, text);
}

Finding *port_report(Port *port, RuleId rule, Span span, const char *format, ...)
{
    if (is_suppressed(rule, span))
        return NULL;
    va_list arguments;
    va_start(arguments, format);
    Finding *finding = finding_new(rule, rule_get(rule)->severity, span, g_strdup_vprintf(format, arguments));
    va_end(arguments);
    g_ptr_array_add(port->findings, finding);
    return finding;
}

void port_edit(Port *port, Finding *finding, size_t offset, size_t length, const char *text)
{
    if (!finding)
        return;
    g_autoptr(GString) lines = g_string_new(text);
    g_string_replace(lines, "\r\n", "\n", 0);
    g_string_replace(lines, "\n", line_end_in(finding->span.file->text, offset), 0);
    const PortEdit edit = {finding, {offset, length, g_string_chunk_insert(port->strings, lines->str)}};
    g_array_append_val(port->edits, edit);
    finding->fixed = true;
}

void port_warn(Finding *finding)
{
    if (finding)
        finding->severity = SEVERITY_WARNING;
}

void port_withdraw(Finding *finding, const char *why)
{
    g_autofree char *message = finding->message;
    finding->message =
        finding->fixed ? g_strdup_printf("%s; it is not edited, as %s", message, why) : g_strdup(message);
    finding->fixed = false;
}

static bool collides(const Edit *edit, const FileEdits *migration)
{
    EACH_ITEM (Edit, other, migration->edits)
        if (edit->offset < other->offset + other->length && other->offset < edit->offset + edit->length)
            return true;
    return false;
}

static void withdraw_collisions(Port *port, const GPtrArray *migration)
{
    EACH_ITEM (PortEdit, one, port->edits) {
        const FileEdits *others = edits_of_file(migration, one->finding->span.file);
        if (others && collides(&one->edit, others))
            port_withdraw(one->finding, "a mask changes the same text, so run the command again");
    }
}

bool is_host_unit(const SourceFile *file)
{
    return matches("(?i)\\.(c|cc|cp|cpp|cxx|c\\+\\+)$", file->real_path);
}

// A file that another one includes is a part of that unit, and need not compile alone.
static void list_units(Port *port, Result *result)
{
    g_autoptr(GHashTable) with_findings = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) included = g_hash_table_new(NULL, NULL);
    EACH (Finding, finding, port->findings)
        g_hash_table_add(with_findings, finding->span.file);
    EACH (SourceFile, file, port->sources->tree->files) {
        const bool is_cuda = file->language == LANGUAGE_C_FAMILY && sources_is_cuda_unit(port->sources, file);
        if (!file->named || file->string || !(is_cuda || is_host_unit(file)) ||
            !tree_read(port->sources->tree, file))
            continue;
        g_autoptr(GPtrArray) below = sources_below(port->sources, file);
        EACH (SourceFile, part, below)
            if (part != file)
                g_hash_table_add(included, part);
        if (is_cuda || g_hash_table_contains(with_findings, file) || strstr(file->text, "cudaDeviceProp"))
            g_ptr_array_add(result->build_units, file);
    }
    for (guint i = result->build_units->len; i-- > 0;)
        if (g_hash_table_contains(included, result->build_units->pdata[i]))
            g_ptr_array_remove_index(result->build_units, i);
}

static void hand_over(Port *port, Result *result)
{
    result->port_edits = edits_new();
    scripts_write(port);
    withdraw_collisions(port, result->edits);
    header_write(port, result->port_edits);
    EACH_ITEM (PortEdit, one, port->edits)
        if (one->finding->fixed)
            edits_add(result->port_edits, one->finding->span.file, one->edit);
    edits_sort(result->port_edits);
    list_units(port, result);
    g_ptr_array_extend_and_steal(result->findings, g_steal_pointer(&port->findings));
    g_ptr_array_sort(result->findings, finding_order);
}

static void advise(const Port *port, Result *result, bool counts)
{
    EACH (Finding, finding, port->findings) {
        if (finding->severity != SEVERITY_ERROR)
            continue;
        result->obstacles += counts;
        if (finding->rule == RULE_REMOVED_ARCHITECTURE)
            note_add(result->advice, finding->span, g_strdup(finding->message));
    }
}

bool port_tree(Sources *sources, Result *result, bool counts, GError **error)
{
    const Settings *settings = sources->settings;
    Port port = {.sources = sources,
                 .makes_edits = settings->port,
                 .findings = g_ptr_array_new_with_free_func(finding_free),
                 .edits = g_array_new(false, false, sizeof(PortEdit)),
                 .needs = g_array_new(false, false, sizeof(Need)),
                 .strings = g_string_chunk_new(1 << 10)};
    for (RuleId id = 0; id < RULE_COUNT; id++)
        if (rule_get(id)->find_obstacles && settings->enabled_rules >> id & 1 &&
            (settings->port || counts || id == RULE_REMOVED_ARCHITECTURE))
            rule_get(id)->find_obstacles(&port);
    if (settings->port)
        hand_over(&port, result);
    else
        advise(&port, result, counts);

    GPtrArray *arrays[] = {port.findings, port.scripts, port.wanted};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_clear_pointer(&arrays[i], g_ptr_array_unref);
    g_array_unref(port.edits);
    g_array_unref(port.needs);
    g_string_chunk_free(port.strings);
    nvcc_free(port.nvcc);
    if (port.error)
        g_propagate_error(error, port.error);
    return !port.error;
}
