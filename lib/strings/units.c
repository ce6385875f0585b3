// Tells the strings that can be compiled on their own from the fragments.
#include "lib/cuda/primitives.h"

#include "lib/pp/stream.h"
#include "lib/strings/strings.h"

// Its brackets match, it defines a function for the device, and no statement stands outside one.
static bool holds_whole_functions(const GArray *tokens)
{
    g_autoptr(GString) open = g_string_new(NULL);
    bool is_for_device = false, has_function = false;
    const char *previous = "";
    int braces = 0;
    EACH_ITEM (Token, token, tokens) {
        const char *text = token->text;
        if (token->in_directive)
            continue;
        if (!braces && (among(text, "if else for while do switch return") || primitive_find(text)))
            return false;
        is_for_device = among(text, "__global__ __device__") || (is_for_device && !same(text, ";"));
        has_function |= is_for_device && same(text, "{") && among(previous, ") const");
        braces += same(text, "{") - same(text, "}");
        if (bracket_step(text) > 0)
            g_string_append_c(open, *text == '(' ? ')' : *text == '[' ? ']' : '}');
        else if (bracket_step(text) < 0 && (!open->len || open->str[open->len - 1] != *text))
            return false;
        else if (bracket_step(text) < 0)
            g_string_truncate(open, open->len - 1);
        previous = text;
    }
    return has_function && !open->len && (among(previous, "} ;") || *previous == '$');
}

// New lines at its top must be possible, and come first rightly: some libraries take a first line for a name.
static bool has_room_at_top(const CudaString *string, const GArray *tokens)
{
    EACH_ITEM (Quoted, part, string->parts)
        if (part->is_raw && !part->is_long)
            return false;
    const char *text = string->text->str, *first = g_array_index(tokens, Token, 0).text;
    const size_t word = strcspn(text, " \t\r\n<({#");
    return !word || !strchr("\r\n", text[word]) ||
           among(first, "template extern static inline typedef struct") || g_str_has_prefix(first, "__") ||
           strchr("/#", *text) != NULL;
}

static bool is_unit(CudaString *string)
{
    if (!string->has_function)
        return false;
    cuda_string_decode(string);
    GStringChunk *strings = g_string_chunk_new(1 << 12);
    g_autoptr(GArray) tokens = lex(string->text->str, string->text->len, strings, NULL);
    const bool holds =
        holds_whole_functions(tokens) && !has_template_lines((Token *)(void *)tokens->data, tokens->len);
    string->is_assembled |= !holds || !has_room_at_top(string, tokens);
    g_string_chunk_free(strings);
    return holds;
}

// Most CUDA files have no string that runs over a line end, or that shows the word on its own line.
static bool may_quote(const SourceFile *file, const char *word)
{
    for (const char *found = file->text; (found = strstr(found, word)); found++) {
        bool is_quoted = false;
        for (const char *at = found; at > file->text && !strchr("\r\n", at[-1]); at--)
            is_quoted ^= at[-1] == '"' && (at - 1 == file->text || at[-2] != '\\');
        if (is_quoted)
            return true;
    }
    return strstr(file->text, word) &&
           (file->language == LANGUAGE_PYTHON || strstr(file->text, "R\"") || strstr(file->text, "\\n\\"));
}

void strings_join_tree(Tree *tree)
{
    for (guint i = 0, count = tree->files->len; i < count; i++) {
        SourceFile *host = tree->files->pdata[i];
        if (!host->named || !(host->hints & (HINT_WARP | HINT_SHARED)) || host->language > LANGUAGE_PYTHON ||
            (!may_quote(host, "__global__") && !may_quote(host, "__device__")))
            continue;
        g_autoptr(GPtrArray) literals = literals_find(tree, host);
        for (guint k = 0; k < literals->len; k++)
            if (is_unit(literals->pdata[k]))
                tree_add_string(tree, g_steal_pointer(&literals->pdata[k]));
    }
}

bool string_is_unit(const Tree *tree, const CudaString *string)
{
    EACH (SourceFile, file, tree->files)
        if (file->string && file->string->host == string->host &&
            g_array_index(file->string->parts, Quoted, 0).first ==
                g_array_index(string->parts, Quoted, 0).first)
            return true;
    return false;
}

struct Fragments {
    Tree *tree;
    GPtrArray *hosts;     // SourceFile *
    GHashTable *literals; // SourceFile * -> GPtrArray of CudaString *, of the hosts that were searched
};

Fragments *fragments_new(Tree *tree)
{
    tree_add_surroundings(tree);
    tree_read_all(tree);
    GPtrArray *hosts = tree_other_texts(tree);
    EACH (SourceFile, host, tree->files)
        if (host->language <= LANGUAGE_PYTHON && !host->string && tree_read(tree, host))
            g_ptr_array_add(hosts, host);
    Fragments *fragments = g_new(Fragments, 1);
    *fragments =
        (Fragments){tree, hosts, g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref)};
    return fragments;
}

void fragments_free(Fragments *fragments)
{
    g_ptr_array_unref(fragments->hosts);
    g_hash_table_unref(fragments->literals);
    g_free(fragments);
}

static const GPtrArray *literals_of(Fragments *fragments, SourceFile *host)
{
    GPtrArray *literals = g_hash_table_lookup(fragments->literals, host);
    if (!literals)
        g_hash_table_insert(fragments->literals, host, literals = literals_find(NULL, host));
    return literals;
}

typedef enum { AS_WORD, AS_CALL, AS_STATEMENT } Spelling;

// NULL if the text does not spell the name in that way.
static const char *find_name(const char *text, const char *name, Spelling least)
{
    for (const char *at = text; (at = strstr(at, name)); at += strlen(name)) {
        const char *after = at + strlen(name);
        const bool follows_escape = at > text + 1 && at[-2] == '\\';
        const bool is_word = !is_name_byte(*after) && !(at > text && is_name_byte(at[-1]) && !follows_escape);
        const char next = after[strspn(after, " ")];
        const Spelling spelling = !next || !strchr("(<", next) ? AS_WORD
                                  : strchr(after, ';')         ? AS_STATEMENT
                                                               : AS_CALL;
        // Prose has another word there, and PTX a dot.
        if (is_word && !is_name_byte(next) && next != '.' && spelling >= least)
            return at;
    }
    return NULL;
}

bool strings_is_faint(Span span)
{
    const SourceFile *file = span.file;
    return file->language == LANGUAGE_OTHER &&
           (!text_holds_device_code(file->text) || g_str_has_suffix(file->real_path, ".txt") ||
            g_str_has_suffix(file->real_path, ".json"));
}

static bool literals_include(const GPtrArray *literals, const SourceFile *header)
{
    EACH (CudaString, string, literals)
        if (literal_spells(string, "#include") && literal_spells(string, strrchr(header->real_path, '/') + 1))
            return true;
    return false;
}

// An expression, as for CuPy's ElementwiseKernel, has no semicolon, but its program must include the header.
static Span find_in_literals(Fragments *fragments, SourceFile *host, const char *name, const SourceFile *home)
{
    const GPtrArray *literals = literals_of(fragments, host);
    const Spelling least = home->string ? AS_WORD : literals_include(literals, home) ? AS_CALL : AS_STATEMENT;
    EACH (CudaString, string, literals) {
        const bool is_opencl = literal_spells(string, "__kernel") && !string->has_function;
        if (!literal_spells(string, name) || is_opencl || string_is_unit(fragments->tree, string))
            continue;
        if (!string->text)
            cuda_string_decode(string);
        const char *at = find_name(string->text->str, name, least);
        if (at)
            return (Span){host, cuda_string_origin(string, (size_t)(at - string->text->str))->start,
                          strlen(name)};
    }
    return (Span){0};
}

Span fragments_find_mention(Fragments *fragments, const char *name, const SourceFile *home)
{
    Span faint = {0};
    EACH (SourceFile, host, fragments->hosts) {
        const bool is_other = host->language == LANGUAGE_OTHER;
        const char *at = is_other ? find_name(host->text, name, AS_STATEMENT) : NULL;
        Span span = at ? (Span){host, (size_t)(at - host->text), strlen(name)} : (Span){0};
        if (!is_other && may_quote(host, name))
            span = find_in_literals(fragments, host, name, home);
        if (span.file && !strings_is_faint(span))
            return span;
        faint = faint.file ? faint : span;
    }
    return faint;
}
