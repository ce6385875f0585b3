#include "lib/cuda/sites.h"
#include "lib/cuda/prefilter.h"

Sites *sites_new(Sources *sources)
{
    Sites *sites = g_new0(Sites, 1);
    sites->sources = sources;
    sites->all = g_ptr_array_new_with_free_func(g_free);
    sites->duplicates = g_ptr_array_new_with_free_func(g_free);
    sites->by_byte = g_hash_table_new(NULL, NULL);
    sites->scanned = g_hash_table_new(NULL, NULL);
    sites->hidden = g_hash_table_new(NULL, NULL);
    return sites;
}

void sites_free(Sites *sites)
{
    g_ptr_array_unref(sites->all);
    g_ptr_array_unref(sites->duplicates);
    g_hash_table_unref(sites->by_byte);
    g_hash_table_unref(sites->scanned);
    g_hash_table_unref(sites->hidden);
    g_free(sites);
}

RuleId site_rule(const Site *site)
{
    return site->is_ptx ? RULE_LEGACY_PTX : site->is_vote ? RULE_LEGACY_VOTE : RULE_LEGACY_SHUFFLE;
}

static Site *site_at(Sites *sites, Outline *outline, uint32_t token, size_t offset, size_t length)
{
    Site *site = g_hash_table_lookup(sites->by_byte, outline->text + offset);
    if (site)
        return site;
    site = g_new0(Site, 1);
    site->place = (Place){outline, token};
    site->span = (Span){outline->file, offset, length};
    site->kept = arm_kept_because(sites->sources, outline, token_at(outline, token)->arm);
    g_ptr_array_add(sites->all, site);
    g_hash_table_insert(sites->by_byte, (char *)outline->text + offset, site);
    return site;
}

static Site *call_site(Sites *sites, Outline *outline, uint32_t token, const Primitive *primitive)
{
    Site *site = site_at(sites, outline, token, outline->tokens[token].offset, outline->tokens[token].length);
    if (primitive) {
        site->primitive = primitive;
        site->has_mask = !primitive->sync_name;
        site->is_vote = !operation_shuffles(primitive->operation);
        site->tentative = primitive->bare;
    }
    return site;
}

static Site *ptx_site(Sites *sites, Place place, size_t offset, const PtxInstruction *instruction)
{
    Site *site =
        site_at(sites, place.outline, place.token, offset, instruction->opcode_end - instruction->start);
    site->is_ptx = true;
    site->has_mask = instruction->sync;
    site->is_vote = instruction->family != PTX_SHUFFLE;
    return site;
}

// `int lane` or a bare `float`, which no argument looks like.
static bool has_parameter(const Outline *outline, uint32_t open)
{
    const Macro *macro = macro_around(outline, open);
    uint32_t close = MIN(token_partner(outline, open), outline->count);
    bool only_types = true;
    for (uint32_t at = open + 1; at < close; at++) {
        const Token *word = &outline->tokens[at];
        // In a macro, `a OP b` is an expression.
        bool may_be_operator =
            macro && (macro_parameter(macro, word->text) >= 0 || macro_parameter(macro, word[1].text) >= 0) &&
            word[2].kind != TOKEN_PUNCTUATOR;
        if (among(word->text, "( [ ="))
            return false;
        if (word->kind == TOKEN_NAME && word[1].kind == TOKEN_NAME)
            return !may_be_operator &&
                   (among(word[2].text, ", ) = [") || is_shuffled_type_word(word->text) ||
                    same(word->text, "typename")) &&
                   !among(word->text, "sizeof not compl new and or") &&
                   !among(word[1].text, "and or xor bitand bitor not_eq");
        only_types &= is_shuffled_type_word(word->text) || among(word->text, ", & *");
        if (only_types && among(word[1].text, ", )"))
            return true;
        only_types |= same(word->text, ",");
    }
    return false;
}

bool declares_function(const Outline *outline, uint32_t token)
{
    const Token *before = token_at(outline, token - 1);
    if (!token_is(outline, token + 1, "(") || before->in_directive != outline->tokens[token].in_directive ||
        among(before->text, "return else do case throw new define and or not xor bitand bitor compl") ||
        token_is(outline, token - 2, "define"))
        return false;
    const bool follows_name =
        before->kind == TOKEN_NAME || token_is(outline, token - 2, "##"); // as in `T ## 2`
    if (!follows_name && !among(before->text, "* & > >> ::"))
        return false;
    // After an operator it is a call, unless only a type has come before.
    for (uint32_t at = declaration_start(outline, token); !follows_name && at < token; at++)
        if (among(outline->tokens[at].text, "return = += -= *= /= %= &= |= ^= ? + - | ^ if while") ||
            outline->tokens[at].in_directive ||
            (token_is(outline, at, "(") && token_partner(outline, at) > token))
            return false;
    uint32_t close = token_partner(outline, token + 1);
    return has_parameter(outline, token + 1) || (close != NOWHERE && token_is(outline, close + 1, "{")) ||
           (among(before->text, "void bool int unsigned float double long") && close != NOWHERE);
}

uint32_t declaration_start(const Outline *outline, uint32_t token)
{
    while (token > 0 && !outline->tokens[token - 1].in_directive &&
           !among(outline->tokens[token - 1].text, "; { } :"))
        token--;
    return token;
}

// The `;` or `}` that ends the declaration of the function at `name`.
static uint32_t declaration_end(const Outline *outline, uint32_t name)
{
    uint32_t at = token_partner(outline, name + 1);
    while (at < outline->count && !among(outline->tokens[at].text, "; {"))
        at++;
    return token_is(outline, at, "{") ? token_partner(outline, at) : at;
}

static bool shuffles_toolkit_type(const Outline *outline, uint32_t name)
{
    uint32_t at = name + 2;
    while (is_shuffled_type_word(token_at(outline, at)->text))
        at++;
    at += token_is(outline, at, "&");
    return at > name + 2 && !token_is(outline, at - 1, "const") && !token_is(outline, at - 1, "::") &&
           token_is(outline, at + (token_at(outline, at)->kind == TOKEN_NAME), ",");
}

// A polyfill that only the host pass sees does no harm unless its lane parameter is the toolkit's too.
static bool has_toolkit_signature(const Outline *outline, uint32_t name, const Primitive *primitive)
{
    uint32_t at = name;
    while (at < outline->count && !token_is(outline, at, ","))
        at++;
    at += 1 + token_is(outline, at + 1, "const");
    bool relative =
        primitive->operation == OPERATION_SHUFFLE_UP || primitive->operation == OPERATION_SHUFFLE_DOWN;
    return token_is(outline, at, "int") != relative;
}

// In a namespace or a class, an overload hides the toolkit's and does not clash with it.
static bool is_nested(const Outline *outline, uint32_t name)
{
    for (uint32_t at = name; at-- > 0;) {
        const Token *token = &outline->tokens[at];
        if (same(token->text, "}") && !token->in_directive)
            at = MIN(token_partner(outline, at), at);
        else if (same(token->text, "{") && !token->in_directive &&
                 token_at(outline, at - 1)->kind != TOKEN_STRING)
            return true;
    }
    return false;
}

static void note_declaration(Sites *sites, Site *site)
{
    Outline *outline = site->place.outline;
    uint32_t name = site->place.token, last = declaration_end(outline, name);
    WorldSet possible = arm_worlds(sites->sources, outline, outline->tokens[name].arm);
    site->kept = "it declares the project's own function";
    if (site->is_vote || last >= outline->count || is_nested(outline, name) ||
        outline->tokens[name].in_directive || !shuffles_toolkit_type(outline, name))
        return;
    if (!(possible & worlds_of(WORLD_DEVICE)) &&
        !(possible & worlds_of(WORLD_HOST) && has_toolkit_signature(outline, name, site->primitive)))
        return;
    Duplicate duplicate = {outline, declaration_start(outline, name), last, name};
    g_ptr_array_add(sites->duplicates, g_memdup2(&duplicate, sizeof duplicate));
    g_hash_table_insert(sites->hidden, &outline->tokens[duplicate.first], GUINT_TO_POINTER(last));
}

static bool may_be_cuda_vote(Sites *sites, const Outline *outline, uint32_t at)
{
    const char *before = token_at(outline, at - 1)->text;
    const Token *scope = token_at(outline, at - 2);
    if (!token_is(outline, at + 1, "(") || token_is(outline, at + 2, ")") || among(before, ". -> define") ||
        declares_function(outline, at))
        return false;
    if (same(before, "::") &&
        (same(scope->text, ">") || (scope->kind == TOKEN_NAME && !same(scope->text, "return"))))
        return false;
    return looks_like_cuda(sites->sources, outline->file);
}

static bool names_macro(const Outline *outline, const char *name)
{
    EACH (Macro, macro, outline->macros)
        if (same(macro_name(macro), name))
            return true;
    return g_ascii_isupper(name[0]) && name[1] && !strpbrk(name, G_CSET_a_2_z);
}

// The body of an alias, or a whole argument of a macro: either may be called or pasted elsewhere.
static bool is_handed_on(const Outline *outline, uint32_t at, const Macro *macro)
{
    if (macro && !macro->parameters && at == macro->end - 1 &&
        at == macro->body + token_is(outline, macro->body, "::"))
        return true;
    if (!among(token_at(outline, at - 1)->text, "( ,") || !among(token_at(outline, at + 1)->text, ", )") ||
        (macro && (at < macro->body || macro_parameter(macro, outline->tokens[at].text) >= 0)))
        return false;
    uint32_t open = at - 1;
    while (open < at && !among(outline->tokens[open].text, "( ; {"))
        open = (token_is(outline, open, ")") ? MIN(token_partner(outline, open), open) : open) - 1;
    return token_is(outline, open, "(") && names_macro(outline, token_at(outline, open - 1)->text);
}

// Returns the last token of the code that stays as it is because of the name at `at`, or 0.
static uint32_t scan_name(Sites *sites, Outline *outline, uint32_t at, uint32_t kept_until)
{
    const Token *token = &outline->tokens[at];
    const Macro *macro = token->in_directive ? macro_around(outline, at) : NULL;
    const Primitive *primitive = primitive_find(token->text);
    bool pastes = macro && g_str_has_prefix(token->text, "__") && token_is(outline, at + 1, "##") &&
                  primitive_starts_with(token->text) && !token_is(outline, at + 2, "_sync") &&
                  !(token_is(outline, at + 3, "##") && token_is(outline, at + 4, "_sync"));
    bool may_become_site = primitive
                               ? primitive->bare
                               : g_str_has_prefix(token->text, "__") && primitive_starts_with(token->text);
    if (may_become_site && (macro || !token->in_directive) && is_handed_on(outline, at, macro) &&
        looks_like_cuda(sites->sources, outline->file)) {
        Site *site = call_site(sites, outline, at, primitive);
        site->tentative = site->handed_on = true;
        return 0;
    }
    if ((!primitive && !pastes) || (token->in_directive && !macro) || token_is(outline, at - 1, "##"))
        return 0;
    if (primitive && !primitive->sync_name && (macro ? at == macro->name : declares_function(outline, at)))
        return macro ? macro->end - 1 : declaration_end(outline, at);
    if ((macro && at < macro->body) ||
        (primitive && primitive->bare && !may_be_cuda_vote(sites, outline, at)) ||
        (!pastes && token_is(outline, at + 1, "##")))
        return 0;
    Site *site = call_site(sites, outline, at, pastes ? NULL : primitive);
    site->tentative |= pastes && !g_str_has_prefix(token->text, "__shfl");
    if (!site->has_mask && !pastes && declares_function(outline, at))
        note_declaration(sites, site);
    else if (at <= kept_until && !site->has_mask && !site->kept)
        site->kept = "it defines a `_sync` name for old toolkits";
    return 0;
}

// Reads the adjacent literals that start at `first` as PTX. Returns the last token of the run.
static uint32_t scan_literals(Sites *sites, Outline *outline, uint32_t first, bool in_asm)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GArray) offsets = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    uint32_t at = first;
    do {
        const Token *token = &outline->tokens[at++];
        guint known = offsets->len;
        string_literal_decode(outline->text + token->offset, token->length, text, offsets);
        while (known < offsets->len)
            g_array_index(offsets, uint32_t, known++) += token->offset;
    } while (outline->tokens[at].kind == TOKEN_STRING &&
             outline->tokens[at].in_directive == outline->tokens[first].in_directive);
    g_autoptr(GArray) instructions = ptx_read(text->str, text->len);
    EACH_ITEM (PtxInstruction, instruction, instructions) {
        uint32_t offset = g_array_index(offsets, uint32_t, instruction->start);
        ptx_site(sites, (Place){outline, token_at_offset(outline, offset)}, offset, instruction)->tentative =
            !in_asm;
    }
    return at - 1;
}

// PTX written as tokens, for a macro to quote.
static void scan_unquoted_ptx(Sites *sites, Outline *outline, uint32_t at)
{
    const Token *token = &outline->tokens[at];
    if (!among(token->text, "shfl vote") || !token_is(outline, at + 1, ".") ||
        !token_is(outline, at + 3, "."))
        return;
    g_autofree char *text = tokens_spelling(outline, at, at + 6);
    g_autoptr(GArray) instructions = ptx_read(text, strlen(text));
    const PtxInstruction *instruction = (PtxInstruction *)(void *)instructions->data;
    if (instructions->len && instruction->mode[0] && !instruction->malformed)
        ptx_site(sites, (Place){outline, at}, token->offset, instruction);
}

void sites_scan(Sites *sites, Outline *outline)
{
    if (!outline->file || !(outline->file->hints & HINT_WARP) || !g_hash_table_add(sites->scanned, outline))
        return;
    guint first_site = sites->all->len, first_duplicate = sites->duplicates->len;
    uint32_t shim_end = 0, asm_end = 0;
    for (uint32_t at = 0; at < outline->count; at++) {
        const Token *token = &outline->tokens[at];
        if (token->kind == TOKEN_STRING) {
            at = scan_literals(sites, outline, at, at < asm_end);
        } else if (token->kind == TOKEN_NAME && is_asm_keyword(token->text)) {
            uint32_t close = token_partner(outline, at + 1 + (token[1].kind == TOKEN_NAME));
            asm_end = close == NOWHERE ? 0 : close;
        } else if (token->kind == TOKEN_NAME) {
            uint32_t end = scan_name(sites, outline, at, shim_end);
            shim_end = end < outline->count ? MAX(shim_end, end) : shim_end;
            scan_unquoted_ptx(sites, outline, at);
        }
    }
    for (guint i = first_site; i < sites->all->len; i++) {
        Site *site = sites->all->pdata[i];
        for (guint k = first_duplicate; k < sites->duplicates->len && !site->kept; k++) {
            const Duplicate *duplicate = sites->duplicates->pdata[k];
            if (site->place.token > duplicate->name && site->place.token < duplicate->last)
                site->kept = "it is in an overload that only toolkits before CUDA 9 need";
        }
    }
}

Site *site_of_piece(Sites *sites, const Piece *piece)
{
    const Primitive *primitive = primitive_find(piece->text);
    if (piece->kind != TOKEN_NAME || !piece->outline->file || (!primitive && !(piece->flags & PIECE_PASTED)))
        return NULL;
    if (primitive && piece->flags & PIECE_PASTED && !primitive->bare)
        return call_site(sites, piece->outline, piece->token, primitive);
    Site *site = g_hash_table_lookup(sites->by_byte, piece->outline->text + piece_token(piece)->offset);
    bool incomplete = site && !site->tentative && strstr(piece->text, "argument");
    return site && !site->is_ptx && (primitive || incomplete) ? site : NULL;
}

Site *site_of_instruction(Sites *sites, const Asm *statement, const PtxInstruction *instruction)
{
    const AsmCharacter *start = asm_character(statement, instruction->start);
    if (!start->piece->outline->file)
        return NULL;
    size_t offset = start->offset == NOWHERE ? piece_token(start->piece)->offset : start->offset;
    Site *site = ptx_site(sites, (Place){start->piece->outline, start->piece->token}, offset, instruction);
    site->tentative = false;
    return site;
}
