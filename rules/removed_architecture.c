// Rewrites each list of architectures: what the toolkit rejects goes, and what --arch asks for comes, spelled
// as the items that were there.
#include "lib/edit/layout.h"
#include "lib/port/architectures.h"
#include "lib/pp/worlds.h"

#include <stdlib.h>

typedef struct {
    Port *port;
    const GPtrArray *lists; // of all files
    ArchitectureList *list;
    const char *text;
    GPtrArray *dropped, *added; // char *: numbers
} Revision;

static bool has(const GPtrArray *numbers, const char *number)
{
    return g_ptr_array_find_with_equal_func((GPtrArray *)numbers, number, g_str_equal, NULL);
}

static bool is_removed(Port *port, const char *number)
{
    return !port_toolkit_accepts(port, number) && strverscmp(number, port_default_architecture(port)) < 0;
}

// Adds its numbers to `removed` or, if none is removed, to `kept`. Either may be NULL.
static bool item_stays(Port *port, const char *text, Bytes item, GPtrArray *kept, GPtrArray *removed)
{
    g_autoptr(GPtrArray) numbers = architectures_in(port, text, item);
    bool stays = true;
    EACH (char, number, numbers) {
        stays &= !is_removed(port, number);
        if (removed && is_removed(port, number) && !has(removed, number))
            g_ptr_array_add(removed, number);
    }
    if (stays && kept)
        g_ptr_array_extend(kept, numbers, NULL, NULL);
    return stays;
}

// As in FLAGS = $(GENCODE_SM30) $(GENCODE_SM35).
static bool is_only_read_with(const Statement *own, const Statement *other)
{
    bool is_read = false;
    EACH (Statement, reader, own->script->statements) {
        if (statement_reads(reader, own->variable) && !statement_reads(reader, other->variable))
            return false;
        is_read |= statement_reads(reader, own->variable);
    }
    return is_read;
}

// Whether nvcc gets the other statement's flags whenever it gets these.
static bool comes_with(const ArchitectureList *list, const Statement *other)
{
    const Statement *own = list->statement;
    if (own == other)
        return true;
    if (own->script != other->script || !own->variable || !other->variable ||
        !branch_encloses(other->branch, own->branch))
        return false;
    if (own->variable != other->variable)
        return list->kind == LIST_OF_GENCODES && is_only_read_with(own, other);
    return own->bytes.start > other->bytes.start ? own->appends : other->appends;
}

// With NULL, for any GPU.
static bool is_built_for(const Revision *r, const char *number)
{
    const bool may_be_empty = r->list->kind <= LIST_OF_VALUES;
    EACH (ArchitectureList, other, r->lists)
        if ((number ? has(other->numbers, number) : other->numbers->len > 0) &&
            (other == r->list ||
             ((may_be_empty || !r->dropped->len) && comes_with(r->list, other->statement))))
            return true;
    return false;
}

static bool file_names(const Revision *r, const char *number)
{
    EACH (ArchitectureList, other, r->lists) {
        EACH_ITEM (Bytes, item, other->items) {
            g_autoptr(GPtrArray) numbers = other->statement->script == r->list->statement->script
                                               ? architectures_in(r->port, r->text, *item)
                                               : NULL;
            if (numbers && has(numbers, number))
                return true;
        }
    }
    return false;
}

// What stands between two items; NULL if the place takes only one.
static const char *separator_of(const Revision *r)
{
    const ArchitectureList *list = r->list;
    const Bytes *last = &g_array_index(list->items, Bytes, list->items->len - 1);
    if (list->items->len > 1)
        return port_text(r->port, "%.*s", (int)(last->start - last[-1].end), r->text + last[-1].end);
    const char before = last->start ? r->text[last->start - 1] : ' ', after = r->text[last->end];
    const bool is_flag = list->kind != LIST_OF_VALUES, is_quoted = before == after && strchr("\"'", before);
    const Syntax syntax = list->statement->script->syntax;
    // nvcc makes such a file for one architecture only.
    if (list->kind == ONE_VALUE || (is_flag && matches("[-_](ptx|cubin)\\b", list->statement->script->code)))
        return NULL;
    if (syntax == SYNTAX_CMAKE && !is_flag)
        return is_quoted ? ";" : statement_matches(list->statement, "PROPERTIES") ? NULL : " ";
    if (syntax == SYNTAX_CMAKE)
        return before == ';' || after == ';' || statement_matches(list->statement, "\\G\\w+_options") ? ";"
                                                                                                      : " ";
    if (syntax == SYNTAX_PYTHON && is_quoted &&
        matches_within("[[(,]\\s*.$", r->text, list->statement->bytes.start, last->start))
        return port_text(r->port, "%c, %c", before, before);
    if (syntax == SYNTAX_MAKE || (is_flag && before != '='))
        return " ";
    return is_quoted && statement_matches(list->statement, "CUDA_?ARCH") ? ";" : NULL;
}

// A list that is right as it stands may be one of several choices, so it grows only if no other has the GPU.
static void choose_additions(Revision *r)
{
    const GPtrArray *wanted = port_wanted_architectures(r->port);
    const bool takes_several = separator_of(r) != NULL;
    EACH (char, number, wanted) {
        if (!takes_several && !r->dropped->len && file_names(r, number)) {
            g_ptr_array_set_size(r->added, 0);
            return;
        }
        if (!is_built_for(r, number) && (r->dropped->len || !file_names(r, number)))
            g_ptr_array_add(r->added, number);
    }
    if (!wanted->len && r->dropped->len && !is_built_for(r, NULL))
        g_ptr_array_add(r->added, (char *)port_default_architecture(r->port));
    if (!takes_several && r->added->len > 1)
        g_ptr_array_set_size(r->added, 1);
}

static const char *respell(Port *port, const char *text, Bytes item, const char *number)
{
    const int major = (int)strspn(number, G_CSET_DIGITS) - 1;
    g_autofree char *spelled =
        g_regex_replace(regex_of(ARCHITECTURE_NUMBER), text + item.start, (gssize)(item.end - item.start), 0,
                        port_text(port, "%.*s\\g<2>%s", major, number, number + major), 0, NULL);
    g_autofree char *once = g_regex_replace(
        regex_of("\\b(\\w+_\\w+)((?:, ?|[ ;]+--?(?:gpu-)?code[= ](?=sm))\\1\\b)+|\\([0-9.]+\\)"), spelled, -1,
        0, "\\1", 0, NULL);
    return port_text(port, "%s", once);
}

static bool gives_only_ptx(const char *item)
{
    return strstr(item, "-virtual") || (strstr(item, "code=") && !strstr(item, "sm_"));
}

// An item for each new GPU in each form that goes, or else in the form of the first. PTX is for the newest.
static GPtrArray *new_items(const Revision *r)
{
    static const char both_codes[] = "code=(?=.*sm_).*compute_|\\+PTX|^[0-9.]+[af]?$";
    GPtrArray *items = g_ptr_array_new();
    EACH (char, number, r->added) {
        const guint before = items->len;
        EACH_ITEM (Bytes, item, r->list->items) {
            const char *spelled = respell(r->port, r->text, *item, number);
            if (r->list->kind == ARCH_FLAG && separator_of(r) && (before || !r->dropped->len))
                spelled = port_text(r->port, "-gencode=arch=compute_%s,code=sm_%s", number, number);
            const bool is_wanted =
                r->dropped->len ? !item_stays(r->port, r->text, *item, NULL, NULL) : items->len == before;
            const bool is_newest = number == r->added->pdata[r->added->len - 1];
            if (is_wanted && matches(both_codes, spelled))
                g_ptr_array_set_size(items, (gint)before);
            const bool is_served = items->len > before && matches(both_codes, items->pdata[before]);
            if (is_wanted && !is_served && !has(items, spelled) &&
                (is_newest || items->len == before || !gives_only_ptx(spelled)))
                g_ptr_array_add(items, (char *)spelled);
        }
    }
    // Nobody has named a GPU, and PTX runs on all later ones.
    if (items->len == 1 && r->list->kind == LIST_OF_GENCODES && !port_wanted_architectures(r->port)->len &&
        !matches("code=.*compute_", items->pdata[0])) {
        g_autoptr(GString) ptx = g_string_new(items->pdata[0]);
        g_string_replace(ptx, "sm_", "compute_", 0);
        g_ptr_array_add(items, (char *)port_text(r->port, "%s", ptx->str));
    }
    return items;
}

// CMake drops an option that it has seen, and so a second `-gencode`.
static const char *in_one_word(const Revision *r, const char *item)
{
    if (!statement_matches(r->list->statement, "\\G\\w+_options\\s*\\("))
        return item;
    g_autofree char *joined = g_regex_replace(regex_of("[\\s;]+"), item, -1, 0, "=", 0, NULL);
    return port_text(r->port, "%s", joined);
}

// A list that is left empty takes the blanks before it along, or its line if it has one to itself.
static Bytes bytes_of(const Revision *r, bool goes)
{
    const GArray *items = r->list->items;
    const Statement *statement = r->list->statement;
    Bytes bytes = {g_array_index(items, Bytes, 0).start, g_array_index(items, Bytes, items->len - 1).end};
    const size_t line = source_position(statement->script->file, bytes.start).line_start;
    const size_t line_end = source_position(statement->script->file, bytes.end).line_end;
    if (goes && line > statement->bytes.start && line_end < statement->bytes.end &&
        matches_within("\\G\\s*[\"']?$", statement->script->code, line, bytes.start) &&
        matches_within("\\G[\"']?[,\\s\\\\]*$", statement->script->code, bytes.end, line_end))
        return (Bytes){line, line_end + strlen(line_end_in(r->text, line_end))};
    while (goes && bytes.start > statement->bytes.start && strchr(" \t;", r->text[bytes.start - 1]))
        bytes.start--;
    return bytes;
}

static const char *new_text(const Revision *r)
{
    g_autoptr(GString) text = g_string_new(NULL);
    const bool keeps = separator_of(r) || !r->added->len;
    EACH_ITEM (Bytes, item, r->list->items) {
        const size_t start = text->len ? item[-1].end : item->start;
        if (keeps && item_stays(r->port, r->text, *item, NULL, NULL))
            g_string_append_len(text, r->text + start, (gssize)(item->end - start));
    }
    g_autoptr(GPtrArray) items = new_items(r);
    EACH (char, item, items)
        if (!text->len || separator_of(r))
            g_string_append_printf(text, "%s%s", text->len ? separator_of(r) : "", in_one_word(r, item));
    const Bytes old = bytes_of(r, false);
    if (r->list->statement->script->syntax == SYNTAX_PYTHON && r->list->items->len > 1 &&
        !strchr(text->str, ',') && r->text[old.start - 1] == '(' && r->text[old.end] == ')')
        g_string_append_c(text, ','); // it stays a tuple
    return port_text(r->port, "%s", text->str);
}

static const char *names_of(Port *port, const GPtrArray *numbers)
{
    const char *names = "";
    EACH (char, number, numbers)
        names = port_text(port, "%s%ssm_%s", names, *names ? ", " : "", number);
    return names;
}

// The first toolkit that rejects the old list or, if none does, that takes the new one.
static int first_toolkit(const Revision *r)
{
    int since = r->dropped->len ? port_toolkit_version(r->port) : 0;
    EACH (char, number, r->dropped->len ? r->dropped : r->added) {
        const Gpu *gpu = gpu_find(number);
        if (r->dropped->len && gpu)
            since = MIN(since, (gpu->until / 1000 + 1) * 1000);
        else if (!r->dropped->len)
            since = MAX(since, gpu && !g_ascii_isalpha(number[strlen(number) - 1])
                                   ? gpu->since
                                   : port_toolkit_version(r->port));
    }
    return since;
}

static const char *describe_edit(const Revision *r)
{
    Port *port = r->port;
    const int since = first_toolkit(r);
    const char *added =
        r->added->len ? port_text(port, "; the edit builds for %s", names_of(port, r->added)) : "";
    if (r->added->len && !port_wanted_architectures(port)->len)
        added = port_text(port, "%s, as --arch names no GPU", added);
    if (statement_version_variable(port, r->list->statement))
        return port_text(port, "%s; toolkits before %d.%d keep the old flags", added, since / 1000,
                         since % 1000 / 10);
    if (!r->dropped->len && !separator_of(r))
        return port_text(port, "%s, and drops %s", added, names_of(port, r->list->numbers));
    return r->dropped->len ? port_text(port, "%s; those GPUs are dropped for every toolkit", added) : added;
}

// A file that asks for the version and knows today's GPUs has most likely chosen with care.
static const char *reason_to_leave(const Revision *r)
{
    const Statement *statement = r->list->statement;
    for (const Branch *branch = statement->branch; branch; branch = branch->outer)
        if (branch->asks_version && matches("(sm|compute)_(90|1[0-9][0-9])", statement->script->code))
            return "the test of the version around it is not understood";
    return statement->script->is_malformed ? "the file's brackets do not pair up" : NULL;
}

// As in `ifeq ($(SM),35)`, which may add flags that the new GPU needs too.
static void report_tests_of_value(const Revision *r)
{
    const Statement *setter = r->list->statement;
    if (!setter->variable || !r->port->makes_edits)
        return;
    EACH (Statement, test, setter->script->statements) {
        g_autoptr(GPtrArray) numbers = test->is_inert && statement_reads(test, setter->variable)
                                           ? architectures_in(r->port, setter->script->code, test->bytes)
                                           : NULL;
        if (numbers && numbers->len && has(r->dropped, numbers->pdata[0]))
            port_warn(port_report(
                r->port, RULE_REMOVED_ARCHITECTURE,
                (Span){setter->script->file, test->bytes.start, test->bytes.end - test->bytes.start},
                "'%s' no longer has this value; check whether the new GPU needs what the test selects",
                setter->variable));
    }
}

static void revise(Port *port, const GPtrArray *lists, ArchitectureList *list)
{
    const Script *script = list->statement->script;
    g_autoptr(GPtrArray) dropped = g_ptr_array_new(), added = g_ptr_array_new();
    Revision r = {port, lists, list, script->file->text, dropped, added};
    EACH_ITEM (Bytes, item, list->items)
        item_stays(port, r.text, *item, NULL, dropped);
    choose_additions(&r);
    if (!dropped->len && !added->len)
        return;
    // An empty string would reach nvcc as an argument, and a repeated flag does no harm.
    const Bytes bytes = bytes_of(&r, false);
    if (!*new_text(&r) && script->syntax >= SYNTAX_SHELL && bytes_of(&r, true).start == bytes.start)
        g_ptr_array_add(added, port_wanted_architectures(port)->len
                                   ? port_wanted_architectures(port)->pdata[0]
                                   : (char *)port_default_architecture(port));

    const char *why_not = reason_to_leave(&r), *text = new_text(&r);
    const char *fault =
        dropped->len ? port_text(port, "%s rejects %s", port_toolkit_name(port), names_of(port, dropped))
                     : "--arch names a GPU that these flags lack";
    const char *outcome = why_not ? port_text(port, "; it is not edited, as %s", why_not) : describe_edit(&r);
    Finding *finding = port_report(port, RULE_REMOVED_ARCHITECTURE,
                                   (Span){script->file, bytes.start, bytes.end - bytes.start}, "%s%s", fault,
                                   port->makes_edits ? outcome : "");
    port_warn(why_not && !script->is_malformed ? finding : NULL);
    if (!finding || why_not)
        return;
    statement_edit(list->statement, finding, bytes_of(&r, !*text), text, first_toolkit(&r));
    g_ptr_array_extend(list->numbers, added, NULL, NULL);
    report_tests_of_value(&r);
}

static bool is_listed(const GPtrArray *lists, const Statement *statement, size_t offset)
{
    EACH (ArchitectureList, list, lists)
        EACH_ITEM (Bytes, item, list->items)
            if (list->statement == statement && item->start <= offset && offset < item->end)
                return true;
    return false;
}

static void report_strays(Port *port, const GPtrArray *lists, const Statement *statement)
{
    const Script *script = statement->script;
    EACH_MATCH (match, "\\b(?:sm|compute)_([0-9]{2,3}[af]?)\\b(?![.:])", script->code, statement->bytes.start,
                statement->bytes.end) {
        g_autofree char *number = g_match_info_fetch(match, 1);
        const Bytes at = match_group(match, 0);
        if (port_toolkit_accepts(port, number) ||
            (is_removed(port, number) && is_listed(lists, statement, at.start)))
            continue;
        port_warn(port_report(
            port, RULE_REMOVED_ARCHITECTURE, (Span){script->file, at.start, at.end - at.start},
            "%s rejects sm_%s; check by hand whether it gets this one", port_toolkit_name(port), number));
        return;
    }
}

static void find_obstacles(Port *port)
{
    g_autoptr(GPtrArray) lists = architectures_find(port);
    EACH (ArchitectureList, list, lists)
        EACH_ITEM (Bytes, item, list->items)
            item_stays(port, list->statement->script->code, *item, list->numbers, NULL);
    EACH (ArchitectureList, list, lists)
        revise(port, lists, list);
    if (!port->makes_edits)
        return;
    EACH (Script, script, port->scripts)
        EACH (Statement, statement, script->statements)
            if (!statement->is_inert)
                report_strays(port, lists, statement);
}

// clang-format off
const Rule removed_architecture_rule = {
    .name = "removed-architecture",
    .severity = SEVERITY_ERROR,
    .find_obstacles = find_obstacles,
    .summary = "A build file asks for a GPU that the toolkit has dropped",
    .help = "nvcc stops at the first architecture that it no longer knows; CUDA 13 knows none before sm_75.\n\n"
            "`shflsync fix --port` drops those from the build files, and adds the ones that `--arch` names.",
    .example_file = "Makefile",
    .before = "SM ?= 35\n"
              "app: app.cu\n"
              "\tnvcc -arch=sm_$(SM) -o $@ $<\n",
    .after = "SM ?= 75\n"
             "app: app.cu\n"
             "\tnvcc -arch=sm_$(SM) -o $@ $<\n",
};
// clang-format on
