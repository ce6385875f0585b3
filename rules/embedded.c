// Finds legacy sites by their text alone: in PTX files, in those of other languages, and in the strings that
// cannot be analysed.
#include "lib/strings/strings.h"
#include "rules/text_rules.h"

typedef struct {
    Sites *sites;
    SourceFile *file;
    const CudaString *string; // NULL if the text is that of the file
    const char *text;
    size_t size;
    GArray *found;      // EmbeddedSite
    unsigned unaudited; // calls that get no finding
} Search;

static uint32_t start_in_file(const Search *search, size_t offset)
{
    return search->string ? cuda_string_origin(search->string, offset)->start : (uint32_t)offset;
}

static uint32_t end_in_file(const Search *search, size_t end)
{
    return search->string ? cuda_string_origin(search->string, end - 1)->end : (uint32_t)end;
}

// Whether text can be inserted after that byte.
static bool has_room_after(const Search *search, size_t end)
{
    return search->string && cuda_string_origin(search->string, end - 1)->part >= 0;
}

// NULL if the analysis knows the site.
static EmbeddedSite *report(const Search *search, RuleId rule, size_t start, size_t end, const char *advice)
{
    const uint32_t offset = start_in_file(search, start);
    const Site *site = g_hash_table_lookup(search->sites->by_byte, search->file->text + offset);
    if (site && !site->tentative)
        return NULL;
    const char *where = search->file->language == LANGUAGE_PTX
                            ? "in a PTX file, which is best generated again"
                        : !search->string ? "in a file of a kind that shflsync does not analyse"
                        : memchr(search->text + start, '$', end - start)
                            ? "a name that a placeholder completes"
                            : "in a string that holds no whole function, so its lanes are not known";
    const Span span = {search->file, offset, end_in_file(search, end) - offset};
    EmbeddedSite found = {.finding =
                              finding_new(rule, SEVERITY_ERROR, span,
                                          g_strdup_printf("%.*s is %s; %s", (int)span.length,
                                                          search->file->text + offset, where, advice))};
    found.finding->verdict = VERDICT_MANUAL;
    g_array_append_val(search->found, found);
    return &g_array_index(search->found, EmbeddedSite, search->found->len - 1);
}

static void search_calls(const Search *search, Outline *outline, bool holds_cuda, bool is_unit)
{
    for (uint32_t at = 0; at < outline->count; at++) {
        const Token *token = &outline->tokens[at];
        const Primitive *primitive = primitive_find(token->text);
        const bool is_completed = g_str_has_prefix(token->text, "__shfl") && strchr(token->text, '$') &&
                                  !strstr(token->text, "_sync");
        // Prose may name a call too, but has no statements.
        if (!(is_completed || (!is_unit && primitive && primitive->sync_name && !primitive->bare)) ||
            !(token_is(outline, at + 1, "(") || outline->count == 1) ||
            !(holds_cuda || strchr(search->text + token->offset, ';')) ||
            arm_kept_because(search->sites->sources, outline, token->arm))
            continue;
        EmbeddedSite *site = report(
            search,
            is_completed || operation_shuffles(primitive->operation) ? RULE_LEGACY_SHUFFLE : RULE_LEGACY_VOTE,
            token->offset, token_end(token),
            "use the `_sync` form, with the mask of the lanes that reach it");
        if (site && !is_completed && outline->count > 1 && has_room_after(search, token_end(&token[1]))) {
            site->name_end = end_in_file(search, token_end(token));
            site->mask_at = end_in_file(search, token_end(&token[1]));
        }
    }
}

static void search_instructions(const Search *search, Outline *outline)
{
    g_autoptr(GArray) instructions = ptx_read(search->text, search->size);
    EACH_ITEM (PtxInstruction, instruction, instructions) {
        if (instruction->sync || !instruction->mode[0] || instruction->operand_count < 2 ||
            !instruction->terminated ||
            (outline &&
             arm_kept_because(search->sites->sources, outline,
                              token_at(outline, token_at_offset(outline, instruction->start))->arm)))
            continue;
        EmbeddedSite *site =
            report(search, RULE_LEGACY_PTX, instruction->start, instruction->opcode_end,
                   "add `.sync` and, as the last operand, the mask of the lanes that reach it");
        if (site && !instruction->malformed &&
            instruction->operand_count == ptx_operands_expected(instruction) &&
            has_room_after(search, instruction->end)) {
            site->name_end = end_in_file(search, instruction->opcode_end);
            site->mask_at = end_in_file(search, instruction->end);
        }
    }
}

// With no lexer for its language, a legacy call beside a `_sync` one may be the old branch of a guard.
static void search_bytes(Search *search, bool reports)
{
    g_autoptr(GRegex) call =
        g_regex_new("(?:\\b|(?<=\\\\[nt]))(__(?:shfl|ballot|any|all|uni|match_|reduce_|syncwarp)\\w*)\\s*\\(",
                    G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(call, search->text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        int start = 0, end = 0;
        g_match_info_fetch_pos(match, 1, &start, &end);
        g_autofree char *name = g_match_info_fetch(match, 1);
        const Primitive *primitive = primitive_find(name);
        const bool is_open = reports && primitive && primitive->sync_name &&
                             !(strstr(search->text, primitive->sync_name) && strstr(search->text, "#else"));
        search->unaudited += primitive && !is_open && (!primitive->sync_name || !search->string);
        if (!is_open)
            continue;
        report(search, operation_shuffles(primitive->operation) ? RULE_LEGACY_SHUFFLE : RULE_LEGACY_VOTE,
               (size_t)start, (size_t)end, "use the `_sync` form, with the mask of the lanes that reach it");
    }
}

static bool names_primitive(const char *text, size_t size)
{
    static const char *const words[] = {"shfl", "vote.", "__any", "__all", "__ballot"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (memmem(text, size, words[i], strlen(words[i])))
            return true;
    return false;
}

// Only such a file is worth cutting into literals.
static bool has_string_with_primitive(const Outline *outline, bool *holds_cuda)
{
    bool found = false;
    for (const Token *token = outline->tokens; token < outline->tokens + outline->count; token++) {
        if (token->kind != TOKEN_STRING)
            continue;
        *holds_cuda |= strstr(token->text, "__global__") || strstr(token->text, "__device__");
        found |= token[1].kind == TOKEN_STRING || names_primitive(token->text, strlen(token->text));
    }
    return found;
}

static void search_strings(Search *search)
{
    Sources *sources = search->sites->sources;
    SourceFile *file = search->file;
    Outline *host = file->language == LANGUAGE_C_FAMILY ? sources_outline(sources, file) : NULL;
    bool holds_cuda = !host && (strstr(file->text, "__global__") || strstr(file->text, "__device__"));
    g_autoptr(GPtrArray) literals =
        !host || has_string_with_primitive(host, &holds_cuda) ? literals_find(NULL, file) : NULL;
    EACH (CudaString, string, literals) {
        const uint32_t first = g_array_index(string->parts, Quoted, 0).first;
        if ((string->parts->len == 1 &&
             !names_primitive(file->text + first, g_array_index(string->parts, Quoted, 0).last - first)) ||
            (host && arm_kept_because(sources, host, token_at(host, token_at_offset(host, first))->arm)))
            continue;
        cuda_string_decode(string);
        if (!names_primitive(string->text->str, string->text->len))
            continue;
        search->string = string;
        search->text = string->text->str;
        search->size = string->text->len;
        Outline *outline = sources_outline_text(sources, search->text);
        const bool is_unit = string_is_unit(sources->tree, string);
        search_calls(search, outline, holds_cuda, is_unit);
        if (!is_unit)
            search_instructions(search, outline);
        if (!is_unit && strchr(search->text, ';'))
            search_bytes(search, false);
    }
}

unsigned find_embedded_sites(Sites *sites, SourceFile *file, GArray *found)
{
    if (file->language == LANGUAGE_BUILD || !tree_read(sites->sources->tree, file))
        return 0;
    Search search = {sites, file, NULL, file->text, file->size, found, 0};
    const bool is_other = file->language == LANGUAGE_OTHER, is_code = !strings_is_faint((Span){file, 0, 0});
    if (is_other)
        search_bytes(&search, is_code);
    if (file->language == LANGUAGE_PTX || (is_other && is_code))
        search_instructions(&search, NULL);
    else if (!is_other)
        search_strings(&search);
    return search.unaudited;
}
