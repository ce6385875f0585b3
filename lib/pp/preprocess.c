// Reads files and obeys their directives; expander.c does the macros.
#include "lib/pp/preprocess.h"
#include "lib/pp/expander.h"

enum { DEEPEST_INCLUDE = 200 };

// Qualifiers are macros in the toolkit, and projects test for them.
static const char builtin_defines[] =
    "#define __cplusplus 201703L\n#define __GNUC__ 12\n#define __GNUC_MINOR__ 2\n"
    "#define __GNUC_PATCHLEVEL__ 0\n#define __linux__ 1\n#define __unix__ 1\n"
    "#define __x86_64__ 1\n#define __LP64__ 1\n#define __STDC_HOSTED__ 1\n"
    "#define __SIZEOF_POINTER__ 8\n#define _Pragma(text)\n"
    "#define __pragma(...)\n#define __declspec(...)\n"
    "#define __launch_bounds__(...)\n"
    "#define assert(...) ((void)(__VA_ARGS__))\n";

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
    if (p->open->len > DEEPEST_INCLUDE) {
        stream->failure = "includes nest more than 200 deep";
        return;
    }
    OpenFile file = {outline, 0, stream->files->len, 0};
    FileVisit visit = {outline, p->output->len, p->output->len};
    g_array_append_val(stream->files, visit);
    g_array_append_val(p->open, file);
}

static Operand undefined_is_zero(void *context, const char *name, bool defined)
{
    const Expander *expander = context;
    return (Operand){true, BASIS_LITERAL, defined && g_hash_table_contains(expander->macros, name)};
}

static bool condition_holds(Preprocessor *p, Outline *outline, uint32_t arm)
{
    g_autoptr(GPtrArray) words = arm_condition(outline, arm);
    g_autoptr(GArray) pieces = g_array_new(FALSE, FALSE, sizeof(Piece));
    bool tested = false;
    EACH (const char, word, words) {
        bool name = is_name_byte(word[0]) && !g_ascii_isdigit(word[0]);
        Piece piece = {word,
                       outline,
                       arm_at(outline, arm)->hash,
                       0,
                       0,
                       name ? TOKEN_NAME : TOKEN_PUNCTUATOR,
                       tested ? PIECE_PAINTED : 0};
        g_array_append_val(pieces, piece);
        tested = same(word, "defined") || (tested && !name);
    }
    g_autoptr(GArray) expanded = expander_expand(&p->expander, pieces);
    g_autoptr(GPtrArray) result = g_ptr_array_new();
    EACH_ITEM (Piece, piece, expanded)
        g_ptr_array_add(result, (char *)piece->text);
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

// Returns the token at which reading goes on.
static uint32_t choose_arm(Preprocessor *p, Outline *outline, uint32_t first)
{
    uint32_t taken = 0;
    for (uint32_t arm = first; arm && !taken && first != outline->include_guard;
         arm = arm_at(outline, arm)->next)
        if (p->pass->forced && g_hash_table_remove(p->pass->forced, arm_at(outline, arm)))
            taken = arm;
    for (uint32_t arm = first; arm && !taken; arm = arm_at(outline, arm)->next)
        if (!(p->pass->dropped && g_hash_table_contains(p->pass->dropped, arm_at(outline, arm))) &&
            condition_holds(p, outline, arm))
            taken = arm;
    // An arm that only rejects this GPU leaves undefined what its siblings define.
    if (taken && taken != first && token_is(outline, arm_at(outline, taken)->body + 1, "error"))
        taken = arm_at(outline, taken)->previous;
    arm_at(outline, taken)->taken = true;
    if (first != outline->include_guard)
        note_arms(p, outline, first, taken);
    return taken ? arm_at(outline, taken)->body : arm_endif(outline, first);
}

static char *computed_include(Preprocessor *p, Outline *outline, uint32_t hash, bool *quoted)
{
    g_autoptr(GArray) pieces = g_array_new(FALSE, FALSE, sizeof(Piece));
    for (uint32_t at = hash + 2, end = line_after(outline, hash); at < end; at++) {
        Piece piece = piece_of(outline, at, 0);
        g_array_append_val(pieces, piece);
    }
    g_autoptr(GArray) expanded = expander_expand(&p->expander, pieces);
    g_autoptr(GString) text = g_string_new(NULL);
    EACH_ITEM (Piece, piece, expanded)
        g_string_append(text, piece->text);
    *quoted = text->str[0] == '"';
    return text->len > 2 ? g_strndup(text->str + 1, text->len - 2) : g_strdup("");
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
    const GPtrArray *candidates = sources_line_candidates(
        p->expander.sources, outline->file ? outline->file : p->pass->main, line, p->pass->flags);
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
    bool quoted = line->quoted;
    g_autofree char *name = line->name ? g_strdup(line->name) : computed_include(p, outline, hash, &quoted);
    SourceFile *found = choose_include(p, outline, &(Include){hash, name, quoted, line->next});
    if (found && sources_outline(sources, found)) {
        enter(p, found->outline);
    } else if (!found && is_standard_header(name)) {
        g_autofree char *text = g_strdup_printf("#include <%s>", name);
        Piece piece = {g_string_chunk_insert_const(sources->strings, text),
                       outline,
                       hash,
                       0,
                       0,
                       TOKEN_PUNCTUATOR,
                       PIECE_INCLUDE};
        g_array_append_val(p->output, piece);
    } else if (found || !(is_toolkit_header(name) || is_system_header(name))) {
        MissingInclude missing = {
            {outline, hash}, g_string_chunk_insert_const(sources->strings, name), quoted, p->output->len};
        g_array_append_val(p->expander.stream->missing, missing);
    }
}

// A NULL macro removes the name.
static void define(Preprocessor *p, Place name, Macro *macro)
{
    Stream *stream = p->expander.stream;
    char *text = (char *)token_at(name.outline, name.token)->text;
    Definition definition = {name, macro, name.outline->file ? DEFINED_BY_SOURCE : p->definer,
                             stream->arms->len};
    g_array_append_val(stream->definitions, definition);
    if (macro)
        g_hash_table_insert(p->expander.macros, text, macro);
    else
        g_hash_table_remove(p->expander.macros, text);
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
    } else if (same(word, "undef")) {
        define(p, (Place){outline, hash + 2}, NULL);
    } else if (same(word, "error")) {
        p->expander.stream->rejected = true;
    } else if (same(word, "pragma") && same(name, "once")) {
        g_hash_table_add(p->once, outline);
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
        gpointer hidden_end = p->pass->hidden ? g_hash_table_lookup(p->pass->hidden, token) : NULL;
        if (file->at >= file->outline->count) {
            close_arm(p, file->outline, file->outline->count);
            g_array_index(p->expander.stream->files, FileVisit, file->visit).end = p->output->len;
            g_array_set_size(p->open, p->open->len - 1);
        } else if (token->in_directive) {
            p->expander.produced++;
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
    for (Piece piece; expander_next(&p->expander, &piece);)
        g_array_append_val(p->output, piece);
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
    EACH (char, definition, p->pass->flags->defines) {
        const char *value = strchr(definition, '=');
        g_string_append_printf(defines, "#define %.*s %s\n", (int)strcspn(definition, "="), definition,
                               value ? value + 1 : "1");
    }
    EACH (char, path, p->pass->flags->forced_includes)
        g_string_append_printf(includes, "#include \"%s\"\n", path);
    run_text(p, builtin_defines, DEFINED_BY_HOST);
    run_text(p, of_world, DEFINED_BY_WORLD);
    run_text(p, defines->str, DEFINED_BY_FLAG);
    run_text(p, p->pass->preamble ? p->pass->preamble : "", DEFINED_BY_PREAMBLE);
    return run_text(p, includes->str, DEFINED_BY_HOST);
}

static void probe(Preprocessor *p, Macro *macro, guint number)
{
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
    Preprocessor p = {.pass = pass, .open_arms = open_arms, .open = open, .once = once};

    p.output = g_array_new(FALSE, FALSE, sizeof(Piece));
    expander_init(&p.expander, sources, stream);
    p.expander.read = read_text;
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
