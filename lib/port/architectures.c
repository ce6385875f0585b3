// Architectures are spelled in nvcc's flags, or as values that find their way into those. A variable is
// followed back from the flag that reads it, through assignments and loops, to its literals.
#include "lib/port/architectures.h"
#include "lib/pp/worlds.h"

#define NAME "(?:sm|compute|lto)_[0-9]{2,3}[af]?\\b"
#define SEPARATORS "[=\\s;\"',\\\\]+"
#define NAMES "(?<quote>\\\\?[\"']|)\\\\?\\[?" NAME "(?:, ?" NAME ")*(?:\\\\?\\](?<!'\\]))?\\k<quote>"
#define PAIR "(?:arch=" NAME ",code=" NAMES "|code=" NAME ",arch=" NAME ")"
// What opens a variable's name in Make, CMake, a shell, or one of Python's ways to format.
#define READ                                                                                                 \
    "[\"',]?(?:(?:\\$\\(subst [^$]*)?\\$[({]?(?:ENV\\{)?|\\{(?=[A-Za-z_])|"                                  \
    "(?:%[sd]|\\{\\d?\\})[^\\n]*?(?:%\\s*\\(?|\\.format\\()|\\s*\\+\\s*(?:str\\()?)"

// Group 1 is a -gencode flag, and group 3 an -arch without a -code.
static const char flag_pattern[] =
    "(?Jn)(?<gencode>--?(?:gencode|generate-code)" SEPARATORS PAIR ")|"
    "(?<arch>--?(?:arch|gpu-architecture)" SEPARATORS NAME "(?!" SEPARATORS "--?(?:gpu-)?code))|"
    "(?:--?(?:arch|gpu-architecture)" SEPARATORS NAME SEPARATORS
    ")?--?(?:(?:gpu-)?code|cuda-gpu-arch)[=\\s;]+" NAMES "(?:[ ;]+--?(?:gpu-)?code[= ]" NAME ")*|" PAIR;
// Group 1 is the variable, in these three.
static const char number_read_pattern[] = "\\b(?:sm_|compute_|(?<==)compute)" READ "(\\w+)";
static const char name_read_pattern[] =
    "(?:\\b(?:arch|code|gpu-architecture)=|(?<!Xcompiler |Xlinker )-(?:arch|gpu-architecture)[ ;])" READ
    "(\\w+)";
// Variables that CMake, PyTorch and others turn into flags.
static const char customary_pattern[] =
    "\\b(?:D(?=[A-Z]))?(\\w*(?:CUDA_?ARCH(?:ITECTURES|S|_BIN|_PTX|_LIST)|known_gpu_archs\\d*)|SMS)\\b";
static const char selection_pattern[] = "(?i)\\Gcuda_select_nvcc_arch_flags\\s*\\(\\s*(\\w+)";
static const char value_pattern[] =
    "\\G(?:[\\s\"';,\\\\[(]|\\$[({]\\w+[)}]|\\$\\{\\w+:?[-=]|[\\w.]*(?:environ\\.get|getenv)\\([\"']\\w+)*+"
    "((?:sm_|compute_)?" ARCHITECTURE_NUMBER "(?:-real|-virtual|\\+PTX|\\([0-9.]+\\))?)(?![\\w/])";

// What the flag makes of a value.
typedef struct {
    bool takes_several, takes_numbers;
} Reading;

typedef struct {
    Port *port;
    GPtrArray *lists;
    GHashTable *followed; // a variable and where it is read -> Trail
    GHashTable *taken;    // the first byte of each item, and each Statement * that has drawn a warning
} Search;

// From least to most known.
typedef enum { TRAIL_NEW, TRAIL_UNSET, TRAIL_LOST, TRAIL_FOUND } Trail;

GPtrArray *architectures_in(Port *port, const char *text, Bytes bytes)
{
    GPtrArray *numbers = g_ptr_array_new();
    EACH_MATCH (match, ARCHITECTURE_NUMBER, text, bytes.start, bytes.end) {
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
    EACH_MATCH (match, flag_pattern, code, statement->bytes.start, statement->bytes.end) {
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
static bool find_values(Search *search, Statement *statement, Bytes value, Reading reading)
{
    const char *code = statement->script->code;
    g_autoptr(GArray) items = g_array_new(false, false, sizeof(Bytes));
    EACH_MATCH (match, value_pattern, code, value.start, value.end) {
        const Bytes item = match_group(match, 1);
        g_autoptr(GPtrArray) numbers = architectures_in(search->port, code, item);
        if (!gpu_find(numbers->pdata[0]) || (g_ascii_isdigit(code[item.start]) && !reading.takes_numbers))
            return false;
        g_array_append_val(items, item);
    }
    EACH_ITEM (Bytes, item, items)
        add_item(search, statement, reading.takes_several || items->len > 1 ? LIST_OF_VALUES : ONE_VALUE,
                 *item, true);
    return items->len;
}

static Trail follow(Search *search, Statement *reader, const char *name, Reading reading);

static Trail follow_value(Search *search, Statement *statement, Bytes value, Reading reading)
{
    static const char variables[] =
        "(?|\\$[({]?([A-Za-z_]\\w*+)(?! [^)]*[,$])|\\G\\s*(?:IN\\s+LISTS\\s+)?([A-Za-z_]\\w*))";
    const Script *script = statement->script;
    Trail trail = find_values(search, statement, value, reading) ? TRAIL_FOUND : TRAIL_LOST;
    // What a command makes of its arguments is not known.
    if (matches_within("\\$\\(shell\\b|`", script->code, value.start, value.end))
        return trail;
    EACH_MATCH (match, variables, script->code, value.start, value.end) {
        g_autofree char *name = g_match_info_fetch(match, 1);
        const Trail further = follow(search, statement, name, reading);
        trail = MAX(trail, further);
    }
    return trail;
}

// A value starts after the match, and ends with its group 1 or else with the statement.
static Trail follow_bindings(Search *search, Statement *statement, const char *binding, Reading reading)
{
    Trail trail = TRAIL_UNSET;
    EACH_MATCH (match, binding, statement->script->code, statement->bytes.start, statement->bytes.end) {
        const Bytes value = {match_group(match, 0).end,
                             match_group(match, 1).end ? match_group(match, 1).end : statement->bytes.end};
        const Trail found =
            statement->is_inert ? TRAIL_UNSET : follow_value(search, statement, value, reading);
        trail = MAX(trail, found);
    }
    return trail;
}

// The last statement up to the reader that matches, or NULL.
static Statement *last_matching(const Statement *reader, const char *pattern)
{
    Statement *found = NULL;
    EACH (Statement, statement, reader->script->statements)
        if (statement->bytes.start <= reader->bytes.start && statement_matches(statement, pattern))
            found = statement;
    return found;
}

// The pattern of what gives the name its values: the calls, if it is a function's first parameter.
static const char *binding_of(Port *port, const Statement *reader, const char *name, Syntax syntax)
{
    const char *code = reader->script->code;
    const char *head = same(name, "1")
                           ? "\\G(?|define\\s+(\\w+)|(\\w+)\\s*=)"
                           : port_text(port, "\\G(?i:macro|function)\\s*\\(\\s*(\\w+)\\s+%s\\b", name);
    const Statement *function = last_matching(reader, head);
    EACH_MATCH (match, head, code, function ? function->bytes.start : 0, function ? function->bytes.end : 0) {
        g_autofree char *called = g_match_info_fetch(match, 1);
        return port_text(port, "(?:\\$\\(call\\s+%s\\s*,|\\G%s\\s*\\()\\s*(?=([^\\s,)]*))", called, called);
    }
    if (syntax == SYNTAX_CMAKE)
        return port_text(port, "(?:\\(\\s*|(?:APPEND|PROPERTY|PROPERTIES[^)]*|REPLACE\\s[^)]*)\\s+)%s\\s",
                         name);
    return port_text(port, "(?:(?<![-\\w$])|-D)%s[\"'\\]]*\\s*(?::[A-Z]+)?[:?+]*=(?!=)", name);
}

// A script further up may also pass the variable to make or cmake.
static Trail follow_assignments(Search *search, const Statement *reader, const char *name, Reading reading)
{
    Trail trail = TRAIL_UNSET;
    EACH (Script, script, search->port->scripts) {
        if (!strstr(script->code, name))
            continue;
        const bool shares = script_shares_variables(script, reader->script);
        const bool may_pass = script->syntax != SYNTAX_CMAKE && script_lies_above(script, reader->script);
        if (!shares && !may_pass)
            continue;
        const char *binding = binding_of(search->port, reader, name, script->syntax);
        EACH (Statement, statement, script->statements) {
            if (!shares && !statement_matches(statement, "(?i)\\bc?make\\b|\\bexport\\b"))
                continue;
            const Trail found = follow_bindings(search, statement, binding, reading);
            trail = MAX(trail, found);
        }
    }
    return trail;
}

static Trail follow(Search *search, Statement *reader, const char *name, Reading reading)
{
    Port *port = search->port;
    const char *loop =
        port_text(port,
                  "(?:(?i:foreach)\\s*[( ]\\s*%s\\b[\\s,]*(?:IN\\s+ITEMS)?|\\bfor\\s+%s\\s+in\\b)"
                  "(?=((?:[^(),]|\\((?1)(?:,(?1))*\\))*+),\\s*[-$])?",
                  name, name);
    Statement *head = last_matching(reader, loop);
    const char *key =
        port_text(port, "%s %u %zu", name, reader->script->file->id, head ? head->bytes.end : 0);
    Trail trail = GPOINTER_TO_INT(g_hash_table_lookup(search->followed, key));
    if (trail != TRAIL_NEW)
        return trail;
    g_hash_table_insert(search->followed, (char *)key, GINT_TO_POINTER(TRAIL_UNSET));
    trail = head ? follow_bindings(search, head, loop, (Reading){true, reading.takes_numbers})
                 : follow_assignments(search, reader, name, reading);
    g_hash_table_insert(search->followed, (char *)key, GINT_TO_POINTER(trail));
    return trail;
}

static void follow_all(Search *search, Statement *statement, const char *pattern, Reading reading)
{
    const Script *script = statement->script;
    EACH_MATCH (match, pattern, script->code, statement->bytes.start, statement->bytes.end) {
        g_autofree char *name = g_match_info_fetch(match, 1);
        const Bytes at = match_group(match, 1);
        // What no script sets comes from the command line, or else from the caller of a function.
        const Trail trail = follow(search, statement, name, reading);
        // On macOS the host's compiler has an -arch too.
        const bool is_for_nvcc = pattern == name_read_pattern
                                     ? statement_matches(statement, "(?i)nv|cuda|gpu|arch=")
                                     : pattern != customary_pattern;
        const bool is_parameter = script->syntax == SYNTAX_PYTHON || matches("^([0-9]|ARG[NV][0-9]*)$", name);
        const bool is_lost = is_for_nvcc && (trail == TRAIL_LOST || (trail == TRAIL_UNSET && is_parameter));
        if (is_lost && g_hash_table_add(search->taken, statement))
            port_warn(port_report(
                search->port, RULE_REMOVED_ARCHITECTURE, (Span){script->file, at.start, at.end - at.start},
                "the architecture comes from '%s', whose value could not be followed; check it by hand",
                name));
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
            follow_all(&search, statement, number_read_pattern, (Reading){.takes_numbers = true});
            follow_all(&search, statement, name_read_pattern, (Reading){0});
            follow_all(&search, statement, customary_pattern, (Reading){true, true});
            follow_all(&search, statement, selection_pattern, (Reading){true, true});
        }
    }
    g_ptr_array_sort(search.lists, in_text_order);
    return search.lists;
}
