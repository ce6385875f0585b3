#include "lib/port/names.h"
#include "lib/port/header.h"
#include "lib/pp/worlds.h"

static void search_file(Port *port, SourceFile *file, const char *pattern, GArray *hits)
{
    EACH_MATCH (match, pattern, file->text, 0, file->size) {
        Outline *outline = sources_outline(port->sources, file);
        const size_t offset = match_group(match, 0).start;
        const Hit hit = {outline, token_at_offset(outline, offset), g_match_info_get_match_count(match) - 1};
        const Token *token = token_at(outline, hit.token);
        if (token->offset == offset && outline->conflict == NOWHERE &&
            arm_is_current(port->sources, outline, token->arm))
            g_array_append_val(hits, hit);
    }
}

GArray *names_search(Port *port, const char *pattern)
{
    GArray *hits = g_array_new(false, false, sizeof(Hit));
    EACH (SourceFile, file, port->sources->tree->files)
        if (file->named && file->language == LANGUAGE_C_FAMILY && !file->string &&
            tree_read(port->sources->tree, file) && !header_is_ours(file))
            search_file(port, file, pattern, hits);
    return hits;
}

Span hit_span(Hit hit)
{
    const Token *token = token_at(hit.outline, hit.token);
    return (Span){hit.outline->file, token->offset, token->length};
}

const char *names_missing_header(Port *port, Hit hit)
{
    SourceFile *file = hit.outline->file;
    EACH (Include, line, hit.outline->includes)
        if (line->hash == hit.token && !sources_include(port->sources, file, line->name, line->quoted,
                                                        build_flags_for(port->sources->builds, file)))
            return line->name;
    return NULL;
}

uint32_t bracket_around(const Outline *outline, uint32_t token)
{
    const Token *start = token_at(outline, token);
    for (uint32_t at = token;
         at && at != NOWHERE && !(start->in_directive && token_at(outline, at)->starts_line);) {
        const Token *before = token_at(outline, --at);
        if (before->in_directive != start->in_directive ||
            (arm_at(outline, before->arm)->previous && !arm_within(outline, start->arm, before->arm)))
            continue;
        if (among(before->text, "( [ {"))
            return at;
        if (among(before->text, ") ] }"))
            at = token_partner(outline, at);
    }
    return NOWHERE;
}

bool is_at_file_scope(const Outline *outline, uint32_t token)
{
    for (uint32_t open = token; (open = bracket_around(outline, open)) != NOWHERE;) {
        uint32_t head = open - 1;
        while (!token_is(outline, head, "namespace") &&
               (token_at(outline, head)->kind == TOKEN_NAME || token_is(outline, head, "::")) &&
               head != NOWHERE)
            head--;
        if (!token_is(outline, open, "{") ||
            !(token_is(outline, head, "namespace") || token_is(outline, open - 2, "extern")))
            return false;
    }
    return true;
}

// From `<` forward, or from `>` back.
static uint32_t angle_partner(const Outline *outline, uint32_t angle, int step)
{
    int depth = 0;
    for (uint32_t at = angle; at < outline->count; at += (uint32_t)step) {
        const Token *token = token_at(outline, at);
        if (token->kind == TOKEN_PUNCTUATOR && !among(token->text, "< > >> , :: * ( ) ##"))
            break;
        depth += same(token->text, "<") - same(token->text, ">") - 2 * same(token->text, ">>");
        if (depth * step <= 0)
            return at;
    }
    return NOWHERE;
}

uint32_t closing_angle(const Outline *outline, uint32_t open)
{
    return token_is(outline, open, "<") ? angle_partner(outline, open, 1) : NOWHERE;
}

static bool is_plain_name(const Outline *outline, uint32_t token)
{
    return token < outline->count && token_at(outline, token)->kind == TOKEN_NAME &&
           !among(text_at(outline, token),
                  "return else do case if while for switch sizeof throw new delete goto define") &&
           !token_is(outline, token - 1, "define");
}

uint32_t operand_start(const Outline *outline, uint32_t last)
{
    for (uint32_t at = last;;) {
        const uint32_t open = among(text_at(outline, at), ") ]") ? token_partner(outline, at) : NOWHERE;
        if (open == NOWHERE && among(text_at(outline, at - 1), ". -> :: ##") && at > 1)
            at -= 2;
        else if (open == NOWHERE)
            return at;
        else if (is_plain_name(outline, open - 1) || token_is(outline, open - 1, "]") ||
                 token_is(outline, open, "["))
            at = open - 1;
        else if (token_is(outline, open - 1, ">") &&
                 g_str_has_suffix(text_at(outline, angle_partner(outline, open - 1, -1) - 1), "_cast"))
            return angle_partner(outline, open - 1, -1) - 1;
        else
            return open;
    }
}

// The name that `typedef TYPE name`, `using name = TYPE` or `#define name TYPE` gives the type, or NULL.
static const char *alias_of(const Outline *outline, uint32_t type)
{
    const uint32_t close = closing_angle(outline, type + 1), next = (close == NOWHERE ? type : close) + 1;
    uint32_t before = type - 1;
    while (among(text_at(outline, before), "struct const ::"))
        before--;
    if (token_is(outline, before, "typedef"))
        return text_at(outline, next + token_is(outline, next, "*"));
    if (token_is(outline, before, "=") && token_is(outline, before - 2, "using"))
        return text_at(outline, before - 1);
    return token_is(outline, before - 1, "define") && token_at(outline, next)->starts_line
               ? text_at(outline, before)
               : NULL;
}

const char *names_with_aliases(Port *port, const char *types)
{
    g_autofree char *choices = g_strdelimit(g_strdup(types), " ", '|');
    g_autoptr(GArray) hits = names_search(port, port_text(port, "\\b(?:%s)\\b", choices));
    const char *all = types;
    EACH_ITEM (Hit, hit, hits) {
        const char *alias = alias_of(hit->outline, hit->token);
        if (alias && matches("^\\w+$", alias) && !among(alias, all))
            all = port_text(port, "%s %s", all, alias);
    }
    return all == types ? all : names_with_aliases(port, all);
}

// The last token of the type, if the token is a declarator; else NOWHERE.
static uint32_t type_before(const Outline *outline, uint32_t name)
{
    uint32_t at = name - 1;
    while (among(text_at(outline, at), "* & && const __restrict__"))
        at--;
    if (!among(text_at(outline, name + 1), "; , = ) [ ( { :") ||
        token_at(outline, at)->in_directive != token_at(outline, name)->in_directive)
        return NOWHERE;
    if (token_is(outline, at, ",")) {
        const uint32_t previous =
            token_is(outline, at - 1, "]") ? token_partner(outline, at - 1) - 1 : at - 1;
        const bool is_in_list =
            is_plain_name(outline, previous) && !token_is(outline, bracket_around(outline, at), "(");
        return is_in_list ? type_before(outline, previous) : NOWHERE;
    }
    if (among(text_at(outline, at), "> >>"))
        return angle_partner(outline, at, -1) == NOWHERE ? NOWHERE : at;
    // `a * b` is a product after an operator.
    const Token *outer = token_at(outline, at - 1);
    const bool starts =
        outer->kind != TOKEN_PUNCTUATOR || outer->in_directive || among(outer->text, "; { } ( ) , : :: >");
    if (token_is(outline, name + 1, "(") && among(outer->text, "( ,"))
        return NOWHERE;
    return is_plain_name(outline, at) && starts && !token_is(outline, at - 1, "return") ? at : NOWHERE;
}

bool is_declarator(const Outline *outline, uint32_t token)
{
    return type_before(outline, token) != NOWHERE;
}

static bool is_type_parameter(const Outline *outline, uint32_t type)
{
    for (uint32_t at = type; at-- > 0;)
        if (token_is(outline, at, text_at(outline, type)) &&
            among(text_at(outline, at - 1), "typename class"))
            return among(text_at(outline, at + 1), ", > =");
    return false;
}

static TypeMatch match_type(const Outline *outline, uint32_t type, const char *types)
{
    if (token_is(outline, type - 1, "::") && token_is(outline, type - 2, ">") &&
        angle_partner(outline, type - 2, -1) != NOWHERE)
        return match_type(outline, type - 2, types); // an iterator
    const bool has_arguments = token_at(outline, type)->kind == TOKEN_PUNCTUATOR;
    for (uint32_t at = has_arguments ? angle_partner(outline, type, -1) - 1 : type; at <= type; at++)
        if (among(text_at(outline, at), types))
            return TYPE_MATCHES;
    return token_is(outline, type, "auto") || is_type_parameter(outline, type) ? TYPE_UNKNOWN : TYPE_DIFFERS;
}

// A member, or a name from another file: all of its declarations must agree.
static TypeMatch match_everywhere(Port *port, const char *name, const char *types)
{
    g_autoptr(GPtrArray) outlines = sources_mentioning(port->sources, name);
    unsigned seen = 0;
    EACH (Outline, outline, outlines)
        for (uint32_t at = 0; at < outline->count; at++)
            if (token_is(outline, at, name) && is_declarator(outline, at))
                seen |= 1U << match_type(outline, type_before(outline, at), types);
    return seen == 1U << TYPE_MATCHES   ? TYPE_MATCHES
           : seen == 1U << TYPE_DIFFERS ? TYPE_DIFFERS
                                        : TYPE_UNKNOWN;
}

TypeMatch operand_has_type(Port *port, const Outline *outline, uint32_t last, const char *types)
{
    while (among(text_at(outline, last), ") ]") && token_partner(outline, last) != NOWHERE) {
        const uint32_t open = token_partner(outline, last);
        if (token_is(outline, open - 1, ">") && angle_partner(outline, open - 1, -1) != NOWHERE)
            return match_type(outline, open - 1, types) == TYPE_MATCHES ? TYPE_MATCHES : TYPE_UNKNOWN;
        last = token_is(outline, last, "]") || is_plain_name(outline, open - 1) ? open - 1 : last - 1;
    }
    const char *name = text_at(outline, last);
    const Macro *macro = macro_around(outline, last);
    if (!is_plain_name(outline, last) || same(name, "this") || (macro && macro_parameter(macro, name) >= 0))
        return same(name, "this") ? TYPE_DIFFERS : TYPE_UNKNOWN;
    // The nearest declaration, past prototypes, and blocks that have ended and their parameters.
    for (uint32_t at = among(text_at(outline, last - 1), ". -> ::") ? 0 : last; at && at != NOWHERE;) {
        at--;
        if (token_is(outline, at, name) && is_declarator(outline, at))
            return match_type(outline, type_before(outline, at), types);
        if (token_is(outline, at, ")") && token_is(outline, at + 1, ";"))
            at = token_partner(outline, at);
        else if (token_is(outline, at, "}") && (at = token_partner(outline, at)) != NOWHERE &&
                 token_is(outline, at - 1, ")"))
            at = token_partner(outline, at - 1);
    }
    return match_everywhere(port, name, types);
}

static bool is_in_class(const Outline *outline, uint32_t token)
{
    const uint32_t open = bracket_around(outline, token);
    if (!token_is(outline, open, "{"))
        return false;
    for (uint32_t at = open - 1; at != NOWHERE && !among(text_at(outline, at), "; { } ) ="); at--)
        if (among(text_at(outline, at), "struct class union"))
            return true;
    return false;
}

bool tree_declares(Port *port, const char *name, bool as_member)
{
    g_autoptr(GPtrArray) outlines = sources_mentioning(port->sources, name);
    EACH (Outline, outline, outlines)
        for (uint32_t at = 0; at < outline->count && !header_is_ours(outline->file); at++)
            if (token_is(outline, at, name) && is_declarator(outline, at) &&
                is_in_class(outline, at) == as_member &&
                arm_is_current(port->sources, outline, token_at(outline, at)->arm))
                return true;
    return false;
}
