// Tells the strings that can be compiled on their own from the fragments.
#include "lib/cuda/primitives.h"

#include "lib/pp/stream.h"
#include "lib/strings/strings.h"

static bool spells(const CudaString *string, const char *word)
{
    EACH_ITEM (Quoted, part, string->parts)
        if (memmem(string->host->text + part->start, part->end - part->start, word, strlen(word)))
            return true;
    return false;
}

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
        // Such a template chooses between texts.
        if (same(previous, "{") && same(text, "%"))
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

// A guard needs lines of its own at the top.
static bool has_room_for_guard(const CudaString *string)
{
    EACH_ITEM (Quoted, part, string->parts)
        if (part->is_raw && !part->is_long)
            return false;
    const char *start = string->text->str;
    return !string->follows_text || strchr("\r\n#", start[strspn(start, " \t")]) ||
           g_str_has_prefix(start, "extern ");
}

static bool is_whole(CudaString *string)
{
    if (!spells(string, "__global__") && !spells(string, "__device__"))
        return false;
    cuda_string_decode(string);
    GStringChunk *strings = g_string_chunk_new(1 << 12);
    g_autoptr(GArray) tokens = lex(string->text->str, string->text->len, strings, NULL);
    const bool whole = holds_whole_functions(tokens) && has_room_for_guard(string);
    g_string_chunk_free(strings);
    return whole;
}

// Most CUDA files have no string that runs over a line end, or that shows such a word on its own line.
static bool may_quote_kernel(const SourceFile *file)
{
    static const char *const words[] = {"__global__", "__device__"};
    if (file->language == LANGUAGE_PYTHON || strstr(file->text, "R\"") || strstr(file->text, "\\n\\"))
        return true;
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        for (const char *word = file->text; (word = strstr(word, words[i])); word++) {
            bool is_quoted = false;
            for (const char *at = word; at > file->text && !strchr("\r\n", at[-1]); at--)
                is_quoted ^= at[-1] == '"' && (at - 1 == file->text || at[-2] != '\\');
            if (is_quoted)
                return true;
        }
    }
    return false;
}

void strings_join_tree(Tree *tree)
{
    for (guint i = 0, count = tree->files->len; i < count; i++) {
        SourceFile *host = tree->files->pdata[i];
        if (!host->named || !(host->hints & (HINT_WARP | HINT_SHARED)) || !string_may_be_edited(host) ||
            !may_quote_kernel(host))
            continue;
        g_autoptr(GPtrArray) literals = literals_find(host);
        for (guint k = 0; k < literals->len; k++)
            if (is_whole(literals->pdata[k]))
                tree_add_string(tree, g_steal_pointer(&literals->pdata[k]));
    }
}

bool string_may_be_edited(const SourceFile *host)
{
    Language language = LANGUAGE_C_FAMILY;
    return host->language == LANGUAGE_C_FAMILY ||
           (host->language == LANGUAGE_PYTHON && language_of(host->real_path, &language));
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

static Span find_in(CudaString *string, const char *name, bool as_call)
{
    cuda_string_decode(string);
    const char *text = string->text->str;
    const size_t length = strlen(name);
    for (const char *at = text; (at = strstr(at, name)); at += length) {
        const char *after = at + length;
        const bool is_word = !is_name_byte(*after) && !(at > text && is_name_byte(at[-1]));
        const char next = after[strspn(after, " ")];
        // Prose has another word there, and PTX a dot.
        if (is_word && !is_name_byte(next) && next != '.' &&
            (!as_call || (next && strchr("(<", next) && strchr(after, ';'))))
            return (Span){string->host, cuda_string_origin(string, (size_t)(at - text))->start, length};
    }
    return (Span){0};
}

Span strings_find_mention(Tree *tree, const char *name, bool as_call)
{
    tree_add_surroundings(tree);
    EACH (SourceFile, host, tree->files) {
        const bool may_hold = host->language == LANGUAGE_PYTHON ||
                              (host->language == LANGUAGE_C_FAMILY && !as_call && !host->string);
        g_autoptr(GPtrArray) literals =
            may_hold && tree_read(tree, host) && strstr(host->text, name) ? literals_find(host) : NULL;
        EACH (CudaString, string, literals) {
            const Span found = spells(string, name) && !string_is_unit(tree, string)
                                   ? find_in(string, name, as_call)
                                   : (Span){0};
            if (found.file)
                return found;
        }
    }
    return (Span){0};
}
