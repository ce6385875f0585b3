#include "lib/load/mentions.h"
#include "lib/cuda/prefilter.h"
#include "lib/cuda/sites.h"
#include "lib/load/passes.h"
#include "lib/model/index.h"
#include "lib/pp/search.h"

struct Mentions {
    Sources *sources;
    GHashTable *places;   // a name and where it was sought -> GArray of Place
    GHashTable *visible;  // SourceFile * -> the set of the files that can meet it in one unit
    GHashTable *spelling; // a name -> GPtrArray of SourceFile *
    GHashTable *is_cuda;  // SourceFile * -> bool
    GHashTable *words;    // Outline * -> a name, or `"` for all strings -> GPtrArray of Token *
    GPtrArray *mangling;  // SourceFile *; NULL until needed
};

Mentions *mentions_new(Sources *sources)
{
    Mentions mentions = {
        sources,
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref),
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref),
        multimap_new(),
        g_hash_table_new(NULL, NULL),
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref),
        NULL};
    return g_memdup2(&mentions, sizeof mentions);
}

void mentions_free(Mentions *mentions)
{
    g_hash_table_unref(mentions->places);
    g_hash_table_unref(mentions->visible);
    g_hash_table_unref(mentions->spelling);
    g_hash_table_unref(mentions->is_cuda);
    g_hash_table_unref(mentions->words);
    g_clear_pointer(&mentions->mangling, g_ptr_array_unref);
    g_free(mentions);
}

static GHashTable *files_that_meet(Mentions *mentions, SourceFile *definer)
{
    GHashTable *visible = g_hash_table_lookup(mentions->visible, definer);
    if (visible)
        return visible;
    Sources *sources = mentions->sources;
    g_autoptr(GPtrArray) above = sources_above(sources, definer);
    g_hash_table_insert(mentions->visible, definer, visible = g_hash_table_new(NULL, NULL));
    g_hash_table_add(visible, definer);
    EACH (SourceFile, includer, above) {
        g_autoptr(GPtrArray) below =
            looks_like_cuda(sources, includer) ? sources_below(sources, includer) : NULL;
        EACH (SourceFile, file, below)
            g_hash_table_add(visible, file);
    }
    return visible;
}

// Not a variable in an expression: it is called, or it is a whole argument or value.
static bool may_name_function(const Outline *outline, uint32_t at)
{
    const char *before = token_at(outline, at - 1)->text, *after = token_at(outline, at + 1)->text;
    return among(after, "( < <<<") ||
           (among(before, "( , = < & { :: ? : return") && among(after, ") , ; > >> } :")) ||
           token_at(outline, at + 1)->starts_line;
}

static const GPtrArray *tokens_named(Mentions *mentions, Outline *outline, const char *name)
{
    GHashTable *words = g_hash_table_lookup(mentions->words, outline);
    if (!words) {
        words = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
        g_hash_table_insert(mentions->words, outline, words);
        for (Token *token = outline->tokens; token < outline->tokens + outline->count; token++)
            if (token->kind == TOKEN_NAME || token->kind == TOKEN_STRING)
                multimap_add(words, token->kind == TOKEN_NAME ? token->text : "\"", token);
    }
    return g_hash_table_lookup(words, name);
}

static void add_places(Mentions *mentions, SourceFile *file, const char *name, bool only_calls,
                       GArray *places)
{
    Sources *sources = mentions->sources;
    Outline *outline = sources_outline(sources, file);
    EACH (Token, token, tokens_named(mentions, outline, name)) {
        uint32_t at = (uint32_t)(token - outline->tokens);
        const Macro *macro = macro_around(outline, at);
        Place place = {outline, at};
        bool is_code =
            macro ? at >= macro->body && macro_parameter(macro, name) < 0 : !outline->tokens[at].in_directive;
        if (is_code && (!only_calls || may_name_function(outline, at)) &&
            arm_matters(sources, outline, outline->tokens[at].arm))
            g_array_append_val(places, place);
    }
}

static const GPtrArray *files_spelling(Mentions *mentions, const char *name)
{
    GPtrArray *files = g_hash_table_lookup(mentions->spelling, name);
    if (!files)
        g_hash_table_insert(mentions->spelling, (char *)name,
                            files = search_word(mentions->sources, name, NULL));
    return files;
}

static bool is_cuda(Mentions *mentions, SourceFile *file)
{
    gpointer answer = NULL;
    if (!g_hash_table_lookup_extended(mentions->is_cuda, file, NULL, &answer))
        g_hash_table_insert(mentions->is_cuda, file,
                            answer = GINT_TO_POINTER(looks_like_cuda(mentions->sources, file)));
    return answer != NULL;
}

// A macro, or a function or variable with a value or a body. A prototype is none.
static bool has_own_definition(Sources *sources, SourceFile *file, const char *name)
{
    g_autoptr(GPtrArray) below = sources_below(sources, file);
    g_autoptr(GPtrArray) spelling = search_word(sources, name, below);
    EACH (SourceFile, one, spelling) {
        const Outline *outline = sources_outline(sources, one);
        for (uint32_t at = 1; at < outline->count; at++) {
            const Token *before = token_at(outline, at - 1);
            if (token_at(outline, at)->text != name ||
                (before->kind != TOKEN_NAME && !among(before->text, "* & >")) ||
                among(before->text, "return else"))
                continue;
            uint32_t end = token_is(outline, at + 1, "(") ? token_partner(outline, at + 1) : at;
            if (same(before->text, "define") ||
                (end == at ? before->kind == TOKEN_NAME && !before->in_directive
                           : among(token_at(outline, end + 1)->text, "{ const")))
                return true;
        }
    }
    return false;
}

static bool lacks_a_header(Sources *sources, SourceFile *file)
{
    g_autoptr(GPtrArray) below = sources_below(sources, file);
    EACH (SourceFile, one, below)
        EACH (Include, include, one->outline ? one->outline->includes : NULL)
            if (!include->name ||
                (include->quoted && !is_toolkit_header(include->name) && !is_standard_header(include->name) &&
                 !sources_include(sources, one, include->name, true, NULL)))
                return true;
    return false;
}

// For a file that shares no unit with the definer. Where it has a definition of its own, ours can still be an
// overload from a header that is missing, unless ours is a macro or lies in a unit that nothing includes.
static bool means_something_else(Mentions *mentions, SourceFile *file, const char *name, SourceFile *definer)
{
    Sources *sources = mentions->sources;
    const Outline *outline = sources_outline(sources, file);
    for (uint32_t at = 0; at < outline->count; at++)
        if (token_at(outline, at)->text == name && declares_function(outline, at) &&
            token_is(outline, token_partner(outline, at + 1) + 1, ";"))
            return false;
    bool may_be_overload = !is_cuda_source(sources, definer) || sources_includers(sources, definer)->len;
    EACH (Macro, macro, sources_definitions(sources, name))
        may_be_overload &= macro->outline->file != definer;
    g_autoptr(GPtrArray) above = sources_above(sources, file);
    bool is_defined = false;
    EACH (SourceFile, includer, above) {
        if (may_be_overload && lacks_a_header(sources, includer))
            return false;
        is_defined = is_defined || has_own_definition(sources, includer, name);
    }
    return is_defined;
}

const GArray *mentions_of(Mentions *mentions, const char *name, SourceFile *definer)
{
    g_autofree char *key = g_strdup_printf("%u %s", definer->id, name);
    GArray *places = g_hash_table_lookup(mentions->places, key);
    if (places)
        return places;
    places = g_array_new(FALSE, FALSE, sizeof(Place));
    EACH (SourceFile, file, files_spelling(mentions, name)) {
        bool meets = g_hash_table_contains(files_that_meet(mentions, definer), file);
        if (meets || (is_cuda(mentions, file) && !means_something_else(mentions, file, name, definer)))
            add_places(mentions, file, name, !meets, places);
    }
    g_hash_table_insert(mentions->places, g_steal_pointer(&key), places);
    return places;
}

// "scale", "ns::scale<32>" or "_Z5scalePf", but no sentence.
static bool string_names(const char *string, const char *name)
{
    const char *at = strstr(string, name), *end = at ? at + strlen(name) : NULL;
    if (!at || memchr(string, ' ', (size_t)(at - string)))
        return false;
    return g_ascii_isdigit(at[-1]) ? strstr(string, "_Z") != NULL
                                   : !is_name_byte(at[-1]) && (*end == '"' || *end == '<');
}

static const GPtrArray *files_with_mangled_names(Mentions *mentions)
{
    if (!mentions->mangling) {
        mentions->mangling = g_ptr_array_new();
        EACH (SourceFile, file, mentions->sources->tree->files)
            if (file->language == LANGUAGE_C_FAMILY && file->text && strstr(file->text, "\"_Z"))
                g_ptr_array_add(mentions->mangling, file);
    }
    return mentions->mangling;
}

Place mention_outside_cuda(Mentions *mentions, const char *name)
{
    const GPtrArray *spelling = files_spelling(mentions, name);
    const GPtrArray *lists[] = {spelling, files_with_mangled_names(mentions)};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        EACH (SourceFile, file, lists[i]) {
            Outline *outline = sources_outline(mentions->sources, file);
            // Host code that takes the kernel's address must declare it.
            EACH (Token, token, is_cuda(mentions, file) ? NULL : tokens_named(mentions, outline, name)) {
                uint32_t at = (uint32_t)(token - outline->tokens);
                if (declares_function(outline, at) || token_is(outline, at - 1, "&") ||
                    strstr(file->text, "Launch"))
                    return (Place){outline, at};
            }
            EACH (Token, token, tokens_named(mentions, outline, "\""))
                if (string_names(token->text, name))
                    return (Place){outline, (uint32_t)(token - outline->tokens)};
        }
    }
    return (Place){NULL, 0};
}
