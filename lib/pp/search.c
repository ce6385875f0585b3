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

typedef struct {
    const char *start;
    size_t size;
} Bytes;

static const char *past_splices(const char *at)
{
    for (size_t length; (length = splice_length(at));)
        at += length;
    return at;
}

// A copy without the line splices that cut a word, or NULL if there are none.
static GBytes *join_cut_words(Bytes bytes)
{
    GString *joined = NULL;
    const char *copied = bytes.start, *end = bytes.start + bytes.size;
    for (const char *at = bytes.start; (at = memchr(at, '\\', (size_t)(end - at)));) {
        const char *next = past_splices(at);
        if (next > at && at > bytes.start && (is_name_byte(at[-1]) || at[-1] == '.') &&
            (is_name_byte(*next) || *next == '.')) {
            joined = g_string_append_len(joined ? joined : g_string_new(NULL), copied, at - copied);
            copied = next;
        }
        at = MAX(next, at + 1);
    }
    return joined ? g_string_free_to_bytes(g_string_append_len(joined, copied, end - copied)) : NULL;
}

// What is searched of a file that was read or decoded. A NUL follows it.
static Bytes bytes_of(Sources *sources, const SourceFile *file)
{
    const char *text = file->text ? file->text : tree_decoded_text(sources->tree, file);
    Bytes bytes = {text, file->text ? file->size : strlen(text)};
    gpointer joined = NULL;
    if (!g_hash_table_lookup_extended(sources->joined_texts, file, NULL, &joined))
        g_hash_table_insert(sources->joined_texts, (SourceFile *)file, joined = join_cut_words(bytes));
    if (joined)
        bytes.start = g_bytes_get_data(joined, &bytes.size);
    return bytes;
}

// Any byte beyond ASCII may be part of a space.
static bool continues_word(char c)
{
    return is_name_byte(c) && !(c & 0x80);
}

static bool holds_word(Bytes bytes, const char *word)
{
    size_t length = strlen(word);
    const char *end = bytes.start + bytes.size;
    for (const char *at = bytes.start; (at = memmem(at, (size_t)(end - at), word, length)); at += length)
        if (!(at > bytes.start && continues_word(at[-1])) && !continues_word(at[length]))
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
        Bytes bytes = bytes_of(sources, file);
        for (size_t at = 0; at < bytes.size; at += length + 1) {
            size_t bit = hash_word(bytes.start + at, &length) & (bits - 1);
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
            holds_word(bytes_of(sources, file), word))
            g_ptr_array_add(found, file);
    return found;
}

GPtrArray *search_unreadable(Sources *sources, const char *word)
{
    GPtrArray *found = g_ptr_array_new();
    read_tree(sources);
    EACH (SourceFile, file, sources->tree->files)
        if (file->language == LANGUAGE_C_FAMILY && !file->text &&
            (!tree_decoded_text(sources->tree, file) || (*word && holds_word(bytes_of(sources, file), word))))
            g_ptr_array_add(found, file);
    return found;
}

static const char *skip_blanks(const char *at)
{
    for (;;) {
        const char *close = g_str_has_prefix(at, "/*") ? g_strstr_len(at + 2, LONGEST_COMMENT, "*/") : NULL;
        size_t blank = close                           ? (size_t)(close + 2 - at)
                       : *at && strchr(" \t\f\v", *at) ? 1
                                                       : splice_length(at) + wide_space_length(at);
        if (!blank)
            return at;
        at += blank;
    }
}

static guint hash_any_case(const char *start, const char *end)
{
    guint hash = 0;
    for (; start < end; start++)
        hash = hash * 33 + (guint)g_ascii_tolower(*start);
    return hash;
}

// Adds the hash of the name that a directive defines or includes, given what follows its `#`.
static void add_directive_name(GArray *hashes, const char *after_hash)
{
    size_t length;
    const char *word = skip_blanks(after_hash);
    if (strncmp(word, "define", strlen("define")) != 0 && strncmp(word, "include", strlen("include")) != 0)
        return;
    hash_word(word, &length);
    const char *name = skip_blanks(word + length), *end = name;
    if (*name == '"' || *name == '<') {
        const char *first = name + 1;
        name = end = first + strcspn(first, "\">\r\n");
        while (name > first && name[-1] != '/' && name[-1] != '\\')
            name--;
    } else {
        end += name_length(name);
    }
    guint hash = hash_any_case(name, end);
    g_array_append_val(hashes, hash);
}

static const GArray *directive_names(Sources *sources, const SourceFile *file)
{
    GArray *hashes = g_hash_table_lookup(sources->directive_names, file);
    if (hashes)
        return hashes;
    hashes = g_array_new(FALSE, FALSE, sizeof(guint));
    Bytes bytes = bytes_of(sources, file);
    const char *end = bytes.start + bytes.size;
    for (const char *at = bytes.start; (at = memchr(at, '#', (size_t)(end - at))); at++)
        add_directive_name(hashes, at + 1);
    for (const char *at = bytes.start; (at = memchr(at, '%', (size_t)(end - at))); at++)
        if (at[1] == ':')
            add_directive_name(hashes, at + 2);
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
    guint wanted = hash_any_case(name, name + strlen(name));
    read_tree(sources);
    EACH (SourceFile, file, sources->tree->files)
        if (*name && is_searched(sources, file) && has_directive_for(sources, file, wanted))
            g_ptr_array_add(found, file);
    return found;
}
