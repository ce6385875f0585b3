// What goes at the top of an edited file, or into the guard header: the macros that map `_sync` names back
// for old toolkits, the helpers that narrow a mask, and the one that stands for a barrier.
#include "lib/edit/patches.h"
#include "lib/files/paths.h"

static const char *const mapped_names[] = {"__shfl_sync",     "__shfl_up_sync", "__shfl_down_sync",
                                           "__shfl_xor_sync", "__ballot_sync",  "__any_sync",
                                           "__all_sync",      "__activemask",   "__syncwarp"};

typedef struct {
    const char *mark, *name, *purpose, *body;
} VotingHelper;

static const VotingHelper voting_helpers[] = {
    {SPLIT_HELPER, "warp_split", "branch the same way as this one", SPLIT_BODY},
    {LOOP_HELPER, "warp_loop", "make another trip of a loop", LOOP_BODY},
};

#define BLOCK_TITLE "// Toolkits before CUDA 9 have no _sync primitives."
#define BLOCK_HEAD BLOCK_TITLE "\n#if defined(__CUDACC__) && !(" MODERN_TOOLKIT ")\n"

static bool defines(const Outline *outline, const char *name)
{
    EACH (Macro, macro, outline->macros)
        if (same(macro_name(macro), name))
            return true;
    return false;
}

// What follows `#define` in the block.
static char *shim_for(const char *name)
{
    if (g_str_has_suffix(name, "_sync"))
        return g_strdup_printf("%s(mask, ...) %.*s(__VA_ARGS__)", name, (int)(strlen(name) - strlen("_sync")),
                               name);
    return g_strconcat(name, same(name, "__syncwarp") ? "(...) ((void)0)" : "() __ballot(1)", NULL);
}

bool prologue_is_shim(const Outline *outline, uint32_t name)
{
    g_autofree char *shim = shim_for(token_at(outline, name)->text);
    g_autofree char *spelled = tokens_spelling(outline, name, line_after(outline, name) - 1);
    return same(spelled, shim);
}

bool prologue_is_in(const Outline *outline)
{
    return strstr(outline->text, BLOCK_TITLE) || defines(outline, "WARP_SPLIT_DEFINED") ||
           defines(outline, "WARP_LOOP_DEFINED");
}

// A macro may be defined twice alike, so only another definition calls for an #ifndef.
static bool has_other_definition(Rewriter *r, const char *name)
{
    EACH (Macro, macro, sources_definitions(r->sources, name))
        if (!prologue_is_shim(macro->outline, macro->name))
            return true;
    return false;
}

// The names join the block that an earlier run has written, if the file has one that every build reads.
static void append_block(Rewriter *r, GString *text, Outline *outline, unsigned names)
{
    g_autoptr(GString) lines = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(mapped_names); i++) {
        const char *name = mapped_names[i];
        if (!(names >> i & 1) || defines(outline, name))
            continue;
        g_autofree char *shim = shim_for(name);
        if (has_other_definition(r, name))
            g_string_append_printf(lines, "#ifndef %s\n#define %s\n#endif\n", name, shim);
        else
            g_string_append_printf(lines, "#define %s\n", shim);
    }
    const char *title = lines->len ? strstr(outline->text, BLOCK_TITLE) : NULL;
    const uint32_t hash =
        title ? token_at_offset(outline, (size_t)(title + strcspn(title, "#") - outline->text)) : 0;
    const Arm *block = title ? arm_at(outline, token_at(outline, line_after(outline, hash))->arm) : NULL;
    if (block && block->hash == hash && block->parent == outline->include_guard && !block->next) {
        const size_t end = line_start_at(outline, token_at(outline, block->end)->offset);
        patch_add(r, NULL, outline, end, SIDE_OPENS, as_lines(r, outline, end, "", lines->str))->whole_lines =
            true;
    } else if (lines->len) {
        g_string_append_printf(text, "\n" BLOCK_HEAD "%s#endif\n", lines->str);
    }
}

// nvc++ compiles for host and device in one pass, which has no __CUDA_ARCH__.
static const char *device_condition(const Rewriter *r, const Outline *outline)
{
    return style_of(r, outline) == GUARD_NONE
               ? "defined(__CUDA_ARCH__) || defined(_NVHPC_CUDA)"
               : "defined(_NVHPC_CUDA) || (defined(__CUDA_ARCH__) && (" MODERN_TOOLKIT "))";
}

// Only a current toolkit's device pass votes. Every other compiler sees a macro that just gives the
// condition.
static void append_helper(Rewriter *r, GString *text, const Outline *outline, const VotingHelper *helper,
                          const char *name, bool enclosed)
{
    g_autofree char *upper = g_ascii_strup(name, -1);
    if (defines(outline, rewriter_text(r, "%s_DEFINED", upper)))
        return;
    g_string_append_printf(
        text,
        "\n#if !(%s)\n#define %s(mask, ...) ((void)(mask), (__VA_ARGS__))\n"
        "#elif !defined(%s_DEFINED)\n#define %s_DEFINED\n// Narrows mask to the lanes that %s.\n"
        "%s__device__ inline bool %s(unsigned &mask, bool taken)\n{ %s return taken; }\n#endif\n",
        device_condition(r, outline), name, upper, upper, helper->purpose, enclosed ? "static " : "", name,
        helper->body);
}

// For code that other compilers see too: HIP's, or the host's.
static void append_barrier(const Rewriter *r, GString *text, const Outline *outline, const char *name)
{
    if (!defines(outline, name))
        g_string_append_printf(text,
                               "\n#ifndef %s\n#if %s\n#define %s(mask) __syncwarp(mask)\n"
                               "#else\n#define %s(mask) ((void)(mask))\n#endif\n#endif\n",
                               name, device_condition(r, outline), name, name);
}

// A name that the tree does not have, or has from an earlier run.
static const char *barrier_name(Rewriter *r)
{
    for (int number = 1;; number++) {
        const char *name = number == 1 ? "WARP_BARRIER" : rewriter_text(r, "WARP_BARRIER%d", number);
        g_autoptr(GPtrArray) users = sources_mentioning(r->sources, name);
        bool is_ours = true;
        EACH (Outline, user, users)
            is_ours &= !defines(user, name) ||
                       strstr(user->text, rewriter_text(r, "#define %s(mask) __syncwarp(mask)", name));
        if (!users->len || (is_ours && sources_definitions(r->sources, name)->len))
            return name;
    }
}

static void insert_at(Rewriter *r, Outline *outline, size_t offset, const char *lines)
{
    const CudaString *string = outline->file->string;
    bool at_start = string ? strspn(outline->text, "\r\n") >= offset
                           : offset == bom_length(outline->text, outline->tokens[outline->count].offset);
    bool blank_follows =
        strchr("\r\n", outline->text[offset + strspn(outline->text + offset, " \t")]) != NULL;
    if (!*lines)
        return;
    const char *text =
        as_lines(r, outline, offset, "",
                 rewriter_text(r, "%s%s", lines + (at_start && *lines == '\n'), blank_follows ? "" : "\n"));
    Patch *patch = patch_add(r, NULL, outline, offset, SIDE_OPENS, text);
    patch->rank = -1;
    patch->whole_lines = true;
}

// The files that some unit includes inside braces, where a helper would be out of other files' sight.
static GHashTable *enclosed_files(const Rewriter *r)
{
    GHashTable *enclosed = g_hash_table_new(NULL, NULL);
    EACH (Module, module, r->program->modules) {
        uint32_t at = 0;
        int depth = 0;
        EACH_ITEM (FileVisit, visit, module->stream->files) {
            for (; at < visit->first; at++)
                depth += bracket_step(piece_text(module->stream, at));
            if (depth > 0)
                g_hash_table_add(enclosed, visit->outline);
        }
    }
    return enclosed;
}

// Other libraries have files of the same name, so the text tells them apart.
static const char *enclosed_helper_name(Rewriter *r, const Outline *outline, const char *base)
{
    for (uint32_t at = 0; at < outline->count; at++)
        if (g_str_has_prefix(outline->tokens[at].text, rewriter_text(r, "%s_", base)) &&
            token_is(outline, at - 1, "define"))
            return outline->tokens[at].text;
    guint hash = 0;
    for (uint32_t at = 0; at < outline->count; at++)
        hash =
            hash * 31 + (outline->tokens[at].kind == TOKEN_NAME ? g_str_hash(outline->tokens[at].text) : 0);
    g_autofree char *stem = g_path_get_basename(outline->file->real_path);
    return rewriter_text(r, "%s_%s_%06x", base,
                         g_strcanon(stem, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_'), hash >> 8);
}

static const char *helper_name(Rewriter *r, const char *base)
{
    for (int number = 1;; number++) {
        const char *name = number == 1 ? base : rewriter_text(r, "%s%d", base, number);
        g_autofree char *upper = g_ascii_strup(name, -1);
        g_autoptr(GPtrArray) users = sources_mentioning(r->sources, name);
        if (!users->len || sources_definitions(r->sources, rewriter_text(r, "%s_DEFINED", upper))->len)
            return name;
    }
}

// Text that is included inside a function relies on the file of that function.
static Outline *host_file(const Patch *patch)
{
    const Declaration *function = patch->change->routine ? patch->change->routine->declaration : NULL;
    const Piece *brace = function ? piece_at(function->module->stream, function->body) : NULL;
    bool in_macro = macro_around(patch->outline, token_at_offset(patch->outline, patch->offset)) != NULL;
    return brace && !in_macro && !brace->context && brace->outline->file && brace->outline->file->named
               ? brace->outline
               : patch->outline;
}

static unsigned names_in(const Patch *patch)
{
    const Change *change = patch->change;
    unsigned names = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(mapped_names); i++) {
        bool renamed =
            change->kind == CHANGE_RENAME && (*change->before ? same(change->before, mapped_names[i])
                                                              : strstr(mapped_names[i], "shfl") != NULL);
        names |= (unsigned)(renamed || strstr(patch->text, mapped_names[i])) << i;
    }
    return names;
}

static GArray *gather_needs(Rewriter *r, const GPtrArray *changes, GHashTable *by_outline)
{
    GArray *all = g_array_new(FALSE, FALSE, sizeof(Needs));
    EACH (Patch, patch, r->patches) {
        Outline *outline = patch->change ? host_file(patch) : patch->outline;
        if (!g_hash_table_contains(by_outline, outline)) {
            Needs fresh = {.outline = outline, .first_edit = SIZE_MAX};
            g_hash_table_insert(by_outline, outline, GUINT_TO_POINTER(all->len));
            g_array_append_val(all, fresh);
        }
        Needs *needs = &g_array_index(all, Needs, GPOINTER_TO_UINT(g_hash_table_lookup(by_outline, outline)));
        needs->names |= patch->change && style_of(r, patch->outline) == GUARD_BLOCK ? names_in(patch) : 0;
        for (size_t i = 0; i < G_N_ELEMENTS(voting_helpers); i++)
            needs->helpers |= (unsigned)(strstr(patch->text, voting_helpers[i].mark) != NULL) << i;
        needs->barrier |= strstr(patch->text, BARRIER_HELPER) != NULL;
        needs->first_edit =
            outline == patch->outline ? MIN(needs->first_edit, patch->offset) : needs->first_edit;
    }
    // One pasted name may stand for several.
    EACH (Change, change, changes) {
        gpointer index;
        Outline *outline = piece_at(change->stream, change->first)->outline;
        if (change->kind == CHANGE_RENAME && style_of(r, outline) == GUARD_BLOCK &&
            piece_at(change->stream, change->first)->flags & PIECE_PASTED &&
            g_hash_table_lookup_extended(by_outline, outline, NULL, &index))
            g_array_index(all, Needs, GPOINTER_TO_UINT(index)).names |=
                names_in(&(Patch){.text = "", .change = change});
    }
    return all;
}

static void append_include(Rewriter *r, GString *text, Outline *outline, const SourceFile *header)
{
    EACH (Include, include, outline->includes)
        if (include->name &&
            sources_include(r->sources, outline->file, include->name, include->quoted, NULL) == header)
            return;
    g_autofree char *folder = g_path_get_dirname(outline->file->real_path);
    g_autofree char *relative = path_relative(folder, header->real_path);
    g_string_append_printf(text, "%s#include \"%s\"\n", outline->includes->len ? "" : "\n", relative);
}

static void name_helper(Rewriter *r, const Outline *outline, const char *mark, const char *name)
{
    EACH (Patch, patch, r->patches) {
        if (!patch->change || !strstr(patch->text, mark) || host_file(patch) != outline)
            continue;
        g_autoptr(GString) text = g_string_new(patch->text);
        g_string_replace(text, mark, name, 0);
        patch->text = rewriter_text(r, "%s", text->str);
    }
}

// Returns the helper's name, or NULL if no barrier needs it.
static const char *spell_barriers(Rewriter *r)
{
    const char *name = NULL;
    EACH (Patch, patch, r->patches) {
        g_autoptr(GString) text = g_string_new(patch->text);
        name = !name && strstr(patch->text, BARRIER_HELPER) ? barrier_name(r) : name;
        if (g_string_replace(text, "__syncwarp(" FULL_NAME ")", "__syncwarp()", 0) +
            (name ? g_string_replace(text, BARRIER_HELPER, name, 0) : 0))
            patch->text = rewriter_text(r, "%s", text->str);
    }
    return name;
}

// Every file that can includes the guard header, which becomes its host.
static bool include_guard_header(Rewriter *r, GArray *all, GHashTable *enclosed, GError **error)
{
    Outline *header = NULL;
    EACH_ITEM (Needs, needs, all) {
        // No path leads from a string to the header.
        if (!needs_prologue(needs) || g_hash_table_contains(enclosed, needs->outline) ||
            needs->outline->file->string)
            continue;
        SourceFile *file =
            header ? header->file
                   : tree_file_to_create(r->sources->tree, r->sources->settings->guard_header, error);
        if (!file || !(header = sources_outline(r->sources, file)))
            return false;
        needs->host = header;
        g_autoptr(GString) text = g_string_new(NULL);
        if (header != needs->outline)
            append_include(r, text, needs->outline, file);
        insert_at(r, needs->outline, top_of_file(needs->outline, needs->first_edit), text->str);
    }
    return true;
}

// What each file must define, for itself and for those that it hosts.
static GArray *needs_by_host(const GArray *all)
{
    GArray *hosts = g_array_new(FALSE, FALSE, sizeof(Needs));
    EACH_ITEM (Needs, needs, all) {
        Needs fresh = {.outline = needs->host ? needs->host : needs->outline, .first_edit = SIZE_MAX};
        guint at = 0;
        while (at < hosts->len && g_array_index(hosts, Needs, at).outline != fresh.outline)
            at++;
        if (at == hosts->len)
            g_array_append_val(hosts, fresh);
        Needs *host = &g_array_index(hosts, Needs, at);
        host->names |= needs->names;
        host->helpers |= needs->helpers;
        host->barrier |= needs->barrier;
        host->first_edit = host->outline == needs->outline ? needs->first_edit : host->first_edit;
    }
    return hosts;
}

bool add_prologues(Rewriter *r, GError **error)
{
    g_autoptr(GHashTable) by_outline = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) all = gather_needs(r, r->changes, by_outline);
    g_autoptr(GHashTable) enclosed = enclosed_files(r);
    const char *barrier = spell_barriers(r), *names[G_N_ELEMENTS(voting_helpers)] = {NULL};
    EACH_ITEM (Needs, needs, all) {
        for (size_t i = 0; i < G_N_ELEMENTS(voting_helpers); i++) {
            const VotingHelper *helper = &voting_helpers[i];
            if (!(needs->helpers >> i & 1))
                continue;
            names[i] = names[i] ? names[i] : helper_name(r, helper->name);
            name_helper(r, needs->outline, helper->mark,
                        g_hash_table_contains(enclosed, needs->outline)
                            ? enclosed_helper_name(r, needs->outline, helper->name)
                            : names[i]);
        }
    }
    if (!r->sources->settings->guard_header)
        hosts_choose(r, all, enclosed);
    else if (!include_guard_header(r, all, enclosed, error))
        return false;

    g_autoptr(GArray) hosts = needs_by_host(all);
    EACH_ITEM (Needs, needs, hosts) {
        Outline *outline = needs->outline;
        bool is_enclosed = g_hash_table_contains(enclosed, outline);
        g_autoptr(GString) text = g_string_new(outline->file->missing ? "#pragma once\n" : "");
        append_block(r, text, outline, needs->names);
        for (size_t i = 0; i < G_N_ELEMENTS(voting_helpers); i++)
            if (needs->helpers >> i & 1)
                append_helper(r, text, outline, &voting_helpers[i],
                              is_enclosed ? enclosed_helper_name(r, outline, voting_helpers[i].name)
                                          : names[i],
                              is_enclosed);
        if (needs->barrier)
            append_barrier(r, text, outline, barrier);
        insert_at(r, outline, top_of_file(outline, needs->first_edit), text->str);
    }
    return true;
}
