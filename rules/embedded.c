// CUDA that is compiled at run time lives in strings, where nothing can be analysed or safely edited.
#include "rules/text_rules.h"

typedef struct {
    Sites *sites;
    SourceFile *file;
    GPtrArray *findings;
    GString *text;
    GArray *offsets; // uint32_t: where in the file each byte of `text` stands
} Search;

static void report(const Search *search, RuleId rule, size_t index, size_t length, const char *advice)
{
    uint32_t offset = g_array_index(search->offsets, uint32_t, index);
    const Site *site = g_hash_table_lookup(search->sites->by_byte, search->file->text + offset);
    if (site && !site->tentative)
        return;
    const char *where = search->file->language == LANGUAGE_PTX
                            ? "in a PTX file, which is best generated again"
                            : "in a string, where its lanes cannot be worked out";
    char *message = g_strdup_printf("%.*s is %s; %s", (int)length, search->text->str + index, where, advice);
    Finding *finding = finding_new(rule, SEVERITY_ERROR, (Span){search->file, offset, length}, message);
    finding->verdict = VERDICT_MANUAL;
    g_ptr_array_add(search->findings, finding);
}

static bool names_primitive(const char *text)
{
    return strstr(text, "shfl") || strstr(text, "vote.") || strstr(text, "__any") || strstr(text, "__all") ||
           strstr(text, "__ballot");
}

static void search_text(const Search *search, bool holds_cuda)
{
    const char *text = search->text->str;
    if (!names_primitive(text))
        return;
    Sources *sources = search->sites->sources;
    Outline *outline = search->file->language == LANGUAGE_PTX ? NULL : sources_outline_text(sources, text);
    for (uint32_t at = 0; outline && at < outline->count; at++) {
        const Token *token = &outline->tokens[at];
        const Primitive *primitive = primitive_find(token->text);
        // Prose may name a call too, but has no statements.
        if (primitive && primitive->sync_name && !primitive->bare && token_is(outline, at + 1, "(") &&
            (holds_cuda || strchr(text + token->offset, ';')) &&
            !arm_kept_because(sources, outline, token->arm))
            report(search, operation_shuffles(primitive->operation) ? RULE_LEGACY_SHUFFLE : RULE_LEGACY_VOTE,
                   token->offset, token->length,
                   "use the `_sync` form, with the mask of the lanes that reach it");
    }
    g_autoptr(GArray) instructions = ptx_read(text, search->text->len);
    EACH_ITEM (PtxInstruction, instruction, instructions)
        if (!instruction->sync && instruction->mode[0] && instruction->operand_count >= 2 &&
            instruction->terminated &&
            !(outline &&
              arm_kept_because(sources, outline,
                               token_at(outline, token_at_offset(outline, instruction->start))->arm)))
            report(search, RULE_LEGACY_PTX, instruction->start, instruction->opcode_end - instruction->start,
                   "add `.sync` and, as the last operand, the mask of the lanes that reach it");
}

static void clear(const Search *search)
{
    g_string_truncate(search->text, 0);
    g_array_set_size(search->offsets, 0);
}

static void append(const Search *search, char c, size_t offset)
{
    uint32_t where = (uint32_t)offset;
    g_string_append_c(search->text, c ? c : ' ');
    g_array_append_val(search->offsets, where);
}

static void search_c(const Search *search)
{
    Outline *outline = sources_outline(search->sites->sources, search->file);
    bool holds_cuda = false;
    for (uint32_t at = 0; at < outline->count; at++)
        holds_cuda |=
            outline->tokens[at].kind == TOKEN_STRING && (strstr(outline->tokens[at].text, "__global__") ||
                                                         strstr(outline->tokens[at].text, "__device__"));
    for (uint32_t at = 0; at < outline->count; at++) {
        const Token *token = &outline->tokens[at];
        if (token->kind != TOKEN_STRING)
            continue;
        guint known = search->offsets->len;
        string_literal_decode(outline->text + token->offset, token->length, search->text, search->offsets);
        while (known < search->offsets->len)
            g_array_index(search->offsets, uint32_t, known++) += token->offset;
        if (token[1].kind == TOKEN_STRING)
            continue;
        if (names_primitive(search->text->str) &&
            !arm_kept_because(search->sites->sources, outline, token->arm))
            search_text(search, holds_cuda);
        clear(search);
    }
}

// Returns the offset after the Python string that opens at `at`.
static size_t read_python_string(const Search *search, size_t at)
{
    const char *text = search->file->text;
    size_t quotes = text[at + 1] == text[at] && text[at + 2] == text[at] ? 3 : 1, size = search->file->size;
    const char *closer = text + at;
    for (at += quotes;
         at < size && strncmp(text + at, closer, quotes) != 0 && (quotes == 3 || text[at] != '\n'); at++) {
        bool escaped = text[at] == '\\' && at + 1 < size;
        at += escaped;
        append(search,
               (char)(escaped && text[at] == 'n'   ? '\n'
                      : escaped && text[at] == 't' ? ' '
                                                   : text[at]),
               at);
    }
    return at + quotes;
}

static void search_python(const Search *search)
{
    const char *text = search->file->text;
    bool holds_cuda = strstr(text, "__global__") || strstr(text, "__device__");
    for (size_t at = 0; at < search->file->size;) {
        if (text[at] == '"' || text[at] == '\'') {
            at = read_python_string(search, at);
            search_text(search, holds_cuda);
            clear(search);
        } else {
            at += text[at] == '#' ? strcspn(text + at, "\r\n") : 1;
        }
    }
}

void find_embedded_sites(Sites *sites, SourceFile *file, GPtrArray *findings)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GArray) offsets = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    Search search = {sites, file, findings, text, offsets};
    if (file->language == LANGUAGE_BUILD || !tree_read(sites->sources->tree, file))
        return;
    if (file->language == LANGUAGE_PTX) {
        for (size_t at = 0; at < file->size; at++)
            append(&search, file->text[at], at);
        search_text(&search, true);
    } else {
        (file->language == LANGUAGE_PYTHON ? search_python : search_c)(&search);
    }
}
