// Architectures are spelled in nvcc's flags, or as values that find their way into those. A variable is
// followed back from the flag that reads it, through assignments and loops, to its literals.
#include "lib/port/architectures.h"
#include "lib/pp/worlds.h"

#define NAME "(?:sm|compute|lto)_[0-9]{2,3}[af]?\\b"
#define SEPARATORS "[=\\s;\"',\\\\]+"
#define NAMES "(?<quote>\\\\?[\"']|)\\\\?\\[?" NAME "(?:, ?" NAME ")*(?:\\\\?\\](?<!'\\]))?\\k<quote>"
#define PAIR "arch=" NAME ",code=" NAMES
#define READ                                                                                                 \
    "[\"']?(?:\\$[({]?(?:ENV\\{)?|\\{(?=\\w)|(?:%[sd]|\\{\\d?\\})[^\\n]*?(?:%\\s*\\(?|\\.format\\()|\\s*\\+" \
    "\\s*(?:str\\()?)"

// The groups are in the order of ListKind.
static const char flag_pattern[] =
    "(?Jn)(?<gencode>--?(?:gencode|generate-code)" SEPARATORS PAIR ")|"
    "(?<arch>--?(?:arch|gpu-architecture)" SEPARATORS NAME "(?!" SEPARATORS "--?(?:gpu-)?code))|"
    "(?:--?(?:arch|gpu-architecture)" SEPARATORS NAME SEPARATORS
    ")?--?(?:(?:gpu-)?code|cuda-gpu-arch)[=\\s;]+" NAMES "|" PAIR;
static const char read_pattern[] = "(?:\\b(?:sm|compute)_|\\b(?:arch|code|gpu-architecture)=|(?<!Xcompiler "
                                   "|Xlinker )-(?:arch|gpu-architecture)[ ;])" READ "([A-Za-z_]\\w*)";
// Variables that CMake, PyTorch and others turn into flags.
static const char customary_pattern[] =
    "(?|\\b(?:D(?=[A-Z]))?(\\w*(?:CUDA_?ARCH(?:ITECTURES|S|_BIN|_PTX|_LIST)|known_gpu_archs\\d*))\\b|"
    "(?i:cuda_select_nvcc_arch_flags)\\s*\\(\\s*(\\w+))";
static const char value_pattern[] =
    "\\G(?:[\\s\"';,\\\\[(]|\\$[({]\\w+[)}]|\\$\\{\\w+:?[-=]|[\\w.]*(?:environ\\.get|getenv)\\([\"']\\w+)*+"
    "((?:sm_|compute_)?" ARCHITECTURE_NUMBER "(?:-real|-virtual|\\+PTX|\\([0-9.]+\\))?)(?![\\w/])";

typedef struct {
    Port *port;
    GPtrArray *lists;
    GHashTable *followed; // the name of a variable -> Trail
    GHashTable *taken;    // the first byte of each item
} Search;

// From least to most known.
typedef enum { TRAIL_NEW, TRAIL_UNSET, TRAIL_LOST, TRAIL_FOUND } Trail;

GPtrArray *architectures_in(Port *port, const char *text, Bytes bytes)
{
    GPtrArray *numbers = g_ptr_array_new();
    EACH_MATCH(match, ARCHITECTURE_NUMBER, text, bytes.start, bytes.end)
    {
        g_autofree char *digits = g_match_info_expand_references(match, "\\1\\3", NULL);
        const char *number = port_text(port, "%s", digits);
        if (!g_ptr_array_find(numbers, number, NULL))
            g_ptr_array_add(numbers, (char *)number);
    }
    return numbers;
}

static bool continues(const ArchitectureList *list, const Statement *statement, ListKind kind, Bytes item)
{
    const size_t end = g_array_index(list->items, Bytes, list->items->len - 1).end;
    return list->statement == statement && list->kind == kind && end <= item.start &&
           strspn(statement->script->file->text + end, " \t\r\n\\;,\"'") >= item.start - end;
}

static void add_item(Search *search, Statement *statement, ListKind kind, Bytes item, bool may_continue)
{
    if (!g_hash_table_add(search->taken, statement->script->code + item.start))
        return;
    ArchitectureList *list = search->lists->len ? search->lists->pdata[search->lists->len - 1] : NULL;
    if (!list || !may_continue || !continues(list, statement, kind, item)) {
        list = g_new(ArchitectureList, 1);
        *list =
            (ArchitectureList){statement, kind, g_array_new(false, false, sizeof(Bytes)), g_ptr_array_new()};
        g_ptr_array_add(search->lists, list);
    }
    g_array_append_val(list->items, item);
}

static void find_flags(Search *search, Statement *statement)
{
    const char *code = statement->script->code;
    EACH_MATCH(match, flag_pattern, code, statement->bytes.start, statement->bytes.end)
    {
        Bytes item = match_group(match, 0);
        int quotes = 0;
        for (size_t at = item.start; at < item.end; at++)
            quotes += code[at] == '"';
        item.end += quotes % 2 && code[item.end] == '"'; // -gencode "arch=..."
        const ListKind kind = match_group(match, 1).end   ? LIST_OF_GENCODES
                              : match_group(match, 3).end ? ARCH_FLAG
                                                          : ONE_VALUE;
        add_item(search, statement, kind, item, kind == LIST_OF_GENCODES);
    }
}

// Whether the value opens with architectures.
static bool find_values(Search *search, Statement *statement, Bytes value, bool takes_several)
{
    const char *code = statement->script->code;
    g_autoptr(GArray) items = g_array_new(false, false, sizeof(Bytes));
    EACH_MATCH(match, value_pattern, code, value.start, value.end)
    {
        const Bytes item = match_group(match, 1);
        g_autoptr(GPtrArray) numbers = architectures_in(search->port, code, item);
        if (!gpu_find(numbers->pdata[0]))
            return false;
        g_array_append_val(items, item);
    }
    EACH_ITEM (Bytes, item, items)
        add_item(search, statement, takes_several || items->len > 1 ? LIST_OF_VALUES : ONE_VALUE, *item,
                 true);
    return items->len;
}

static Trail follow(Search *search, const Script *reader, const char *name, bool takes_several);

static Trail follow_value(Search *search, Statement *statement, Bytes value, bool takes_several)
{
    const Script *script = statement->script;
    Trail trail = find_values(search, statement, value, takes_several) ? TRAIL_FOUND : TRAIL_LOST;
    // What a command makes of its arguments is not known.
    if (matches_within("\\$\\(shell\\b|`", script->code, value.start, value.end))
        return trail;
    EACH_MATCH(match, "(?|\\$[({]?([A-Za-z_]\\w*+)(?! [^)]*[,$])|\\G\\s*(?:IN\\s+LISTS\\s+)?([A-Za-z_]\\w*))",
               script->code, value.start, value.end)
    {
        g_autofree char *name = g_match_info_fetch(match, 1);
        const Trail further = follow(search, script, name, takes_several);
        trail = MAX(trail, further);
    }
    return trail;
}

// Group 1 of `binding` ends where a value starts.
static Trail follow_bindings(Search *search, const Script *script, const char *binding, bool takes_several)
{
    Trail trail = TRAIL_UNSET;
    EACH (Statement, statement, script->statements) {
        EACH_MATCH(match, binding, script->code, statement->bytes.start,
                   statement->is_inert ? statement->bytes.start : statement->bytes.end)
        {
            const Bytes value = {match_group(match, 1).end, match_group(match, 2).end
                                                                ? match_group(match, 2).end
                                                                : statement->bytes.end};
            const Trail found = follow_value(search, statement, value, takes_several);
            trail = MAX(trail, found);
        }
    }
    return trail;
}

// A loop's variable belongs to its file. Any other may be set in another one.
static Trail follow(Search *search, const Script *reader, const char *name, bool takes_several)
{
    Port *port = search->port;
    const char *loop =
        port_text(port,
                  "((?i:foreach)\\s*[( ]\\s*%s\\b[\\s,]*(?:IN\\s+ITEMS)?|\\bfor\\s+%s\\s+in\\b)"
                  "(?=((?:[^(),]|\\((?2)(?:,(?2))*\\))*+),\\s*[-$])?",
                  name, name);
    const bool is_of_loop = matches(loop, reader->code);
    const char *key = port_text(port, "%s %s", name, is_of_loop ? reader->file->real_path : "");
    Trail trail = GPOINTER_TO_INT(g_hash_table_lookup(search->followed, key));
    if (trail != TRAIL_NEW)
        return trail;
    g_hash_table_insert(search->followed, (char *)key, GINT_TO_POINTER(trail = TRAIL_UNSET));
    const char *assignment =
        port_text(port, "((?:(?<![-\\w$])|-D)%s[\"'\\]]*\\s*(?::[A-Z]+)?[:?+]*=(?!=))", name);
    const char *command = port_text(port, "((?:\\(\\s*|(?:APPEND|PROPERTY|PROPERTIES[^)]*)\\s+)%s\\s)", name);
    EACH (Script, script, port->scripts) {
        if (is_of_loop ? script != reader : !strstr(script->code, name))
            continue;
        const char *binding = script->syntax == SYNTAX_CMAKE ? command : assignment;
        const Trail found =
            follow_bindings(search, script, is_of_loop ? loop : binding, takes_several || is_of_loop);
        trail = MAX(trail, found);
    }
    g_hash_table_insert(search->followed, (char *)key, GINT_TO_POINTER(trail));
    return trail;
}

static void follow_all(Search *search, const Statement *statement, const char *pattern)
{
    const Script *script = statement->script;
    bool is_reported = false;
    EACH_MATCH(match, pattern, script->code, statement->bytes.start, statement->bytes.end)
    {
        g_autofree char *name = g_match_info_fetch(match, 1);
        const Bytes at = match_group(match, 1);
        if (follow(search, script, name, pattern == customary_pattern) != TRAIL_LOST ||
            pattern == customary_pattern || is_reported)
            continue;
        is_reported = true;
        Finding *finding = port_report(
            search->port, RULE_REMOVED_ARCHITECTURE, (Span){script->file, at.start, at.end - at.start},
            "the architecture comes from '%s', whose value is computed; check it by hand", name);
        if (finding)
            finding->severity = SEVERITY_WARNING;
    }
}

static gint in_text_order(gconstpointer a, gconstpointer b)
{
    const ArchitectureList *x = *(ArchitectureList *const *)a, *y = *(ArchitectureList *const *)b;
    const int order = source_order(x->statement->script->file, y->statement->script->file);
    return order
               ? order
               : (int)g_array_index(x->items, Bytes, 0).start - (int)g_array_index(y->items, Bytes, 0).start;
}

static void list_free(gpointer data)
{
    ArchitectureList *list = data;
    g_array_unref(list->items);
    g_ptr_array_unref(list->numbers);
    g_free(list);
}

GPtrArray *architectures_find(Port *port)
{
    g_autoptr(GHashTable) followed = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
    Search search = {port, g_ptr_array_new_with_free_func(list_free), followed, taken};
    EACH (Script, script, port_scripts(port)) {
        EACH (Statement, statement, script->statements) {
            if (statement->is_inert)
                continue;
            find_flags(&search, statement);
            follow_all(&search, statement, read_pattern);
            follow_all(&search, statement, customary_pattern);
        }
    }
    g_ptr_array_sort(search.lists, in_text_order);
    return search.lists;
}
