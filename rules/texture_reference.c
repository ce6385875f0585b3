// A reference keeps its name, its type and all its uses. Its declaration gets a macro that makes it a
// __constant__, and the header supplies the old types and functions over an object that this holds:
//
//     TEXTURE_REFERENCE texture<float, 2> image;
#include "lib/edit/layout.h"
#include "lib/port/header.h"
#include "lib/port/scripts.h"

#define SETTINGS                                                                                             \
    "normalized|filterMode|addressMode|sRGB|maxAnisotropy|mipmap(?:FilterMode|LevelBias)|m(?:in|ax)"         \
    "MipmapLevelClamp"
#define APPLY "apply_texture_settings"
#define BINDS "(?i)(?<!un)bind|^" APPLY "$"

extern const char shflsync_textures[], shflsync_surfaces[];

typedef struct {
    const char *type, *base, *macro, *functions, *part;
} Kind;

static const Kind kinds[] = {
    {"texture", "textureReference", "TEXTURE_REFERENCE",
     "cudaBindTexture(?:2D|ToArray|ToMipmappedArray)?|cudaUnbindTexture|cudaGetTexture(?:AlignmentOffset|"
     "Reference)",
     shflsync_textures},
    {"surface", "surfaceReference", "SURFACE_REFERENCE", "cudaBindSurfaceToArray|cudaGetSurfaceReference",
     shflsync_surfaces},
};

// The token after the type, or NOWHERE if the word means something else there.
static uint32_t after_type(const Kind *kind, Hit hit)
{
    const Outline *outline = hit.outline;
    const bool is_qualified =
        token_is(outline, hit.token - 1, "::") && token_at(outline, hit.token - 2)->kind == TOKEN_NAME &&
        !token_at(outline, hit.token - 1)->after_space && !token_at(outline, hit.token - 1)->starts_line;
    const uint32_t close = closing_angle(outline, hit.token + 1);
    if (is_qualified || among(text_at(outline, hit.token - 1), ". -> define"))
        return NOWHERE;
    if (close != NOWHERE)
        return close + 1;
    return token_is(outline, hit.token, kind->type) ? NOWHERE : hit.token + 1;
}

static uint32_t first_specifier(const Outline *outline, uint32_t type)
{
    while (among(text_at(outline, type - 1), "static extern const struct :: __device__ __constant__") &&
           token_at(outline, type - 1)->in_directive == token_at(outline, type)->in_directive)
        type--;
    return type;
}

// NULL if the declaration can be ported.
static const char *obstacle_at(Port *port, const Outline *outline, uint32_t type, uint32_t name)
{
    bool links_device_code = false;
    EACH (Script, script, port_scripts(port))
        links_device_code |= matches("-rdc|-dc\\b|device-c|relocatable|SEPARABLE", script->code);
    for (uint32_t at = first_specifier(outline, type); at < type; at++) {
        if (token_is(outline, at, "extern") && !links_device_code)
            return "no build file asks for -rdc, without which a __constant__ cannot be extern";
        if (token_is(outline, at, "const"))
            return "binding changes it, so it cannot be const";
    }
    if (!is_at_file_scope(outline, name))
        return "a member of a class cannot be a __constant__";
    if (token_is(outline, name + 1, "(") || token_is(outline, name + 1, "="))
        return "its constructor's arguments would be lost; assign those settings before it is bound";
    return NULL;
}

// Whether the type declares a reference, and is not that of a parameter, a result or an alias.
static bool declares_reference(const Outline *outline, uint32_t type, uint32_t name)
{
    const uint32_t first = first_specifier(outline, type), open = bracket_around(outline, type);
    const bool is_function =
        token_is(outline, name + 1, "(") && !among(text_at(outline, name + 2), "0 1 true false");
    if (token_at(outline, name)->kind != TOKEN_NAME || among(text_at(outline, name), "const volatile") ||
        is_function || (token_at(outline, type)->in_directive && token_at(outline, name)->starts_line) ||
        among(text_at(outline, first - 1), "typedef using") || token_is(outline, name + 1, "::") ||
        token_is(outline, name + 1, "<") || token_is(outline, open, "("))
        return false;
    // A local, or a member that is not static, is a copy.
    return is_at_file_scope(outline, type) || token_is(outline, first, "static");
}

static void port_declaration(Port *port, const Kind *kind, Hit hit, uint32_t name)
{
    const Outline *outline = hit.outline;
    const char *obstacle = obstacle_at(port, outline, hit.token, name);
    Finding *finding = port_report(port, RULE_TEXTURE_REFERENCE, hit_span((Hit){hit.outline, name, 0}),
                                   obstacle ? "CUDA 12 has removed %s references; use an object, since %s"
                                            : "CUDA 12 has removed %s references%s",
                                   kind->type, obstacle ? obstacle : "");
    if (obstacle)
        return;
    uint32_t place = hit.token;
    while (among(text_at(outline, place - 1), "struct ::") && !token_at(outline, place)->starts_line)
        place--;
    port_edit(port, finding, token_at(outline, place)->offset, 0, port_text(port, "%s ", kind->macro));
    header_need(port, finding, hit, kind->part);
}

static bool is_ported(const Kind *kind, Hit hit)
{
    return token_is(hit.outline, first_specifier(hit.outline, hit.token) - 1, kind->macro);
}

static bool will_reach(Port *port, SourceFile *file, const char *part)
{
    g_autoptr(GPtrArray) below = sources_below(port->sources, file);
    EACH_ITEM (Need, need, port->needs)
        if (need->part == part && g_ptr_array_find(below, need->use.outline->file, NULL))
            return true;
    return header_reaches(port, file, part);
}

// A file that only names the types or binds needs the header too, unless it gets it from another.
static void supply_header(Port *port, const Kind *kind, const GArray *uses)
{
    const Outline *done = NULL;
    EACH_ITEM (Hit, use, uses) {
        SourceFile *file = use->outline->file;
        const bool is_first = use->outline != done;
        done = use->outline;
        if (!is_first || will_reach(port, file, kind->part))
            continue;
        const bool is_c = g_str_has_suffix(file->real_path, ".c");
        Finding *finding =
            port_report(port, RULE_TEXTURE_REFERENCE, hit_span(*use), "CUDA 12 has removed %s references%s",
                        kind->type, is_c ? "; their stand-ins are C++, so bind them in a .cu file" : "");
        header_need(port, is_c ? NULL : finding, *use, kind->part);
    }
}

static bool sets_a_setting(const Outline *outline, uint32_t field)
{
    const uint32_t last = token_is(outline, field + 1, "[") ? token_partner(outline, field + 1) : field;
    return among(text_at(outline, field - 1), ". ->") && token_is(outline, last + 1, "=") &&
           matches("^(?:" SETTINGS ")$", text_at(outline, field));
}

// Whether the statement that holds the token runs whenever the one at `from` has.
static bool follows_for_certain(const Outline *outline, uint32_t from, uint32_t token)
{
    while (token > from && !among(text_at(outline, token - 1), "; { }"))
        token--;
    const uint32_t block = bracket_around(outline, token);
    return (block == NOWHERE || block < from) &&
           !among(text_at(outline, token), "if else for while do switch case");
}

// Whether the reference is bound, or gets another setting, before anything can launch a kernel.
static bool is_applied_later(const Outline *outline, uint32_t field)
{
    static const char harmless[] =
        "(?i)^(cuda(?!Launch|Graph)|make_|sizeof$|if$|for$|printf$)|check|safe|assert|^handle_error$";
    const bool in_macro = token_at(outline, field)->in_directive;
    for (uint32_t at = field; at < outline->count && !token_is(outline, at, "<<<"); at++) {
        const char *word = text_at(outline, at);
        const bool is_call = token_at(outline, at)->kind == TOKEN_NAME && token_is(outline, at + 1, "(");
        if (in_macro ? token_at(outline, at)->starts_line
                     : same(word, "}") && is_at_file_scope(outline, token_partner(outline, at)))
            return false;
        if (is_call && !matches(harmless, word) && !matches(BINDS, word))
            return false;
        const bool applies = same(word, text_at(outline, field - 2)) &&
                             (sets_a_setting(outline, at + 2) ||
                              matches(BINDS, text_at(outline, bracket_around(outline, at) - 1)));
        if (applies && follows_for_certain(outline, field, at))
            return true;
    }
    return false;
}

// The old runtime read the settings at each launch, so they could change while a reference was bound.
static void apply_setting(Port *port, Hit field)
{
    const Outline *outline = field.outline;
    const uint32_t first = operand_start(outline, field.token - 2);
    const bool in_macro = token_at(outline, first)->in_directive;
    uint32_t end = field.token;
    while (end < outline->count && !token_is(outline, end, ";") &&
           !(in_macro && token_at(outline, end)->starts_line))
        end++;
    uint32_t start = first;
    while (start && !among(text_at(outline, start - 1), "; { } ) else :") &&
           !token_at(outline, start)->starts_line)
        start--;
    Finding *finding = port_report(port, RULE_TEXTURE_REFERENCE, hit_span(field),
                                   "a texture object takes a new setting only when it is made again");
    g_autofree char *reference = tokens_spelling(outline, first, field.token - 2);
    const size_t line = source_position(outline->file, token_at(outline, start)->offset).line_start;
    const size_t next_line = in_macro ? 0 : next_line_after(outline, end);
    if (next_line && among(text_at(outline, start - 1), "; { }"))
        port_edit(port, finding, next_line, 0,
                  port_text(port, "%.*s" APPLY "(%s);\n", (int)strspn(outline->text + line, " \t"),
                            outline->text + line, reference));
    else
        port_edit(port, finding, token_end(token_at(outline, end - 1)), 0,
                  port_text(port, ", " APPLY "(%s)", reference));
    if (!will_reach(port, outline->file, shflsync_textures))
        header_need(port, finding, field, shflsync_textures);
}

// Applying a setting uses the array again, so the header must hear of each one that is freed.
static void apply_late_settings(Port *port, const Kind *kind, const char *types)
{
    const guint findings = port->findings->len;
    g_autoptr(GArray) fields = names_search(port, "\\b(?:" SETTINGS ")\\b");
    EACH_ITEM (Hit, field, fields)
        if (sets_a_setting(field->outline, field->token) &&
            operand_has_type(port, field->outline, field->token - 2, types) == TYPE_MATCHES &&
            !is_applied_later(field->outline, field->token))
            apply_setting(port, *field);
    if (port->findings->len == findings)
        return;
    g_autoptr(GArray) frees = names_search(port, "\\bcudaFree(?:Mipmapped)?Array\\b");
    supply_header(port, kind, frees);
}

static bool tree_has_its_own(Port *port, const Kind *kind)
{
    g_autoptr(GArray) hits =
        names_search(port, port_text(port, "\\b(?:struct|class)\\s+%s\\s*[{:]", kind->type));
    EACH_ITEM (Hit, hit, hits)
        if (token_is(hit->outline, hit->token - 1, ">"))
            return true;
    return false;
}

static void port_kind(Port *port, const Kind *kind)
{
    g_autoptr(GArray) uses = g_array_new(false, false, sizeof(Hit));
    g_autoptr(GArray) calls =
        names_search(port, port_text(port, "\\b(?:%s|%s)\\b", kind->functions, kind->base));
    g_autoptr(GArray) spelled = names_search(port, port_text(port, "\\b%s\\s*<", kind->type));
    if (!(calls->len + spelled->len) || tree_has_its_own(port, kind))
        return;
    const char *types = names_with_aliases(port, kind->type);
    g_autofree char *choices = g_strdelimit(g_strdup(types), " ", '|');
    g_autoptr(GArray) hits = names_search(port, port_text(port, "\\b(?:%s)\\b", choices));
    EACH_ITEM (Hit, hit, hits) {
        const uint32_t name = after_type(kind, *hit);
        if (name != NOWHERE && declares_reference(hit->outline, hit->token, name) && !is_ported(kind, *hit))
            port_declaration(port, kind, *hit, name);
        if (name != NOWHERE && token_is(hit->outline, hit->token, kind->type))
            g_array_append_val(uses, *hit);
    }
    supply_header(port, kind, uses);
    supply_header(port, kind, calls);
    if (kind->part == shflsync_textures)
        apply_late_settings(port, kind, port_text(port, "%s %s", types, kind->base));
}

static void report_names_in_ptx(Port *port)
{
    g_autoptr(GArray) hits =
        names_search(port, "\"[^\"\\n]*\\b(?:tex|tld4|suld|sust)\\.[^\"\\n]*\\[ *[A-Za-z_]\\w* *,");
    EACH_ITEM (Hit, hit, hits)
        port_warn(port_report(
            port, RULE_TEXTURE_REFERENCE, hit_span(*hit),
            "PTX cannot name a reference that is ported; pass its `.object` as an \"l\" operand"));
}

static void find_obstacles(Port *port)
{
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        port_kind(port, &kinds[i]);
    report_names_in_ptx(port);
}

// clang-format off
const Rule texture_reference_rule = {
    .name = "texture-reference",
    .severity = SEVERITY_ERROR,
    .find_obstacles = find_obstacles,
    .summary = "CUDA 12 has removed texture and surface references",
    .help = "A global `texture<>` or `surface<>`, and the calls that bind it, do not compile since CUDA 12.\n\n"
            "`shflsync fix --port` marks each declaration, and writes a header that builds the old interface on "
            "texture objects. Older toolkits keep their own references.",
    .before = "texture<float> weights;\n"
              "__global__ void gather(float *out) { out[threadIdx.x] = tex1Dfetch(weights, threadIdx.x); }\n",
    .after = "#include \"cuda_legacy.h\"\n"
             "\n"
             "TEXTURE_REFERENCE texture<float> weights;\n"
             "__global__ void gather(float *out) { out[threadIdx.x] = tex1Dfetch(weights, threadIdx.x); }\n",
};
// clang-format on
