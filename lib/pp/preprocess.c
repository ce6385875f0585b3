// Reads files and obeys their directives; expander.c does the macros.
#include "lib/pp/preprocess.h"
#include "lib/limits.h"
#include "lib/pp/expander.h"
#include "lib/pp/predefined.h"

typedef struct {
    Outline *outline;
    uint32_t at;
    guint visit;
    guint next_include;
} OpenFile;

typedef struct {
    Expander expander;
    const Pass *pass;
    Definer definer; // of the text being read, unless it is a file's
    GArray *output;
    GArray *open;      // OpenFile
    GArray *open_arms; // guint: the taken arms around the text being read, in Stream.arms
    GHashTable *once;  // Outline *
    GArray *pushed;    // Definition: what `#pragma push_macro` has saved
    bool is_cplusplus;
} Preprocessor;

static void enter(Preprocessor *p, Outline *outline)
{
    Stream *stream = p->expander.stream;
    if (!outline || g_hash_table_contains(p->once, outline))
        return;
    if (outline_conflict(outline)) {
        stream->failure = outline_conflict(outline);
        return;
    }
    if (p->open->len > (guint)limits[LIMIT_INCLUDE_DEPTH]) {
        stream->failure = "includes nest more than 200 deep";
        return;
    }
    g_hash_table_remove(p->expander.numberings, outline);
    OpenFile file = {outline, 0, stream->files->len, 0};
    FileVisit visit = {outline, p->output->len, p->output->len, NULL};
    g_array_append_val(stream->files, visit);
    g_array_append_val(p->open, file);
}

static Operand undefined_is_zero(void *context, const char *name, bool defined)
{
    const Expander *expander = context;
    return operand_of(BASIS_LITERAL, defined && g_hash_table_contains(expander->macros, name));
}

static const GPtrArray *candidates_of(Preprocessor *p, const Outline *outline, const Include *line)
{
    return sources_line_candidates(p->expander.sources, outline->file ? outline->file : p->pass->main, line,
                                   p->pass->flags);
}

// The header that the pieces [first, end) name, in quotes or angle brackets. The caller frees the name.
static Include header_named_by(const GArray *pieces, guint first, guint end)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint at = first; at < end; at++)
        g_string_append(text, g_array_index(pieces, Piece, at).text);
    bool is_name = text->len > 2 && strchr("\"<", text->str[0]);
    char *name = is_name ? g_strndup(text->str + 1, text->len - 2) : g_strdup("");
    return (Include){.name = g_strdelimit(name, "\\", '/'), .quoted = text->str[0] == '"'};
}

// Answers the `__has_include(` at `*at`, and moves to its `)`. A header that is not known to be there counts
// as absent in this pass; to worlds.c the test is unknown, so the other arm stays live.
static bool has_include(Preprocessor *p, const Outline *outline, const GArray *pieces, guint *at)
{
    const guint first = *at;
    while (*at < pieces->len && !same(g_array_index(pieces, Piece, *at).text, ")"))
        ++*at;
    Include line = header_named_by(pieces, first + 2, *at);
    line.next = same(g_array_index(pieces, Piece, first).text, "__has_include_next");
    bool found = is_standard_header(line.name) || is_toolkit_header(line.name) ||
                 candidates_of(p, outline, &line)->len;
    g_free(line.name);
    return found;
}

static bool condition_holds(Preprocessor *p, Outline *outline, uint32_t arm)
{
    g_autoptr(GPtrArray) words = arm_condition(outline, arm);
    g_autoptr(GArray) pieces = g_array_new(FALSE, FALSE, sizeof(Piece));
    EACH (const char, word, words) {
        Piece piece = {.text = g_string_chunk_insert_const(p->expander.sources->strings, word),
                       .outline = outline,
                       .token = arm_at(outline, arm)->hash};
        piece.kind = g_ascii_isdigit(word[0]) ? TOKEN_NUMBER
                     : is_name_byte(word[0])  ? TOKEN_NAME
                                              : TOKEN_PUNCTUATOR;
        g_array_append_val(pieces, piece);
    }
    g_autoptr(GArray) expanded = expander_expand_condition(&p->expander, pieces);
    g_autoptr(GPtrArray) result = g_ptr_array_new();
    for (guint at = 0; at < expanded->len; at++) {
        const Piece *piece = &g_array_index(expanded, Piece, at);
        bool asks = among(piece->text, "__has_include __has_include_next") && at + 1 < expanded->len &&
                    same(piece[1].text, "(");
        g_ptr_array_add(result, !asks                                    ? (char *)piece->text
                                : has_include(p, outline, expanded, &at) ? "1"
                                                                         : "0");
    }
    Operand value = condition_evaluate(result, undefined_is_zero, &p->expander);
    return value.known && value.value;
}

static uint32_t arm_opened_at(const Outline *outline, uint32_t hash)
{
    uint32_t low = 1, high = outline->arms->len - 1;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (arm_at(outline, middle)->hash < hash)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void note_arms(Preprocessor *p, Outline *outline, uint32_t first, uint32_t taken)
{
    for (uint32_t arm = first; arm; arm = arm_at(outline, arm)->next) {
        ArmVisit visit = {outline, arm, p->output->len, p->output->len, 0, arm == taken};
        if (arm == taken)
            g_array_append_val(p->open_arms, p->expander.stream->arms->len);
        g_array_append_val(p->expander.stream->arms, visit);
    }
}

static bool is_dropped(const Preprocessor *p, const Outline *outline, uint32_t arm)
{
    return p->pass->dropped && g_hash_table_contains(p->pass->dropped, arm_at(outline, arm));
}

static bool opens_with_error(const Outline *outline, uint32_t arm)
{
    uint32_t body = arm_at(outline, arm)->body;
    return token_at(outline, body)->in_directive && token_is(outline, body + 1, "error");
}

// A last resort such as `#else`, `#error "no such GPU"` is in no build that works, and leaves undefined what
// its siblings define. The nearest of them that a current toolkit can compile stands in for it.
static uint32_t stand_in_for_error(Preprocessor *p, Outline *outline, uint32_t rejecting)
{
    for (uint32_t arm = rejecting; (arm = arm_at(outline, arm)->previous);)
        if (!opens_with_error(outline, arm) && !is_dropped(p, outline, arm) &&
            !arm_kept_because(p->expander.sources, outline, arm))
            return arm;
    return rejecting;
}

// Returns the token at which reading goes on.
static uint32_t choose_arm(Preprocessor *p, Outline *outline, uint32_t first)
{
    uint32_t taken = 0;
    for (uint32_t arm = first; arm && !taken && first != outline->include_guard;
         arm = arm_at(outline, arm)->next)
        if (p->pass->forced && g_hash_table_remove(p->pass->forced, arm_at(outline, arm)))
            taken = arm;
    for (uint32_t arm = first; arm && !taken; arm = arm_at(outline, arm)->next)
        if (!is_dropped(p, outline, arm) && condition_holds(p, outline, arm))
            taken = opens_with_error(outline, arm) ? stand_in_for_error(p, outline, arm) : arm;
    if (first != outline->include_guard)
        note_arms(p, outline, first, taken);
    return taken ? arm_at(outline, taken)->body : arm_endif(outline, first);
}

// The rest of a directive's line from `first` on, expanded.
static GArray *expand_line(Preprocessor *p, Outline *outline, uint32_t first, uint32_t end)
{
    g_autoptr(GArray) pieces = g_array_new(FALSE, FALSE, sizeof(Piece));
    for (uint32_t at = first; at < end; at++) {
        Piece piece = piece_of(outline, at, 0);
        g_array_append_val(pieces, piece);
    }
    return expander_expand(&p->expander, pieces);
}

static const char *name_defined(const Definition *definition)
{
    return token_at(definition->name.outline, definition->name.token)->text;
}

static void obey_definition(Preprocessor *p, Definition definition)
{
    Stream *stream = p->expander.stream;
    definition.arms_before = stream->arms->len;
    g_array_append_val(stream->definitions, definition);
    if (definition.macro)
        g_hash_table_insert(p->expander.macros, (char *)name_defined(&definition), definition.macro);
    else
        g_hash_table_remove(p->expander.macros, name_defined(&definition));
}

// A NULL macro removes the name.
static void define(Preprocessor *p, Place name, Macro *macro)
{
    obey_definition(p, (Definition){name, macro, name.outline->file ? DEFINED_BY_SOURCE : p->definer, 0});
}

// Like the real headers, all but <assert.h> take effect once.
static void define_for_header(Preprocessor *p, const char *name)
{
    const char *text = header_defines(name, p->pass->world->arch != 0);
    Outline *outline = text ? sources_outline_text(p->expander.sources, text) : NULL;
    if (outline && (g_hash_table_add(p->once, outline) || strstr(name, "assert")))
        EACH (Macro, macro, outline->macros)
            obey_definition(p, (Definition){{outline, macro->name}, macro, DEFINED_BY_HOST, 0});
}

static bool is_open(const Preprocessor *p, const SourceFile *file)
{
    EACH_ITEM (OpenFile, open, p->open)
        if (open->outline->file == file)
            return true;
    return false;
}

static SourceFile *choose_include(Preprocessor *p, Outline *outline, const Include *line)
{
    const GPtrArray *candidates = candidates_of(p, outline, line);
    SourceFile *likeliest = NULL, *preferred = NULL;
    EACH (SourceFile, file, candidates) {
        if (line->next && is_open(p, file))
            continue;
        likeliest = likeliest ? likeliest : file;
        if (!preferred && p->pass->includes && g_hash_table_contains(p->pass->includes, file))
            preferred = file;
    }
    AmbiguousInclude choice = {
        {outline, line->hash}, candidates, preferred ? preferred : likeliest, p->output->len};
    if (choice.chosen && candidates->len > 1)
        g_array_append_val(p->expander.stream->ambiguous, choice);
    return choice.chosen;
}

static void include(Preprocessor *p, OpenFile *file, uint32_t hash)
{
    Sources *sources = p->expander.sources;
    Outline *outline = file->outline;
    const GPtrArray *includes = outline->includes;
    while (file->next_include < includes->len &&
           ((Include *)includes->pdata[file->next_include])->hash < hash)
        file->next_include++;
    const Include *line = file->next_include < includes->len ? includes->pdata[file->next_include] : NULL;
    if (!line || line->hash != hash)
        return;
    g_autoptr(GArray) spelled = line->name ? NULL : expand_line(p, outline, hash + 2, file->at);
    const Include header = spelled ? header_named_by(spelled, 0, spelled->len) : *line;
    g_autofree char *name = spelled ? header.name : g_strdup(line->name);
    const bool quoted = header.quoted;
    SourceFile *found = choose_include(p, outline, &(Include){hash, name, quoted, line->next});
    if (!found)
        define_for_header(p, name);
    if (found && sources_outline(sources, found)) {
        GArray *visits = p->expander.stream->files;
        const char *macro = spelled ? token_at(outline, hash + 2)->text
                                    : g_array_index(visits, FileVisit, file->visit).chosen_by;
        guint visit = visits->len;
        enter(p, found->outline);
        if (visit < visits->len)
            g_array_index(visits, FileVisit, visit).chosen_by = macro;
    } else if (!found && is_standard_header(name)) {
        g_autofree char *text = g_strdup_printf("#include <%s>", name);
        Piece piece = {g_string_chunk_insert_const(sources->strings, text),
                       outline,
                       hash,
                       0,
                       0,
                       TOKEN_PUNCTUATOR,
                       PIECE_INCLUDE,
                       NOWHERE};
        g_array_append_val(p->output, piece);
    } else if (found || !(is_toolkit_header(name) || is_system_header(name))) {
        MissingInclude missing = {
            {outline, hash}, g_string_chunk_insert_const(sources->strings, name), quoted, p->output->len};
        g_array_append_val(p->expander.stream->missing, missing);
    }
}

// The index of the last definition of that name, or -1.
static int last_of(Preprocessor *p, const GArray *definitions, const char *name)
{
    int at = (int)definitions->len - 1;
    while (at >= 0 && !same(name_defined(&g_array_index(definitions, Definition, at)), name))
        at--;
    expander_spend(&p->expander, (definitions->len - (guint)(at + 1)) / 256);
    return at;
}

static void push_macro(Preprocessor *p, const char *name)
{
    const GArray *definitions = p->expander.stream->definitions;
    int last = last_of(p, definitions, name);
    Definition saved =
        last >= 0
            ? g_array_index(definitions, Definition, last)
            : (Definition){{sources_outline_text(p->expander.sources, name), 0}, NULL, DEFINED_BY_HOST, 0};
    g_array_append_val(p->pushed, saved);
}

static void pop_macro(Preprocessor *p, const char *name)
{
    int last = last_of(p, p->pushed, name);
    if (last < 0)
        return;
    obey_definition(p, g_array_index(p->pushed, Definition, last));
    g_array_remove_index(p->pushed, (guint)last);
}

static void obey_pragma(void *reader, const char *text)
{
    Preprocessor *p = reader;
    g_autofree char *word = g_strndup(text + strspn(text, " "), name_length(text + strspn(text, " ")));
    const char *quote = strchr(text, '"');
    g_autofree char *name = quote ? g_strndup(quote + 1, name_length(quote + 1)) : NULL;
    if (same(word, "once") && p->open->len)
        g_hash_table_add(p->once, g_array_index(p->open, OpenFile, p->open->len - 1).outline);
    else if (name && among(word, "push_macro pop_macro"))
        (same(word, "push_macro") ? push_macro : pop_macro)(p, name);
}

// `#line 7 "name"` or `# 7 "name"`, given the tokens from the number on.
static void renumber(Preprocessor *p, Outline *outline, uint32_t first, uint32_t end)
{
    g_autoptr(GArray) pieces = expand_line(p, outline, first, end);
    const Piece *number = (Piece *)(void *)pieces->data;
    if (!outline->file || !pieces->len || number->kind != TOKEN_NUMBER)
        return;
    Numbering *numbering = g_hash_table_lookup(p->expander.numberings, outline);
    if (!numbering)
        g_hash_table_insert(p->expander.numberings, outline, numbering = g_new0(Numbering, 1));
    numbering->shift = (int64_t)(uint32_t)g_ascii_strtoull(number->text, NULL, 10) - 1 -
                       source_position(outline->file, outline->tokens[end - 1].offset).line;
    if (pieces->len > 1 && number[1].kind == TOKEN_STRING)
        numbering->name = number[1].text;
}

static void close_arm(Preprocessor *p, const Outline *outline, uint32_t hash)
{
    Stream *stream = p->expander.stream;
    if (!p->open_arms->len)
        return;
    ArmVisit *visit =
        &g_array_index(stream->arms, ArmVisit, g_array_index(p->open_arms, guint, p->open_arms->len - 1));
    if (visit->outline != outline || arm_at(outline, visit->arm)->end != hash)
        return;
    visit->end = p->output->len;
    visit->definitions_end = stream->definitions->len;
    g_array_set_size(p->open_arms, p->open_arms->len - 1);
}

static void obey_directive(Preprocessor *p, OpenFile *file)
{
    Outline *outline = file->outline;
    uint32_t hash = file->at;
    file->at = line_after(outline, hash);
    close_arm(p, outline, hash);
    const char *word = hash + 1 < file->at ? outline->tokens[hash + 1].text : "";
    const char *name = token_at(outline, hash + 2)->text;
    Macro *macro = same(word, "define") ? macro_around(outline, hash + 2) : NULL;
    if (among(word, "if ifdef ifndef")) {
        file->at = choose_arm(p, outline, arm_opened_at(outline, hash));
    } else if (among(word, "elif elifdef elifndef else") && outline->arms->len > 1) {
        uint32_t arm = arm_opened_at(outline, hash);
        if (arm_at(outline, arm)->hash == hash)
            file->at = arm_endif(outline, arm);
    } else if (macro && !(outline->file &&
                          among(name, "__device__ __global__ __host__ __shared__ __launch_bounds__ asm"))) {
        define(p, (Place){outline, hash + 2}, macro);
    } else if (same(word, "undef") && hash + 2 < file->at) {
        define(p, (Place){outline, hash + 2}, NULL);
    } else if (same(word, "error")) {
        p->expander.stream->rejected = true;
    } else if (same(word, "pragma")) {
        g_autofree char *text = tokens_spelling(outline, hash + 2, file->at - 1);
        obey_pragma(p, text);
    } else if (same(word, "line") || g_ascii_isdigit(word[0])) {
        renumber(p, outline, hash + 1 + same(word, "line"), file->at);
    } else if (among(word, "include include_next")) {
        include(p, file, hash);
    }
}

static bool read_text(void *reader, Piece *piece)
{
    Preprocessor *p = reader;
    while (p->open->len && !p->expander.stream->failure) {
        OpenFile *file = &g_array_index(p->open, OpenFile, p->open->len - 1);
        const Token *token = token_at(file->outline, file->at);
        gpointer hidden_end = p->pass->hidden && g_hash_table_size(p->pass->hidden)
                                  ? g_hash_table_lookup(p->pass->hidden, token)
                                  : NULL;
        if (file->at >= file->outline->count) {
            close_arm(p, file->outline, file->outline->count);
            g_array_index(p->expander.stream->files, FileVisit, file->visit).end = p->output->len;
            g_array_set_size(p->open, p->open->len - 1);
        } else if (token->in_directive) {
            expander_spend(&p->expander, 1);
            obey_directive(p, file);
        } else if (hidden_end) {
            file->at = GPOINTER_TO_UINT(hidden_end) + 1;
        } else {
            *piece = piece_of(file->outline, file->at++, 0);
            return true;
        }
    }
    return false;
}

static void run(Preprocessor *p, Outline *outline)
{
    enter(p, outline);
    for (Piece piece; expander_next(&p->expander, &piece);) {
        // Not before now, since `xor` may be pasted into `__shfl_xor`.
        const bool may_be_word =
            piece.flags & PIECE_PASTED || (piece.kind == TOKEN_PUNCTUATOR && g_ascii_islower(piece.text[0]));
        const char *sign = may_be_word ? operator_of_word(piece.text) : piece.text;
        if (sign != piece.text) {
            piece.kind = p->is_cplusplus ? TOKEN_PUNCTUATOR : TOKEN_NAME;
            piece.text = p->is_cplusplus ? sign : piece.text;
        }
        g_array_append_val(p->output, piece);
    }
}

static Outline *run_text(Preprocessor *p, const char *text, Definer definer)
{
    Outline *outline = sources_outline_text(p->expander.sources, text);
    p->definer = definer;
    run(p, outline);
    return outline;
}

// What comes before the main file. Returns some text of our own.
static Outline *run_opening(Preprocessor *p)
{
    g_autofree char *of_world = world_defines(p->pass->world);
    g_autoptr(GString) defines = g_string_new(NULL);
    g_autoptr(GString) includes = g_string_new(NULL);
    if (cplusplus_of(p->pass->flags->standard))
        g_string_printf(defines, "#define __cplusplus %s\n", cplusplus_of(p->pass->flags->standard));
    EACH (char, definition, p->pass->flags->defines) {
        const char *value = strchr(definition, '=');
        g_string_append_printf(defines, "#define %.*s %s\n", (int)strcspn(definition, "="), definition,
                               value ? value + 1 : "1");
    }
    EACH (char, path, p->pass->flags->forced_includes)
        g_string_append_printf(includes, "#include \"%s\"\n", path);
    run_text(p, compiler_defines, DEFINED_BY_HOST);
    run_text(p, of_world, DEFINED_BY_WORLD);
    run_text(p, defines->str, DEFINED_BY_FLAG);
    run_text(p, p->pass->preamble ? p->pass->preamble : "", DEFINED_BY_PREAMBLE);
    // nvcc includes these before any file, by way of cuda_runtime.h.
    define_for_header(p, "limits.h");
    define_for_header(p, "stdlib.h");
    define_for_header(p, "assert.h");
    return run_text(p, includes->str, DEFINED_BY_HOST);
}

static void probe(Preprocessor *p, Macro *macro, guint number)
{
    bool was_defined = false;
    EACH_ITEM (Definition, definition, p->expander.stream->definitions)
        was_defined |= definition->macro == macro;
    if (!was_defined)
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GString) arguments = g_string_new(NULL);
    g_string_printf(text, "__device__ void shflsync_probe%u() {", number);
    for (guint i = 0; i < (macro->parameters ? macro->parameters->len : 0); i++) {
        g_string_append_printf(text, " int argument%u;", i);
        g_string_append_printf(arguments, "%sargument%u", i ? ", " : "", i);
    }
    bool is_alias = !macro->parameters && token_at(macro->outline, macro->end - 1)->kind == TOKEN_NAME;
    g_string_append_printf(text, macro->parameters || is_alias ? " %s(%s); }" : " %s%s; }", macro_name(macro),
                           is_alias ? "0, 0" : arguments->str);
    g_hash_table_insert(p->expander.macros, (char *)macro_name(macro), macro);
    run(p, sources_outline_text(p->expander.sources, text->str));
}

Stream *preprocess(Sources *sources, const Pass *pass)
{
    Stream *stream = g_new0(Stream, 1);
    stream->main = pass->main;
    stream->expansions = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(Expansion)), 1);
    stream->arms = g_array_new(FALSE, FALSE, sizeof(ArmVisit));
    stream->files = g_array_new(FALSE, FALSE, sizeof(FileVisit));
    stream->definitions = g_array_new(FALSE, FALSE, sizeof(Definition));
    stream->missing = g_array_new(FALSE, FALSE, sizeof(MissingInclude));
    stream->ambiguous = g_array_new(FALSE, FALSE, sizeof(AmbiguousInclude));
    stream->strung = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(OpenFile));
    g_autoptr(GHashTable) once = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) open_arms = g_array_new(FALSE, FALSE, sizeof(guint));
    g_autoptr(GArray) pushed = g_array_new(FALSE, FALSE, sizeof(Definition));
    Preprocessor p = {.pass = pass, .open_arms = open_arms, .open = open, .once = once, .pushed = pushed};
    p.is_cplusplus =
        !g_str_has_suffix(pass->main->real_path, ".c") || sources_is_cuda_unit(sources, pass->main);

    p.output = g_array_new(FALSE, FALSE, sizeof(Piece));
    expander_init(&p.expander, sources, stream);
    p.expander.read = read_text;
    p.expander.obey_pragma = obey_pragma;
    p.expander.reader = &p;
    p.expander.output = p.output;

    Outline *opening = run_opening(&p);
    run(&p, sources_outline(sources, pass->main));
    stream->probes = p.output->len;
    for (guint i = 0; pass->probes && i < pass->probes->len; i++)
        probe(&p, pass->probes->pdata[i], i);

    expander_clear(&p.expander);
    uint32_t count = stream->failure ? 0 : p.output->len;
    Piece end = piece_of(opening, opening->count, 0);
    g_array_append_val(g_array_set_size(p.output, count), end);
    stream_set_pieces(stream, (Piece *)(void *)p.output->data, count);
    g_array_unref(p.output);
    return stream;
}
