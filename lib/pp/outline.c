// One pass over the directives. Unbalanced ones are taken as they come, as in an included fragment.
#include "lib/pp/outline.h"

uint32_t line_first(const Outline *outline, uint32_t token)
{
    while (token > 0 && !token_at(outline, token)->starts_line)
        token--;
    return token;
}

uint32_t line_after(const Outline *outline, uint32_t token)
{
    do
        token++;
    while (!token_at(outline, token)->starts_line);
    return MIN(token, outline->count);
}

static void macro_free(gpointer data)
{
    Macro *macro = data;
    g_clear_pointer(&macro->parameters, g_ptr_array_unref);
    g_free(macro);
}

static void include_free(gpointer data)
{
    g_free(((Include *)data)->name);
    g_free(data);
}

static void read_define(Outline *outline, uint32_t name, uint32_t end)
{
    if (name >= end || outline->tokens[name].kind != TOKEN_NAME)
        return;
    Macro *macro = g_new0(Macro, 1);
    uint32_t at = name + 1;
    if (at < end && token_is(outline, at, "(") && !outline->tokens[at].after_space) {
        macro->parameters = g_ptr_array_new();
        for (at++; at < end && !token_is(outline, at, ")"); at++) {
            // A list that lacks its bracket must not swallow the body.
            if (outline->tokens[at].kind == TOKEN_NAME && outline->tokens[at - 1].kind == TOKEN_NAME)
                break;
            if (outline->tokens[at].kind == TOKEN_NAME)
                g_ptr_array_add(macro->parameters, (char *)outline->tokens[at].text);
            if (token_is(outline, at, "...") && outline->tokens[at - 1].kind != TOKEN_NAME)
                g_ptr_array_add(macro->parameters, "__VA_ARGS__");
            macro->variadic |= token_is(outline, at, "...");
        }
        at += at < end && token_is(outline, at, ")");
    }
    *macro = (Macro){outline, name, at, end, macro->parameters, macro->variadic};
    g_ptr_array_add(outline->macros, macro);
}

static void read_include(Outline *outline, uint32_t hash, uint32_t end)
{
    if (hash + 2 >= end)
        return;
    Include *include = g_new0(Include, 1);
    include->hash = hash;
    const char *open = outline->text + outline->tokens[hash + 2].offset;
    include->next = token_is(outline, hash + 1, "include_next");
    include->quoted = *open == '"';
    if (*open == '"' || *open == '<')
        include->name = g_strdelimit(g_strndup(open + 1, strcspn(open + 1, "\">\r\n")), "\\", '/');
    g_ptr_array_add(outline->includes, include);
}

static uint32_t open_arm(Outline *outline, uint32_t parent, uint32_t previous, uint32_t hash, uint32_t body)
{
    Arm arm = {.parent = parent, .previous = previous, .hash = hash, .body = body, .end = outline->count};
    g_array_append_val(outline->arms, arm);
    if (previous)
        arm_at(outline, previous)->next = outline->arms->len - 1;
    return outline->arms->len - 1;
}

static void read_directives(Outline *outline)
{
    uint32_t arm = open_arm(outline, 0, 0, 0, 0);
    for (uint32_t at = 0, end; at < outline->count; at = end) {
        end = line_after(outline, at);
        const char *word =
            outline->tokens[at].in_directive && at + 1 < end ? outline->tokens[at + 1].text : "";
        uint32_t holder = arm;
        if (among(word, "if ifdef ifndef")) {
            arm = open_arm(outline, arm, 0, at, end);
        } else if (arm && among(word, "elif elifdef elifndef else endif")) {
            arm_at(outline, arm)->end = at;
            holder = arm_at(outline, arm)->parent;
            arm = same(word, "endif") ? holder : open_arm(outline, holder, arm, at, end);
        } else if (same(word, "define")) {
            read_define(outline, at + 2, end);
        } else if (among(word, "include include_next")) {
            read_include(outline, at, end);
        }
        for (uint32_t i = at; i < end; i++)
            outline->tokens[i].arm = holder;
    }
}

static uint32_t find_include_guard(const Outline *outline)
{
    if (outline->arms->len < 2)
        return 0;
    const Arm *arm = arm_at(outline, 1);
    for (uint32_t i = 0; i < outline->count; i = i == arm->hash ? MAX(arm->end, i + 1) : i + 1)
        if (!outline->tokens[i].in_directive)
            return 0;
    uint32_t name = arm->body - 1 - token_is(outline, arm->body - 1, ")");
    bool negative = token_is(outline, arm->hash + 1, "ifndef") || token_is(outline, arm->hash + 2, "!");
    bool defines = token_is(outline, arm->body + 1, "define") &&
                   token_is(outline, arm->body + 2, token_at(outline, name)->text);
    // `#ifndef TILE`, `#define TILE 32`, `#endif` is a default, even if the file holds nothing else.
    bool is_default = line_after(outline, arm->body) == arm->end && arm->end > arm->body + 3;
    return negative && defines && !is_default && !arm->next ? 1 : 0;
}

static bool is_under_if_0(const Outline *outline, uint32_t arm)
{
    while (arm && !(token_is(outline, arm_at(outline, arm)->hash + 2, "0") &&
                    arm_at(outline, arm)->body == arm_at(outline, arm)->hash + 3))
        arm = arm_at(outline, arm)->parent;
    return arm != 0;
}

// `<<<<<<<` is never code. The other markers may be left over alone, but may also be prose or close
// templates.
static bool is_conflict_marker(const Outline *outline, uint32_t at)
{
    enum { SHORTEST_MARKER = 7 };
    const Token *token = &outline->tokens[at];
    const char *start = outline->text + token->offset, sign[] = {*start, '\0'};
    if (!token->starts_line || !strchr("<|=>", *start) || (at && !strchr("\r\n", start[-1])))
        return false;
    size_t length = strspn(start, sign);
    if (length < SHORTEST_MARKER || !strchr(" \r\n", start[length]))
        return false;
    if (is_under_if_0(outline, token->arm))
        return *start == '<' && length == SHORTEST_MARKER;
    return *start != '>' || !at || token[-1].in_directive || among(token[-1].text, "; { } )");
}

static uint32_t find_conflict(const Outline *outline)
{
    for (uint32_t at = 0; at < outline->count; at++)
        if (is_conflict_marker(outline, at))
            return at;
    return NOWHERE;
}

Outline *outline_new(SourceFile *file, const char *text, size_t size, GStringChunk *strings)
{
    Outline *outline = g_new0(Outline, 1);
    outline->file = file;
    outline->text = text;
    outline->arms = g_array_new(FALSE, FALSE, sizeof(Arm));
    outline->comments = g_array_new(FALSE, FALSE, sizeof(Comment));
    outline->macros = g_ptr_array_new_with_free_func(macro_free);
    outline->includes = g_ptr_array_new_with_free_func(include_free);
    GArray *tokens = lex(text, size, strings, outline->comments);
    outline->count = tokens->len;
    Token end = {.text = "", .offset = (uint32_t)size, .kind = TOKEN_PUNCTUATOR, .starts_line = true};
    g_array_append_val(tokens, end);
    outline->tokens = (Token *)(void *)g_array_free(tokens, FALSE);
    read_directives(outline);
    outline->include_guard = find_include_guard(outline);
    outline->conflict = find_conflict(outline);
    return outline;
}

void outline_free(Outline *outline)
{
    EACH_ITEM (Arm, arm, outline->arms)
        g_clear_pointer(&arm->mended, g_ptr_array_unref);
    g_array_unref(outline->arms);
    g_array_unref(outline->comments);
    g_ptr_array_unref(outline->macros);
    g_ptr_array_unref(outline->includes);
    g_free(outline->tokens);
    g_free(outline);
}

uint32_t token_at_offset(const Outline *outline, size_t offset)
{
    uint32_t low = 0, high = outline->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (token_end(&outline->tokens[middle]) > offset)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

uint32_t token_partner(const Outline *outline, uint32_t bracket)
{
    static const char brackets[] = "()[]{}";
    const Token *start = token_at(outline, bracket);
    const char *which = start->text[0] ? strchr(brackets, start->text[0]) : NULL;
    if (!which)
        return NOWHERE;
    bool forward = (which - brackets) % 2 == 0;
    char partner = which[forward ? 1 : -1];
    int depth = 0;
    for (uint32_t at = bracket; at < outline->count; at = forward ? at + 1 : at - 1) {
        const Token *token = &outline->tokens[at];
        if (start->in_directive && token->starts_line)
            break;
        // Sibling arms each open or close the same brackets, so only one of them counts.
        if (token->in_directive != start->in_directive ||
            (arm_at(outline, token->arm)->previous && !arm_within(outline, start->arm, token->arm)))
            continue;
        depth += (token->text[0] == *which) - (token->text[0] == partner);
        if (depth == 0)
            return at;
    }
    return NOWHERE;
}

Macro *macro_around(const Outline *outline, uint32_t token)
{
    guint low = 0, high = outline->macros->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        Macro *macro = outline->macros->pdata[middle];
        if (token >= macro->end)
            low = middle + 1;
        else if (token < macro->name)
            high = middle;
        else
            return macro;
    }
    return NULL;
}

int macro_parameter(const Macro *macro, const char *name)
{
    for (guint i = 0; macro->parameters && i < macro->parameters->len; i++)
        if (same(macro->parameters->pdata[i], name))
            return (int)i;
    return -1;
}

uint32_t arm_group(const Outline *outline, uint32_t arm)
{
    while (arm_at(outline, arm)->previous)
        arm = arm_at(outline, arm)->previous;
    return arm;
}

uint32_t arm_endif(const Outline *outline, uint32_t arm)
{
    while (arm_at(outline, arm)->next)
        arm = arm_at(outline, arm)->next;
    return arm_at(outline, arm)->end;
}

bool arm_within(const Outline *outline, uint32_t arm, uint32_t outer)
{
    while (arm > outer)
        arm = arm_at(outline, arm)->parent;
    return arm == outer;
}

GPtrArray *arm_condition(const Outline *outline, uint32_t index)
{
    const Arm *arm = arm_at(outline, index);
    if (arm->mended)
        return g_ptr_array_ref(arm->mended);
    GPtrArray *words = g_ptr_array_new();
    const char *directive = outline->tokens[arm->hash + 1].text;
    if (same(directive, "else")) {
        g_ptr_array_add(words, "1");
        return words;
    }
    uint32_t end = arm->body;
    if (g_str_has_suffix(directive, "def")) {
        if (g_str_has_suffix(directive, "ndef"))
            g_ptr_array_add(words, "!");
        g_ptr_array_add(words, "defined");
        end = MIN(end, arm->hash + 3);
    }
    for (uint32_t i = arm->hash + 2; i < end; i++)
        g_ptr_array_add(words, (char *)outline->tokens[i].text);
    return words;
}

char *tokens_spelling(const Outline *outline, uint32_t first, uint32_t last)
{
    GString *text = g_string_new(NULL);
    for (uint32_t i = first; i <= last && i < outline->count; i++) {
        if (i > first && outline->tokens[i].after_space)
            g_string_append_c(text, ' ');
        g_string_append(text, outline->tokens[i].text);
    }
    return g_string_free(text, FALSE);
}

const char *outline_conflict(const Outline *outline)
{
    if (outline->conflict == NOWHERE || !outline->file)
        return NULL;
    unsigned line = source_position(outline->file, outline->tokens[outline->conflict].offset).line;
    g_autofree char *text =
        g_strdup_printf("%s:%u has a merge conflict; resolve it first", outline->file->path, line);
    return g_intern_string(text);
}
