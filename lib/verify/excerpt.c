// In preprocessed text the braces balance and no macro hides anything, so brackets and semicolons are enough
// to find the declaration or statement around an error. Host code loses as little as it can, since its
// launches are what instantiates the kernels. A device function loses its whole body to a call that ends a
// run: what runs before that is the tree's own code, and its callers still compile.
#include "lib/verify/excerpt.h"

#include "lib/pp/lexer.h"
#include "lib/trial/trial.h"
#include "lib/verify/probes.h"

#include <stdlib.h>

enum { MAX_DEPTH = 200 };

// Cuts are made in place, where there may be room for just one character.
#define STUB "$"
static const char stub_definition[] =
    "extern \"C\" __attribute__((host, device)) void " TRIAL_MISSING_CODE "();\n"
    "#define " STUB " " TRIAL_MISSING_CODE "();\n";

typedef struct {
    const char *text;
    uint32_t offset, length;
    const char *real_path; // interned, or NULL
    unsigned line;
    guint partner; // the bracket that closes this one; otherwise itself
    bool at_error, is_cut;
    bool opens_stub;
} Word;

struct Excerpt {
    Stage *stage;
    char *text;
    GStringChunk *strings;
    GArray *words; // Word: the tokens outside directives
    bool whole_functions, changed;
    int depth;
};

typedef struct {
    guint first, end;
} Words;

static Word *word_at(const Excerpt *excerpt, guint index)
{
    return &g_array_index(excerpt->words, Word, index);
}

static bool is(const Excerpt *excerpt, guint index, const char *texts)
{
    return index < excerpt->words->len && among(word_at(excerpt, index)->text, texts);
}

// The next word at the same depth.
static guint after(const Excerpt *excerpt, guint index)
{
    return word_at(excerpt, index)->partner + 1;
}

static const char *marked_file(const Token *quoted, GHashTable *known, Stage *stage, const char *work_folder)
{
    gpointer path;
    if (g_hash_table_lookup_extended(known, quoted->text, NULL, &path))
        return path;
    g_autofree char *escaped = g_strndup(quoted->text + 1, MAX(strlen(quoted->text), 2) - 2);
    g_autofree char *name = g_strcompress(escaped);
    g_autofree char *real_path = stage_real_path(stage, work_folder, name);
    g_hash_table_insert(known, (char *)quoted->text, path = (char *)g_intern_string(real_path));
    return path;
}

// `# LINE "NAME"` gives the place of the line after it.
static void list_words(Excerpt *excerpt, const GArray *tokens, Stage *stage, const char *work_folder)
{
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) open = g_array_new(false, false, sizeof(guint));
    Word word = {0};
    for (guint i = 0, counted = 0; i < tokens->len; i++) {
        const Token *token = &g_array_index(tokens, Token, i);
        for (; counted < token->offset; counted++)
            word.line += excerpt->text[counted] == '\n';
        if (token->in_directive && token->starts_line && i + 2 < tokens->len &&
            token[1].kind == TOKEN_NUMBER && token[2].kind == TOKEN_STRING) {
            word.line = strtoul(token[1].text, NULL, 10) - 1;
            word.real_path = marked_file(&token[2], known, stage, work_folder);
        }
        if (token->in_directive)
            continue;
        word.text = token->text;
        word.offset = token->offset;
        word.length = token->length;
        word.partner = excerpt->words->len;
        g_array_append_val(excerpt->words, word);
        if (token->kind == TOKEN_PUNCTUATOR && strchr("([{", *word.text)) {
            g_array_append_val(open, word.partner);
        } else if (token->kind == TOKEN_PUNCTUATOR && strchr(")]}", *word.text) && open->len) {
            word_at(excerpt, g_array_index(open, guint, open->len - 1))->partner = word.partner;
            g_array_set_size(open, open->len - 1);
        }
    }
}

Excerpt *excerpt_new(char *text, size_t size, Stage *stage, const char *work_folder)
{
    Excerpt *excerpt = g_new0(Excerpt, 1);
    excerpt->stage = stage;
    excerpt->text = text;
    excerpt->strings = g_string_chunk_new(1 << 16);
    excerpt->words = g_array_new(false, false, sizeof(Word));
    g_autoptr(GArray) tokens = lex(text, size, excerpt->strings, NULL);
    list_words(excerpt, tokens, stage, work_folder);
    return excerpt;
}

void excerpt_free(Excerpt *excerpt)
{
    if (!excerpt)
        return;
    g_array_unref(excerpt->words);
    g_string_chunk_free(excerpt->strings);
    g_free(excerpt->text);
    g_free(excerpt);
}

char *excerpt_text(const Excerpt *excerpt)
{
    return g_strconcat(stub_definition, excerpt->text, NULL);
}

static bool has_error(const Excerpt *excerpt, Words words)
{
    for (guint i = words.first; i < words.end; i++)
        if (word_at(excerpt, i)->at_error)
            return true;
    return false;
}

// These must stand right before a declaration, so they go with it.
static void cut_pragmas_before(const Excerpt *excerpt, guint index)
{
    static const char *const pragmas[] = {"#pragma nv_exec_check_disable", "#pragma hd_warning_disable"};
    const size_t start =
        index ? word_at(excerpt, index - 1)->offset + word_at(excerpt, index - 1)->length : 0;
    const gssize gap = (gssize)(word_at(excerpt, index)->offset - start);
    for (size_t i = 0; i < G_N_ELEMENTS(pragmas); i++)
        for (char *at; (at = g_strstr_len(excerpt->text + start, gap, pragmas[i]));)
            memset(at, ' ', strlen(pragmas[i]));
}

// Leaves `filler` in their place. False if they are gone already.
static bool cut(Excerpt *excerpt, Words words, char filler)
{
    bool changed = false;
    for (guint i = words.first; i < words.end; i++) {
        Word *word = word_at(excerpt, i);
        for (char *at = excerpt->text + word->offset; at < excerpt->text + word->offset + word->length; at++)
            *at = *at == '\n' ? '\n' : ' ';
        cut_pragmas_before(excerpt, i);
        changed |= !word->is_cut;
        word->is_cut = true;
    }
    if (words.first < words.end)
        excerpt->text[word_at(excerpt, words.first)->offset] = filler;
    excerpt->changed |= changed;
    return changed;
}

typedef enum { ITEM_PLAIN, ITEM_NAMESPACE, ITEM_CLASS, ITEM_FUNCTION } ItemKind;

typedef struct {
    ItemKind kind;
    guint body, end; // its opening brace, and the word after it all
} Item;

static bool opens_namespace(const Excerpt *excerpt, guint first, guint brace)
{
    return is(excerpt, first + is(excerpt, first, "inline"), "namespace") ||
           (is(excerpt, first, "extern") && brace == first + 2);
}

// A declaration ends at its semicolon, or at the end of a body that follows a list of parameters.
static Item read_declaration(const Excerpt *excerpt, Words words)
{
    Item item = {ITEM_PLAIN, 0, words.end};
    bool has_parameters = false, has_class_key = false, has_initializer = false;
    int angles = 0;
    for (guint at = words.first; at < words.end; at = after(excerpt, at)) {
        const bool follows_operator = at > words.first && is(excerpt, at - 1, "operator");
        if (is(excerpt, at, ";") ||
            (at == words.first + 1 && is(excerpt, at - 1, "public private protected")))
            return (Item){item.kind, item.body, at + 1};
        if (!follows_operator && !has_parameters)
            angles = MAX(angles + is(excerpt, at, "<") - is(excerpt, at, ">") - 2 * is(excerpt, at, ">>"), 0);
        has_class_key |= !angles && is(excerpt, at, "struct class union");
        has_initializer |= !angles && !follows_operator && is(excerpt, at, "=");
        has_parameters |= !angles && is(excerpt, at, "(") && at > words.first &&
                          !is(excerpt, at - 1, "__attribute__ alignas __declspec decltype");
        if (!is(excerpt, at, "{") || has_initializer || item.kind == ITEM_CLASS)
            continue;
        if (opens_namespace(excerpt, words.first, at))
            return (Item){ITEM_NAMESPACE, at, after(excerpt, at)};
        if (has_parameters && !is(excerpt, after(excerpt, at), ", {"))
            return (Item){ITEM_FUNCTION, at, after(excerpt, at)};
        if (has_class_key && !has_parameters)
            item = (Item){ITEM_CLASS, at, words.end};
    }
    return item;
}

static guint statement_end(const Excerpt *excerpt, Words words)
{
    guint at = words.first;
    while (at < words.end && is(excerpt, at, "if for while switch else constexpr try catch"))
        at = is(excerpt, at + 1, "(") && !is(excerpt, at, "else") ? after(excerpt, at + 1) : at + 1;
    const bool is_label = is(excerpt, at, "case default");
    for (const guint start = at; at < words.end && !is(excerpt, at, is_label ? ":" : ";");
         at = after(excerpt, at))
        if (at == start && is(excerpt, at, "{"))
            return after(excerpt, at);
    return MIN(at + 1, words.end);
}

static Words inside(const Excerpt *excerpt, guint bracket)
{
    return (Words){bracket + 1, MAX(word_at(excerpt, bracket)->partner, bracket + 1)};
}

static void cut_statements(Excerpt *excerpt, Words words);

// A bad condition becomes 0, and a bad launch becomes the bare name of its kernel, which instantiates that.
static bool cut_inside_statement(Excerpt *excerpt, Words words)
{
    const guint first = words.first + is(excerpt, words.first, "else");
    if (is(excerpt, first, "{")) {
        cut_statements(excerpt, inside(excerpt, first));
        return true;
    }
    if (is(excerpt, first, "if while switch for") && is(excerpt, first + 1, "(")) {
        const Words head = inside(excerpt, first + 1);
        if (has_error(excerpt, head) && is(excerpt, first, "for")) {
            memcpy(excerpt->text + word_at(excerpt, first)->offset, "if ", strlen("for"));
            word_at(excerpt, first)->text = "if";
        }
        if (has_error(excerpt, head))
            cut(excerpt, head, '0');
        cut_statements(excerpt, (Words){head.end + 1, words.end});
        return true;
    }
    for (guint at = first; at + 1 < words.end; at = after(excerpt, at))
        if (g_str_has_prefix(excerpt->text + word_at(excerpt, at)->offset, "<<<"))
            return cut(excerpt, (Words){at, words.end}, ';');
    if (first == words.first)
        return false;
    cut_statements(excerpt, (Words){first, words.end});
    return true;
}

// The uses of a variable go with its declaration, or each step of a computation would cost a compilation.
static void mark_uses_of_declared(Excerpt *excerpt, Words statement, guint end)
{
    guint equals = statement.first;
    while (equals < statement.end && !is(excerpt, equals, "="))
        equals = after(excerpt, equals);
    if (equals >= statement.end || equals < statement.first + 2 ||
        !is_name_byte(*word_at(excerpt, statement.first)->text) || is(excerpt, equals - 2, ". -> ::"))
        return;
    const char *name = word_at(excerpt, equals - 1)->text;
    for (guint at = statement.end; is_name_byte(*name) && at < end; at++)
        word_at(excerpt, at)->at_error |=
            word_at(excerpt, at)->text == name && !is(excerpt, at - 1, ". -> ::");
}

static void cut_statements(Excerpt *excerpt, Words words)
{
    excerpt->depth++;
    for (guint end; words.first < words.end; words.first = end) {
        const Words statement = {words.first, end = MIN(statement_end(excerpt, words), words.end)};
        if (has_error(excerpt, statement) &&
            (excerpt->depth > MAX_DEPTH || !cut_inside_statement(excerpt, statement))) {
            cut(excerpt, statement, ';');
            mark_uses_of_declared(excerpt, statement, words.end);
        }
    }
    excerpt->depth--;
}

static bool is_device_code(const Excerpt *excerpt, Words head)
{
    for (guint i = head.first; i + 3 < head.end; i++)
        if (is(excerpt, i, "__attribute__") && is(excerpt, i + 3, "device global"))
            return true;
    return false;
}

// An error in the stub, as in a constexpr function, takes the whole function.
static void cut_device_function(Excerpt *excerpt, Words whole, guint brace)
{
    const Words body = inside(excerpt, brace);
    if (word_at(excerpt, brace)->opens_stub) {
        cut(excerpt, whole, ' ');
        return;
    }
    cut(excerpt, body, *STUB);
    word_at(excerpt, brace)->opens_stub = true;
    word_at(excerpt, body.first)->is_cut = false;
}

static void cut_declarations(Excerpt *excerpt, Words words)
{
    excerpt->depth++;
    while (words.first < words.end) {
        const Item item = read_declaration(excerpt, words);
        const Words whole = {words.first, MIN(item.end, words.end)}, head = {words.first, item.body};
        words.first = whole.end;
        if (!has_error(excerpt, whole))
            continue;
        // Errors come by lines, so in a function of one line the body is suspected first.
        const bool is_device = item.kind == ITEM_FUNCTION && is_device_code(excerpt, head);
        const bool one_line =
            is_device && word_at(excerpt, whole.first)->line == word_at(excerpt, whole.end - 1)->line;
        const bool in_body = item.kind != ITEM_PLAIN && (one_line || !has_error(excerpt, head)) &&
                             excerpt->depth < MAX_DEPTH && has_error(excerpt, inside(excerpt, item.body));
        if (item.kind == ITEM_NAMESPACE ? excerpt->depth < MAX_DEPTH : in_body && item.kind == ITEM_CLASS)
            cut_declarations(excerpt, inside(excerpt, item.body));
        else if (!in_body)
            cut(excerpt, whole, ' ');
        else if (is_device)
            cut_device_function(excerpt, whole, item.body);
        else if (excerpt->whole_functions)
            cut(excerpt, inside(excerpt, item.body), ' ');
        else
            cut_statements(excerpt, inside(excerpt, item.body));
    }
    excerpt->depth--;
}

static bool is_plain_host_function(const Excerpt *excerpt, Words head)
{
    for (guint i = head.first; i < head.end; i++)
        if (is(excerpt, i, "constexpr consteval auto") ||
            g_str_has_prefix(word_at(excerpt, i)->text, PROBE_PREFIX))
            return false;
    return !is_device_code(excerpt, head);
}

static void cut_host_bodies(Excerpt *excerpt, Words words, int depth)
{
    while (words.first < words.end && depth < MAX_DEPTH) {
        const Item item = read_declaration(excerpt, words);
        if (item.kind == ITEM_NAMESPACE || item.kind == ITEM_CLASS)
            cut_host_bodies(excerpt, inside(excerpt, item.body), depth + 1);
        else if (item.kind == ITEM_FUNCTION &&
                 is_plain_host_function(excerpt, (Words){words.first, item.body}))
            cut(excerpt, inside(excerpt, item.body), ' ');
        words.first = item.end;
    }
}

void excerpt_cut_host_code(Excerpt *excerpt)
{
    cut_host_bodies(excerpt, (Words){0, excerpt->words->len}, 0);
}

bool excerpt_cut_probes(Excerpt *excerpt, const char *output)
{
    excerpt->changed = false;
    for (guint at = 0, start = 0; at < excerpt->words->len; at = after(excerpt, at)) {
        const char *name = word_at(excerpt, at)->text;
        if (g_str_has_prefix(name, PROBE_PREFIX) &&
            probe_is_blamed(output, strtoul(name + strlen(PROBE_PREFIX), NULL, 10)))
            cut(excerpt, (Words){start, read_declaration(excerpt, (Words){start, excerpt->words->len}).end},
                ' ');
        if (is(excerpt, at, "; {"))
            start = after(excerpt, at);
    }
    return excerpt->changed;
}

static void add_error_lines(GHashTable *lines, const Excerpt *excerpt, const Diagnostic *error)
{
    const StagedFile *own = error->file ? stage_file(excerpt->stage, error->real_path) : NULL;
    if (!own || own == error->file || (!own->edits && !error->file->edits)) {
        g_hash_table_add(lines, GUINT_TO_POINTER(error->line));
        return;
    }
    const unsigned original = staged_file_origin(error->file, error->line).original;
    for (unsigned line = 1; line < own->origins->len; line++)
        if (staged_file_origin(own, line).original == original)
            g_hash_table_add(lines, GUINT_TO_POINTER(line));
}

bool excerpt_cut(Excerpt *excerpt, const GPtrArray *errors, bool whole_functions)
{
    g_autoptr(GHashTable) lines = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    EACH (Diagnostic, error, errors) {
        const char *path = g_intern_string(error->real_path);
        if (path && !g_hash_table_contains(lines, path))
            g_hash_table_insert(lines, (char *)path, g_hash_table_new(NULL, NULL));
        if (path)
            add_error_lines(g_hash_table_lookup(lines, path), excerpt, error);
    }
    EACH_ITEM (Word, word, excerpt->words) {
        GHashTable *in_file = g_hash_table_lookup(lines, word->real_path);
        word->at_error =
            in_file && !word->is_cut && g_hash_table_contains(in_file, GUINT_TO_POINTER(word->line));
    }
    excerpt->whole_functions = whole_functions;
    excerpt->changed = false;
    cut_declarations(excerpt, (Words){0, excerpt->words->len});
    return excerpt->changed;
}

void excerpt_drop_stub_lines(const Excerpt *excerpt, GArray *places)
{
    EACH_ITEM (Word, brace, excerpt->words) {
        const Word *close = word_at(excerpt, brace->partner);
        for (guint i = brace->opens_stub && brace->real_path ? places->len : 0; i-- > 0;) {
            const SourceLine place = g_array_index(places, SourceLine, i);
            if (place.line >= brace->line && place.line <= close->line &&
                same(place.file->file->real_path, brace->real_path))
                g_array_remove_index_fast(places, i);
        }
    }
}
