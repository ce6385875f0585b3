// Writes the edits of build files. Where CMake knows the toolkit's version, the old command stays for the
// toolkits that take it:
//
//     if(CUDA_VERSION VERSION_LESS 11.0)
//       set(FLAGS -arch=sm_30)
//     else()
//       set(FLAGS -arch=sm_90)
//     endif()
#include "lib/port/scripts.h"

// The variable that the script's statements before `end` have set for certain, or NULL.
static const char *version_variable_before(const Script *script, const Statement *end)
{
    EACH (Statement, statement, script->statements) {
        if (statement == end || (!end && statement_matches(statement, "(?i)\\Gadd_subdirectory\\b")))
            break;
        if (!branch_encloses(statement->branch, end ? end->branch : NULL))
            continue;
        if (statement_matches(statement, "\\G(?i:find_package)\\s*\\(\\s*CUDA\\b"))
            return "CUDA_VERSION";
        if (statement_matches(statement, "\\G(?i:project\\s*\\(\\s*\\S+\\s|enable_language)[^)]*\\bCUDA\\b"))
            return "CMAKE_CUDA_COMPILER_VERSION";
    }
    return NULL;
}

const char *statement_version_variable(Port *port, const Statement *statement)
{
    // Only a command that sets flags is worth writing twice, and a folder with a project() may be built
    // alone.
    const Script *script = statement->script;
    if (script->syntax != SYNTAX_CMAKE ||
        !statement_matches(statement, "(?i)\\G(set\\w*|list|string|\\w+_(options|definitions|flags))\\s*\\("))
        return NULL;
    const char *variable = version_variable_before(script, statement);
    EACH (Script, top, port->scripts)
        if (!variable && top != script && top->syntax == SYNTAX_CMAKE && !script_is_fragment(top) &&
            !script_is_fragment(script) && script_lies_above(top, script) &&
            !matches("(?im)^\\s*project\\s*\\(", script->code))
            variable = version_variable_before(top, NULL);
    return variable;
}

void statement_edit(Statement *statement, Finding *finding, Bytes bytes, const char *text, int since)
{
    if (!finding)
        return;
    if (!statement->edits)
        statement->edits = g_array_new(false, false, sizeof(ScriptEdit));
    const ScriptEdit edit = {finding, {bytes.start, bytes.end - bytes.start, (char *)text}, since};
    g_array_append_val(statement->edits, edit);
    finding->fixed = true;
}

static gint by_offset(gconstpointer a, gconstpointer b)
{
    return edit_order(&((const ScriptEdit *)a)->edit, &((const ScriptEdit *)b)->edit);
}

// NULL if all that is left appends nothing.
static const char *edited_text(Port *port, const Statement *statement)
{
    const char *text = statement->script->file->text;
    g_autoptr(GString) edited = g_string_new(NULL);
    size_t copied = statement->bytes.start;
    g_array_sort(statement->edits, by_offset);
    EACH_ITEM (ScriptEdit, one, statement->edits) {
        // Two removals may both take the blank between them.
        g_string_append_len(edited, text + copied, (gssize)(MAX(one->edit.offset, copied) - copied));
        g_string_append(edited, one->edit.text);
        copied = one->edit.offset + one->edit.length;
    }
    g_string_append_len(edited, text + copied, (gssize)(statement->bytes.end - copied));
    const bool is_empty =
        statement->script->syntax <= SYNTAX_CMAKE &&
        matches("^\\w+\\s*(\\+=\\s*|\\(\\s*(APPEND\\s+\\w+|(\\w+)\\s+\"?\\$\\{\\3\\})[\\s\";]*\\))$",
                edited->str);
    return is_empty ? NULL : port_text(port, "%s", edited->str);
}

static int first_toolkit_for(const Statement *statement)
{
    int since = INT_MAX;
    EACH_ITEM (ScriptEdit, one, statement->edits)
        since = MIN(since, one->since);
    return since;
}

// The lines of the test around a statement, each with its indentation.
typedef struct {
    const char *opening, *otherwise, *closing, *deeper;
} VersionTest;

static VersionTest version_test(Port *port, const Statement *statement, const char *variable)
{
    const Script *script = statement->script;
    const int since = first_toolkit_for(statement);
    const size_t line = source_position(script->file, statement->bytes.start).line_start;
    const char *indent =
        port_text(port, "%.*s", (int)strspn(script->code + line, " \t"), script->code + line);
    g_autoptr(GMatchInfo) match = match_first("\\n(\\t| {2,4})[a-zA-Z]", script->code, 0, script->file->size);
    g_autofree char *step = g_match_info_matches(match) ? g_match_info_fetch(match, 1) : g_strdup("  ");
    const bool capitals = g_ascii_isupper(script->code[statement->bytes.start]);
    return (VersionTest){port_text(port, "%s(%s VERSION_LESS %d.%d)", capitals ? "IF" : "if", variable,
                                   since / 1000, since % 1000 / 10),
                         port_text(port, "%s%s()", indent, capitals ? "ELSE" : "else"),
                         port_text(port, "%s%s()", indent, capitals ? "ENDIF" : "endif"),
                         port_text(port, "%s%s", indent, step)};
}

// `open` is the test around the statement before, if that has no other branch; then this one may join it.
static const char *write_statement(Port *port, const Statement *statement, const char *open)
{
    SourceFile *file = statement->script->file;
    Finding *finding = g_array_index(statement->edits, ScriptEdit, 0).finding;
    const char *edited = edited_text(port, statement),
               *variable = statement_version_variable(port, statement);
    const Bytes bytes = statement->bytes;
    const size_t line_end = source_position(file, bytes.end).line_end;
    if (!variable || !first_toolkit_for(statement)) {
        const size_t line = source_position(file, bytes.start).line_start;
        const size_t next_line = line_end + (file->text[line_end] == '\r') + (line_end < file->size);
        const Bytes replaced = edited ? bytes : (Bytes){line, MIN(next_line, file->size)};
        port_edit(port, finding, replaced.start, replaced.end - replaced.start, edited ? edited : "");
        return NULL;
    }
    const VersionTest test = version_test(port, statement, variable);
    const char *old =
        port_text(port, "%s%.*s", test.deeper, (int)(line_end - bytes.start), file->text + bytes.start);
    size_t start = bytes.start;
    if (!edited && open == test.opening) {
        g_array_set_size(port->edits, port->edits->len - 1); // its endif()
        start = source_position(file, bytes.start).line_start;
    } else {
        old = port_text(port, "%s\n%s", test.opening, old);
    }
    port_edit(port, finding, start, line_end - start,
              edited ? port_text(port, "%s\n%s\n%s%s", old, test.otherwise, test.deeper, edited) : old);
    port_edit(port, finding, line_end, 0, port_text(port, "\n%s", test.closing));
    return edited ? NULL : test.opening;
}

void scripts_write(Port *port)
{
    EACH (Script, script, port->scripts) {
        const char *open = NULL;
        EACH (Statement, statement, script->statements)
            open = statement->edits ? write_statement(port, statement, open) : NULL;
    }
}
