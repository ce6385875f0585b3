// Cuts Makefiles, CMake files, shell scripts and setup.py into statements. Only CMake's tests of the
// toolkit's version are evaluated; any other branch may be taken.
#include "lib/port/scripts.h"
#include "lib/files/paths.h"
#include "lib/pp/condition.h"

#include <stdlib.h>

#define REST_OF_LINE "[^\\r\\n]*+"
#define QUOTED(quote) quote "(?:\\\\[^\\r\\n]|[^" quote "\\\\\\r\\n])*+" quote
#define ASSIGNMENT                                                                                           \
    "\\G(?:(?:export|override|local|readonly)\\s+)*([\\w.]+)\\s*(?:(\\+=|\\.(?:append|extend)\\()|[:?]*=)"

static const struct {
    const char *opaque;     // matches strings, and as group 1 what has no effect
    const char *assignment; // group 1 is the variable, and group 2 shows that it appends
} syntaxes[] = {
    [SYNTAX_MAKE] = {"\\\\#|(#(?:\\\\\\r?\\n|[^\\r\\n])*+|(?<=filter-out )[^,\\r\\n]*)", ASSIGNMENT},
    [SYNTAX_CMAKE] = {"\"(?:\\\\[\\s\\S]|[^\"\\\\])*+\"|\\\\.|\\[\\[[\\s\\S]*?\\]\\]|"
                      "(#\\[=*\\[[\\s\\S]*?\\]=*\\]|#" REST_OF_LINE ")",
                      "(?i)\\G(?=(?:set\\s*\\(|\\w+\\s*\\(\\s*APPEND)\\s*(\\w+))(list|string)?"},
    [SYNTAX_SHELL] = {QUOTED("\"") "|'[^'\\r\\n]*+'|(?<![^\\s;])(#" REST_OF_LINE ")", ASSIGNMENT},
    [SYNTAX_PYTHON] = {"\"\"\"[\\s\\S]*?\"\"\"|'''[\\s\\S]*?'''|" QUOTED("\"") "|" QUOTED(
                           "'") "|(#" REST_OF_LINE ")",
                       ASSIGNMENT},
};

bool statement_matches(const Statement *statement, const char *pattern)
{
    return matches_within(pattern, statement->script->code, statement->bytes.start, statement->bytes.end);
}

bool statement_reads(const Statement *statement, const char *variable)
{
    const char *code = statement->script->code;
    EACH_MATCH (match, "\\$[({]?([\\w.]+)", code, statement->bytes.start, statement->bytes.end) {
        const Bytes name = match_group(match, 1);
        if (name.end - name.start == strlen(variable) && g_str_has_prefix(code + name.start, variable))
            return true;
    }
    return false;
}

bool branch_encloses(const Branch *outer, const Branch *inner)
{
    while (inner && inner != outer)
        inner = inner->outer;
    return inner == outer;
}

bool script_lies_above(const Script *upper, const Script *script)
{
    g_autofree char *folder = g_path_get_dirname(upper->file->real_path);
    return path_below(folder, script->file->real_path);
}

bool script_is_fragment(const Script *script)
{
    return script->syntax <= SYNTAX_CMAKE &&
           !matches("/(CMakeLists\\.txt|(GNU)?[Mm]akefile(\\.am|\\.in)?)$", script->file->real_path);
}

static bool includes(const Script *script, const Script *other)
{
    g_autofree char *name = g_path_get_basename(other->file->real_path);
    if (other->syntax == SYNTAX_CMAKE)
        name[strcspn(name, ".")] = '\0';
    if (!strstr(script->code, name))
        return false;
    EACH (Statement, statement, script->statements)
        if (statement_matches(statement, "(?i)\\G(-?include\\b|source |\\. )") &&
            g_strstr_len(script->code + statement->bytes.start,
                         (gssize)(statement->bytes.end - statement->bytes.start), name))
            return true;
    return false;
}

bool script_shares_variables(const Script *setter, const Script *reader)
{
    if (setter == reader || setter->syntax != reader->syntax)
        return setter == reader;
    return includes(setter, reader) || includes(reader, setter) ||
           (script_is_fragment(setter) && script_is_fragment(reader)) ||
           (setter->syntax == SYNTAX_CMAKE && script_lies_above(setter, reader));
}

static gboolean compare_version(const GMatchInfo *match, GString *result, gpointer port)
{
    g_autofree char *major = g_match_info_fetch(match, 1), *test = g_match_info_fetch(match, 2),
                    *number = g_match_info_fetch(match, 3);
    char *minor = NULL;
    const long version = port_toolkit_version(port), wanted = strtol(number, &minor, 10) * 1000;
    const long difference = *major ? version / 1000 * 1000 - wanted
                                   : version - wanted - strtol(minor + (*minor == '.'), NULL, 10) * 10;
    g_string_append(result, strstr(test, difference < 0 ? "LESS"
                                         : difference   ? "GREATER"
                                                        : "EQUAL")
                                ? "1"
                                : "0");
    return false;
}

static Operand unknown_variable(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const char *name,
                                G_GNUC_UNUSED bool defined)
{
    return (Operand){0};
}

// Each comparison with the version becomes 0 or 1, and what is left is read as the test of an #if.
static Operand evaluate(Port *port, const Statement *statement)
{
    static const char comparison[] =
        "\"?(?:\\$\\{)?(?:CUDA|CUDAToolkit|CMAKE_CUDA_COMPILER)_VERSION(?:(_MAJOR)|_STRING)?\\}?\"?\\s+"
        "(?:VERSION_|STR)?((?:LESS|GREATER)(?:_EQUAL)?|EQUAL)\\s+\"?([0-9.]+)\"?";
    if (statement->script->syntax != SYNTAX_CMAKE || !statement_matches(statement, comparison))
        return (Operand){0};
    const char *test = strchr(statement->script->code + statement->bytes.start, '(');
    g_autofree char *plain = g_regex_replace_eval(regex_of(comparison), test,
                                                  statement->script->code + statement->bytes.end - test, 0, 0,
                                                  compare_version, port, NULL);
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    EACH_MATCH (match, "(NOT\\b)|(AND\\b)|(OR\\b)|[()]|[^\\s()]+", plain, 0, strlen(plain)) {
        g_autofree char *word = g_match_info_fetch(match, 0);
        const char *const as_c[] = {port_text(port, "%s", word), "!", "&&", "||"};
        g_ptr_array_add(words, (char *)as_c[g_match_info_get_match_count(match) - 1]);
    }
    return condition_evaluate(words, unknown_variable, NULL);
}

static const Branch *open_branch(Port *port, const Statement *head, Branch earlier)
{
    const Operand test = evaluate(port, head);
    const Branch branch = {
        earlier.outer,
        (earlier.outer && earlier.outer->is_dead) || earlier.rules_out_rest || (test.known && !test.value),
        earlier.rules_out_rest || (test.known && test.value),
        earlier.asks_version || (!test.known && statement_matches(head, "(?i)(cuda|nvcc)\\w*(ver|major)"))};
    g_ptr_array_add(head->script->branches, g_memdup2(&branch, sizeof branch));
    return head->script->branches->pdata[head->script->branches->len - 1];
}

// The branch that holds the next statement. Shell and Python show theirs by indentation.
static const Branch *follow_branches(Port *port, Statement *statement, const Branch *branch, bool is_indented)
{
    const Syntax syntax = statement->script->syntax;
    if (syntax == SYNTAX_SHELL || syntax == SYNTAX_PYTHON) {
        statement->branch = is_indented ? open_branch(port, statement, (Branch){0}) : NULL;
        return NULL;
    }
    if (statement_matches(statement,
                          syntax == SYNTAX_CMAKE ? "(?i)\\Gif\\b" : "\\Gifn?(eq|def)\\b|(?<!\\t)\\Gif\\b"))
        return open_branch(port, statement, (Branch){.outer = branch});
    if (branch && statement_matches(statement, "(?i)\\Gelse(if)?\\b"))
        return open_branch(port, statement, *branch);
    return branch && statement_matches(statement, "(?i)\\Gendif\\b") ? branch->outer : branch;
}

static void describe(Port *port, Statement *statement)
{
    const Script *script = statement->script;
    g_autoptr(GMatchInfo) match = match_first(syntaxes[script->syntax].assignment, script->code,
                                              statement->bytes.start, statement->bytes.end);
    if (g_match_info_matches(match)) {
        g_autofree char *name = g_match_info_fetch(match, 1);
        statement->variable = port_text(port, "%s", name);
        statement->appends = match_group(match, 2).end || statement_reads(statement, name);
    }
    const bool goes_on =
        script->syntax != SYNTAX_CMAKE && statement_matches(statement, "(;|&&)\\s*+(?!then$)\\S");
    statement->is_inert =
        !goes_on && statement_matches(
                        statement, "(?i)\\G(?:@|\\$\\()?(?:(?:else ?|el)?if(?:n?eq)?|message|option|echo|"
                                   "printf?|info|warning|error|list\\s*\\(\\s*REMOVE\\w+)\\b(?!\\s*[:?+]?=)");
}

// Where the statement at `at` ends. `skeleton` has blanks for comments, and quotes for all of each string.
static size_t end_of_statement(Script *script, const char *skeleton, size_t at)
{
    const bool has_brackets = script->syntax == SYNTAX_CMAKE || script->syntax == SYNTAX_PYTHON;
    int depth = 0;
    for (; at < script->file->size && (depth || !strchr("\r\n", skeleton[at])); at++) {
        if (skeleton[at] == '\\' && script->syntax != SYNTAX_CMAKE)
            at += g_str_has_prefix(skeleton + at, "\\\r\n") ? 2 : skeleton[at + 1] != '\0';
        else if (has_brackets)
            depth += (strchr("([{", skeleton[at]) != NULL) - (strchr(")]}", skeleton[at]) != NULL);
    }
    script->is_malformed |= depth != 0;
    return at;
}

static void read_script(Port *port, Script *script)
{
    const SourceFile *file = script->file;
    script->code = g_memdup2(file->text, file->size + 1);
    g_autofree char *skeleton = g_memdup2(file->text, file->size + 1);
    EACH_MATCH (match, syntaxes[script->syntax].opaque, file->text, 0, file->size) {
        const Bytes all = match_group(match, 0), comment = match_group(match, 1);
        memset(skeleton + all.start, comment.end ? ' ' : '"', all.end - all.start);
        memset(script->code + comment.start, ' ', comment.end - comment.start);
    }
    const Branch *branch = NULL;
    for (size_t at = bom_length(file->text, file->size);
         (at += strspn(skeleton + at, " \t\r\n")) < file->size; at++) {
        Statement statement = {script, {at, end_of_statement(script, skeleton, at)}, .branch = branch};
        const bool is_indented = at && g_ascii_isspace(skeleton[at - 1]) && !strchr("\r\n", skeleton[at - 1]);
        at = MIN(statement.bytes.end, file->size - 1);
        while (statement.bytes.end > statement.bytes.start &&
               g_ascii_isspace(skeleton[statement.bytes.end - 1]))
            statement.bytes.end--;
        branch = follow_branches(port, &statement, branch, is_indented);
        describe(port, &statement);
        if (!statement.branch || !statement.branch->is_dead)
            g_ptr_array_add(script->statements, g_memdup2(&statement, sizeof statement));
    }
}

static bool syntax_of(const SourceFile *file, Syntax *syntax)
{
    if (file->language == LANGUAGE_BUILD)
        *syntax = matches("(?i)/CMakeLists\\.txt$|\\.cmake$", file->real_path) ? SYNTAX_CMAKE : SYNTAX_MAKE;
    else
        *syntax = file->language == LANGUAGE_PYTHON ? SYNTAX_PYTHON : SYNTAX_SHELL;
    return file->language == LANGUAGE_BUILD || is_build_script(file->real_path) ||
           matches("/(setup|build)\\w*\\.py$", file->real_path);
}

static void statement_free(gpointer statement)
{
    g_clear_pointer(&((Statement *)statement)->edits, g_array_unref);
    g_free(statement);
}

static void script_free(gpointer data)
{
    Script *script = data;
    g_ptr_array_unref(script->statements);
    g_ptr_array_unref(script->branches);
    g_free(script->code);
    g_free(script);
}

const GPtrArray *port_scripts(Port *port)
{
    if (port->scripts)
        return port->scripts;
    port->scripts = g_ptr_array_new_with_free_func(script_free);
    Tree *tree = port->sources->tree;
    EACH (SourceFile, file, tree->files) {
        Script script = {.file = file};
        if (!file->named || file->string || !syntax_of(file, &script.syntax) || !tree_read(tree, file))
            continue;
        script.statements = g_ptr_array_new_with_free_func(statement_free);
        script.branches = g_ptr_array_new_with_free_func(g_free);
        g_ptr_array_add(port->scripts, g_memdup2(&script, sizeof script));
        read_script(port, port->scripts->pdata[port->scripts->len - 1]);
    }
    return port->scripts;
}
