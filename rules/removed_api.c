// Looks for each row of the table in lib/port/removed.c. A name gets its successor. Anything that differs
// between toolkits goes through a macro in the header, so that older ones compile what they did before:
//
//     properties.clockRate   ->   legacy_clockRate(properties)
#include "lib/port/header.h"
#include "lib/port/removed.h"
#include "lib/port/scripts.h"

// One group for each row, so that a hit tells its row.
static const char *pattern_of(Port *port, bool of_flags)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (const Removed *row = removed_table; row < removed_table + removed_count; row++) {
        const char *form = (row->kind == REMOVED_FLAG) != of_flags ? "%s((*F)%s)"
                           : row->kind == REMOVED_HEADER           ? "%s(" INCLUDE_OF("%s") ")"
                                                                   : "%s(%s)\\b";
        g_string_append_printf(names, form, names->len ? "|" : "", row->pattern);
    }
    return port_text(port, "(?<!\\w)(?:%s)", names->str);
}

static const char *removal(Port *port, const Removed *row, const char *name)
{
    const char *verb =
        row->kind == REMOVED_CALL && strstr(row->stand_in, name) ? "changed the parameters of" : "removed";
    if (row->reason)
        return row->reason;
    return row->since ? port_text(port, "CUDA %d.%d has %s %s", row->since / 1000, row->since % 1000 / 10,
                                  verb, name)
                      : port_text(port, "%s is not found", name);
}

static Finding *report(Port *port, const Removed *row, Span span, const char *name)
{
    const char *step = row->advice     ? row->advice
                       : row->new_name ? port_text(port, "use %s", row->new_name)
                                       : NULL;
    return port_report(port, RULE_REMOVED_API, span, "%s%s%s", removal(port, row, name), step ? "; " : "",
                       step ? step : "");
}

static const char *macro_for(Port *port, const Removed *row, bool is_written)
{
    return port_text(port, "legacy_%s%s", is_written ? "settable_" : "", row->pattern);
}

static void need_stand_in(Port *port, Finding *finding, const Removed *row, Hit hit, bool is_written)
{
    const char *macro = macro_for(port, row, is_written);
    if (row->helper)
        header_need(port, finding, hit, row->helper);
    header_need(port, finding, hit,
                port_text(port,
                          "// %s%s.\n#if CUDART_VERSION >= %d\n#define %s%s\n#else\n#define %s%s%s\n#endif\n",
                          removal(port, row, row->pattern), is_written ? ", which is assigned too" : "",
                          row->since, macro, is_written ? row->written_as : row->stand_in, macro,
                          row->owner ? "(p) (p)." : " ", row->pattern));
}

static void port_field(Port *port, const Removed *row, Hit hit, const char *owners)
{
    const Outline *outline = hit.outline;
    const uint32_t last = hit.token - 2;
    const TypeMatch type = among(text_at(outline, last + 1), ". ->") && !token_is(outline, hit.token + 1, "(")
                               ? operand_has_type(port, outline, last, owners)
                               : TYPE_DIFFERS;
    if (type == TYPE_DIFFERS || among(text_at(outline, last), "{ ,"))
        return;
    const uint32_t first = operand_start(outline, last);
    const bool is_unsure = type == TYPE_UNKNOWN && tree_declares(port, row->pattern, true);
    const bool is_written =
        matches("^([-+*/|&]?=|\\+\\+|--)$", text_at(outline, hit.token + 1)) ||
        (token_is(outline, first - 1, "&") && among(text_at(outline, first - 2), "( , ="));
    const char *name = port_text(port, "%s::%s", row->owner, row->pattern);
    if (is_unsure || (is_written && !row->written_as) ||
        sources_definitions(port->sources, row->owner)->len) {
        Finding *finding = port_report(
            port, RULE_REMOVED_API, hit_span(hit), "%s; %s", removal(port, row, name),
            is_unsure    ? "this may be that field or the project's own"
            : is_written ? "keep the value in a variable of your own"
                         : "a macro renames the structure, so ask cudaDeviceGetAttribute by hand");
        port_warn(is_unsure ? finding : NULL);
        return;
    }
    Finding *finding = report(port, row, hit_span(hit), name);
    const size_t end = token_end(token_at(outline, last));
    port_edit(port, finding, token_at(outline, first)->offset, 0,
              port_text(port, "%s(%s", macro_for(port, row, is_written),
                        token_is(outline, last + 1, "->") ? "*" : ""));
    port_edit(port, finding, end, token_end(token_at(outline, hit.token)) - end, ")");
    need_stand_in(port, finding, row, hit, is_written);
}

static int count_arguments(const Outline *outline, uint32_t open, uint32_t close)
{
    int count = close > open + 1;
    for (uint32_t at = open + 1; at < close; at++) {
        count += token_is(outline, at, ",");
        at = among(text_at(outline, at), "( [ {") ? MIN(token_partner(outline, at), close) : at;
    }
    return count;
}

// Some have as many arguments as before, and only a file that is written for CUDA 13 names a location.
static void port_call(Port *port, const Removed *row, Hit hit)
{
    const Outline *outline = hit.outline;
    const uint32_t close =
        token_is(outline, hit.token + 1, "(") ? token_partner(outline, hit.token + 1) : NOWHERE;
    int missing = close == NOWHERE ? -1 : 1 - count_arguments(outline, hit.token + 1, close);
    for (const char *at = row->stand_in; *at != ')' && close != NOWHERE; at++)
        missing += *at == ',';
    if (missing < 0 || missing > row->optional ||
        (row->helper && matches("(cudaM|CUm)emLocation\\b", outline->text)))
        return;
    Finding *finding = report(port, row, hit_span(hit), row->pattern);
    const uint32_t first = hit.token - token_is(outline, hit.token - 1, "::");
    port_edit(port, finding, token_at(outline, first)->offset,
              hit_span(hit).offset - token_at(outline, first)->offset, "legacy_");
    while (missing-- > 0)
        port_edit(port, finding, token_end(token_at(outline, close - 1)), 0, ", 0");
    need_stand_in(port, finding, row, hit, false);
}

// A name of the project's own stays, and so does one that it maps to HIP's without mapping the successor.
static bool means_the_toolkits(Port *port, const Removed *row, Hit hit)
{
    const Outline *outline = hit.outline;
    const char *name = text_at(outline, hit.token);
    const bool is_mapped = sources_definitions(port->sources, name)->len &&
                           !(row->new_name && sources_definitions(port->sources, row->new_name)->len);
    if (is_mapped || among(text_at(outline, hit.token - 1), ". -> define undef ifdef ifndef"))
        return false;
    if (g_ascii_strncasecmp(name, "cu", 2) == 0)
        return !is_declarator(outline, hit.token);
    return token_is(outline, hit.token + 1, "(") && text_holds_device_code(outline->text) &&
           !token_is(outline, hit.token - 1, "::") && !tree_declares(port, name, false) &&
           !tree_declares(port, name, true);
}

static void port_name(Port *port, const Removed *row, Hit hit)
{
    const Span span = hit_span(hit);
    Finding *finding = report(port, row, span, text_at(hit.outline, hit.token));
    if (row->new_name)
        port_edit(port, finding, span.offset, span.length, row->new_name);
    if (row->stand_in) {
        port_edit(port, finding, span.offset, 0, "legacy_");
        need_stand_in(port, finding, row, hit, false);
    }
}

// How to spell a global that the unit declares; NULL if it declares none.
static const char *symbol_named(Port *port, Hit use, const char *name)
{
    g_autoptr(GPtrArray) below = sources_below(port->sources, use.outline->file);
    bool is_global = false, may_be_hidden = false;
    EACH (SourceFile, file, below) {
        const Outline *outline =
            file->text && strstr(file->text, name) ? sources_outline(port->sources, file) : NULL;
        for (uint32_t at = 0; outline && at < outline->count; at++)
            if (token_is(outline, at, name) && is_declarator(outline, at))
                *(bracket_around(outline, at) == NOWHERE ? &is_global : &may_be_hidden) = true;
    }
    return !is_global ? NULL : may_be_hidden ? port_text(port, "::%s", name) : name;
}

// C has no template that takes a symbol by reference.
static void port_lookup(Port *port, const Removed *row, Hit hit)
{
    const Outline *outline = hit.outline;
    const uint32_t open = hit.token + 1, close = token_partner(outline, open);
    const bool is_second =
        strstr(text_at(outline, hit.token), "From") || strstr(text_at(outline, hit.token), "Get");
    for (uint32_t at = open + 1; at < close && close != NOWHERE; at++) {
        if (token_at(outline, at)->kind != TOKEN_STRING || bracket_around(outline, at) != open ||
            is_second != (at > open + 1) || !token_is(outline, at - 1, is_second ? "," : "("))
            continue;
        const Span span = hit_span((Hit){hit.outline, at, 0});
        Finding *finding = report(port, row, span, "the lookup of a symbol by its name");
        const char *symbol =
            symbol_named(port, hit, port_text(port, "%.*s", (int)span.length - 2, text_at(outline, at) + 1));
        if (symbol && !g_str_has_suffix(span.file->real_path, ".c"))
            port_edit(port, finding, span.offset, span.length, symbol);
        return;
    }
}

// A header from outside the toolkit may be where only the build knows.
static void port_include(Port *port, const Removed *row, Hit hit)
{
    const char *name = names_missing_header(port, hit);
    if (!name)
        return;
    const char *text = hit.outline->text;
    const Span span = {hit.outline->file, (size_t)(strstr(text + hit_span(hit).offset, name) - text),
                       strlen(name)};
    Finding *finding = report(port, row, span, name);
    port_warn(row->since ? NULL : finding);
    if (row->new_name)
        port_edit(port, finding, span.offset, span.length, row->new_name);
}

static void port_flags(Port *port, Statement *statement)
{
    const Script *script = statement->script;
    EACH_MATCH (match, pattern_of(port, true), script->code, statement->bytes.start, statement->bytes.end) {
        g_autofree char *flag = g_match_info_fetch(match, 0);
        const Removed *row = &removed_table[g_match_info_get_match_count(match) - 2];
        if (*flag == '/' && g_file_test(flag, G_FILE_TEST_EXISTS))
            continue;
        Finding *finding =
            report(port, row, (Span){script->file, match_group(match, 0).start, strlen(flag)}, flag);
        if (row->new_name && !script->is_malformed)
            statement_edit(statement, finding, match_group(match, 0), row->new_name, row->since);
        else if (statement->branch || !statement->variable)
            port_warn(finding);
    }
}

// The variable may be set in a file that this one includes.
static bool names_c_compiler(Port *port, const Script *reader, const char *variable)
{
    bool is_set = false;
    EACH (Script, script, port_scripts(port)) {
        if (!script_shares_variables(script, reader))
            continue;
        if (matches(port_text(port, "(?m)^%s\\s*[:?]?=\\s*g?cc\\s*$", variable), script->code))
            return true;
        is_set |= matches(port_text(port, "(?m)^%s\\b", variable), script->code);
    }
    return !is_set && same(variable, "CC");
}

static bool links_as_c(Port *port, const Script *script)
{
    EACH (Statement, statement, script->statements) {
        EACH_MATCH (match, "\\G@?(?:g?cc|\\$[({](\\w+)[)}])\\s(?![\\s\\S]*\\s-c\\b|-c\\b|\\s*[:?+]?=)",
                    script->code, statement->bytes.start, statement->bytes.end) {
            g_autofree char *driver = g_match_info_fetch(match, 1);
            if (!driver || !*driver || names_c_compiler(port, script, driver))
                return true;
        }
    }
    return false;
}

// The code that launches a kernel has needed C++'s library since CUDA 13, which a C compiler does not link.
static void link_with_cxx_library(Port *port, const Script *script)
{
    if (script->syntax == SYNTAX_CMAKE || strstr(script->code, "stdc++") || !strstr(script->code, ".cu") ||
        !links_as_c(port, script))
        return;
    EACH (Statement, statement, script->statements) {
        EACH_MATCH (match, "-lcudart(?:_static)?\\b", script->code, statement->bytes.start,
                    statement->bytes.end) {
            const Bytes flag = match_group(match, 0);
            if (port_toolkit_version(port) >= 13000 && !statement->is_inert)
                statement_edit(statement,
                               port_report(port, RULE_REMOVED_API,
                                           (Span){script->file, flag.start, flag.end - flag.start},
                                           "since CUDA 13, kernels that a C compiler links need -lstdc++"),
                               (Bytes){flag.end, flag.end}, " -lstdc++", 0);
        }
    }
}

static void find_obstacles(Port *port)
{
    g_autoptr(GHashTable) aliases = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) hits = names_search(port, pattern_of(port, false));
    EACH_ITEM (Hit, hit, hits) {
        const Removed *row = &removed_table[hit->group - 1];
        if (row->owner && !g_hash_table_contains(aliases, row->owner))
            g_hash_table_insert(aliases, (char *)row->owner, (char *)names_with_aliases(port, row->owner));
        if (row->owner)
            port_field(port, row, *hit, g_hash_table_lookup(aliases, row->owner));
        else if (row->kind == REMOVED_HEADER)
            port_include(port, row, *hit);
        else if (means_the_toolkits(port, row, *hit))
            (row->kind == REMOVED_CALL     ? port_call
             : row->kind == REMOVED_LOOKUP ? port_lookup
                                           : port_name)(port, row, *hit);
    }
    EACH (Script, script, port_scripts(port)) {
        link_with_cxx_library(port, script);
        if (!matches(pattern_of(port, true), script->code))
            continue;
        EACH (Statement, statement, script->statements)
            if (!statement->is_inert)
                port_flags(port, statement);
    }
}

// clang-format off
const Rule removed_api_rule = {
    .name = "removed-api",
    .severity = SEVERITY_ERROR,
    .find_obstacles = find_obstacles,
    .summary = "The code uses a function, field or header that CUDA has removed",
    .help = "CUDA 13 has no `cudaThread*` calls and no clock rates in `cudaDeviceProp`, and some calls take other "
            "arguments.\n\n"
            "`shflsync fix --port` edits these so that older toolkits still build. For the rest, such as old "
            "cuSPARSE calls, the message names the replacement.",
    .before = "bool finish()\n"
              "{\n"
              "    return cudaThreadSynchronize() == cudaSuccess;\n"
              "}\n",
    .after = "bool finish()\n"
             "{\n"
             "    return cudaDeviceSynchronize() == cudaSuccess;\n"
             "}\n",
};
// clang-format on
