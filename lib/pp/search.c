#include "lib/pp/search.h"

enum { SEARCHES_WORTH_A_FILTER = 32, LONGEST_COMMENT = 4096 };

static void read_tree(Sources *sources)
{
    tree_add_surroundings(sources->tree);
    tree_read_all(sources->tree);
}

static bool is_searched(Sources *sources, SourceFile *file)
{
    return file->language == LANGUAGE_C_FAMILY && tree_read(sources->tree, file);
}

static bool holds_word(const SourceFile *file, const char *word)
{
    size_t length = strlen(word);
    const char *end = file->text + file->size;
    for (const char *at = file->text; (at = memmem(at, (size_t)(end - at), word, length)); at += length)
        if (!(at > file->text && is_name_byte(at[-1]) && !(at[-1] & 0x80)) && !is_name_byte(at[length]))
            return true;
    return false;
}

static guint hash_word(const char *word, size_t *length)
{
    guint hash = 0;
    const char *at = word;
    for (; g_ascii_isalnum(*at) || *at == '_' || *at == '$'; at++)
        hash = hash * 33 + (guint)*at;
    *length = (size_t)(at - word);
    return hash;
}

// A bit for each word of the file, so that most searches need not read it.
static bool may_hold(Sources *sources, const SourceFile *file, const char *word)
{
    size_t bits = (size_t)1 << g_bit_storage(file->size / 2 + 64), length;
    guint8 *filter = g_hash_table_lookup(sources->word_filters, file);
    if (!filter) {
        g_hash_table_insert(sources->word_filters, (SourceFile *)file, filter = g_malloc0(bits / 8));
        for (size_t at = 0; at < file->size; at += length + 1) {
            size_t bit = hash_word(file->text + at, &length) & (bits - 1);
            filter[bit / 8] |= (guint8)(length ? 1 << bit % 8 : 0);
        }
    }
    size_t bit = hash_word(word, &length) & (bits - 1);
    return !length || filter[bit / 8] >> bit % 8 & 1;
}

GPtrArray *search_word(Sources *sources, const char *word, const GPtrArray *files)
{
    GPtrArray *found = g_ptr_array_new();
    bool filtered = !files && ++sources->searches > SEARCHES_WORTH_A_FILTER;
    if (!files)
        read_tree(sources);
    EACH (SourceFile, file, files ? files : sources->tree->files)
        if (*word && is_searched(sources, file) && (!filtered || may_hold(sources, file, word)) &&
            holds_word(file, word))
            g_ptr_array_add(found, file);
    return found;
}

static const char *skip_blanks(const char *at)
{
    for (;;) {
        const char *close = g_str_has_prefix(at, "/*") ? g_strstr_len(at + 2, LONGEST_COMMENT, "*/") : NULL;
        size_t blank = close                           ? (size_t)(close + 2 - at)
                       : *at && strchr(" \t\f\v", *at) ? 1
                                                       : splice_length(at);
        if (!blank)
            return at;
        at += blank;
    }
}

// Where the name stands that the directive at `hash` defines or includes; NULL for any other directive.
static const char *directive_name(const char *hash)
{
    size_t length;
    const char *word = skip_blanks(hash + 1);
    if (strncmp(word, "define", strlen("define")) != 0 && strncmp(word, "include", strlen("include")) != 0)
        return NULL;
    hash_word(word, &length);
    const char *name = skip_blanks(word + length);
    if (*name != '"' && *name != '<')
        return name;
    const char *end = name + 1 + strcspn(name + 1, "\">\r\n");
    while (end > name + 1 && end[-1] != '/' && end[-1] != '\\')
        end--;
    return end;
}

// Hashes of the first word of each such name.
static const GArray *directive_names(Sources *sources, const SourceFile *file)
{
    GArray *hashes = g_hash_table_lookup(sources->directive_names, file);
    if (hashes)
        return hashes;
    hashes = g_array_new(FALSE, FALSE, sizeof(guint));
    const char *end = file->text + file->size;
    for (const char *at = file->text; (at = memchr(at, '#', (size_t)(end - at))); at++) {
        size_t length;
        const char *name = directive_name(at);
        guint hash = name ? hash_word(name, &length) : 0;
        if (name)
            g_array_append_val(hashes, hash);
    }
    g_hash_table_insert(sources->directive_names, (SourceFile *)file, hashes);
    return hashes;
}

static bool has_directive_for(Sources *sources, const SourceFile *file, guint wanted)
{
    const GArray *hashes = directive_names(sources, file);
    EACH_ITEM (guint, hash, hashes)
        if (*hash == wanted)
            return true;
    return false;
}

GPtrArray *search_directives(Sources *sources, const char *name)
{
    GPtrArray *found = g_ptr_array_new();
    size_t length;
    guint wanted = hash_word(name, &length);
    read_tree(sources);
    EACH (SourceFile, file, sources->tree->files)
        if (*name && is_searched(sources, file) && has_directive_for(sources, file, wanted) &&
            holds_word(file, name))
            g_ptr_array_add(found, file);
    return found;
}
