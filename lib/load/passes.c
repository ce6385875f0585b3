#include "lib/load/passes.h"
#include "lib/cuda/prefilter.h"

void planned_pass_free(gpointer data)
{
    PlannedPass *planned = data;
    g_hash_table_unref(planned->pass.forced);
    g_hash_table_unref(planned->pass.dropped);
    g_ptr_array_unref(planned->pass.probes);
    g_hash_table_unref(planned->pass.includes);
    g_hash_table_unref(planned->common);
    g_hash_table_unref(planned->names);
    g_free((char *)planned->pass.preamble);
    g_free(planned);
}

static void add_to(gpointer key, G_GNUC_UNUSED gpointer value, gpointer set)
{
    g_hash_table_add(set, key);
}

static GHashTable *set_copy(GHashTable *set)
{
    GHashTable *copy = g_hash_table_new(NULL, NULL);
    g_hash_table_foreach(set, add_to, copy);
    return copy;
}

PlannedPass *planned_pass_copy(const PlannedPass *planned)
{
    PlannedPass *copy = g_memdup2(planned, sizeof *planned);
    copy->pass.preamble = g_strdup(planned->pass.preamble);
    copy->pass.forced = set_copy(planned->pass.forced);
    copy->pass.dropped = set_copy(planned->pass.dropped);
    copy->pass.includes = set_copy(planned->pass.includes);
    g_ptr_array_ref(copy->pass.probes);
    g_hash_table_ref(copy->common);
    g_hash_table_ref(copy->names);
    return copy;
}

void planned_pass_narrow(PlannedPass *planned, WorldSet allowed)
{
    planned->worlds &= planned->worlds & allowed ? allowed : planned->worlds;
    planned->pass.world = &worlds[__builtin_ctz(planned->worlds)];
}

void planned_pass_define(PlannedPass *planned, const char *name_and_value)
{
    g_autofree char *before = (char *)planned->pass.preamble;
    planned->pass.preamble = g_strdup_printf("%s#define %s\n", before ? before : "", name_and_value);
}

void planned_pass_toggle(PlannedPass *planned, const PlannedPass *base, const char *name)
{
    g_autofree char *line = g_strdup_printf("#define %s 1\n", name);
    g_autofree char *before = (char *)planned->pass.preamble;
    GString *preamble = g_string_new(before);
    g_string_replace(preamble, line, "", 0);
    if (!base->pass.preamble || !strstr(base->pass.preamble, line))
        g_string_append(preamble, line);
    planned->pass.preamble = g_string_free(preamble, FALSE);
}

static bool is_source_file(const SourceFile *file)
{
    const char *dot = strrchr(file->real_path, '.');
    g_autofree char *extension = g_ascii_strdown(dot ? dot : "", -1);
    return among(extension, ".c .cc .cpp .cxx .cu");
}

bool is_cuda_source(Sources *sources, SourceFile *file)
{
    return sources_is_cuda_unit(sources, file) || (is_source_file(file) && looks_like_cuda(sources, file));
}

bool arm_matters(Sources *sources, Outline *outline, uint32_t arm)
{
    WorldSet possible = arm_worlds(sources, outline, arm);
    if (possible & worlds_of(WORLD_DEVICE))
        return true;
    for (uint32_t at = arm_at(outline, arm)->body;
         possible & worlds_of(WORLD_HOST) && at < arm_at(outline, arm)->end; at++)
        if (token_is(outline, at, "<<<") || (token_is(outline, at, "<<") && token_is(outline, at + 1, "<")))
            return true;
    return false;
}

static bool conflicts(const PlannedPass *planned, Place place)
{
    const Outline *outline = place.outline;
    for (uint32_t arm = token_at(outline, place.token)->arm; arm; arm = arm_at(outline, arm)->parent)
        for (uint32_t other = arm_group(outline, arm); other; other = arm_at(outline, other)->next)
            if (other != arm && g_hash_table_contains(planned->pass.forced, arm_at(outline, other)))
                return true;
    return false;
}

static gboolean is_missing_from(gpointer key, G_GNUC_UNUSED gpointer value, gpointer set)
{
    return !g_hash_table_contains(set, key);
}

PlannedPass *schedule_pass(Schedule *schedule, SourceFile *main, const Place *places, guint count)
{
    WorldSet allowed = worlds_of(WORLD_DEVICE);
    for (guint i = 0; i < count; i++) {
        Outline *outline = places[i].outline;
        WorldSet narrower =
            allowed & arm_worlds(schedule->sources, outline, token_at(outline, places[i].token)->arm);
        allowed = narrower ? narrower : allowed;
    }
    g_autoptr(GHashTable) arms = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < count; i++)
        for (uint32_t arm = token_at(places[i].outline, places[i].token)->arm; arm;
             arm = arm_at(places[i].outline, arm)->parent)
            g_hash_table_add(arms, arm_at(places[i].outline, arm));
    PlannedPass *chosen = NULL;
    EACH (PlannedPass, planned, schedule->planned) {
        bool fits = !chosen && planned->pass.main == main && planned->worlds == allowed;
        for (guint i = 0; i < count && fits; i++)
            fits = !conflicts(planned, places[i]);
        chosen = fits ? planned : chosen;
    }
    if (!chosen) {
        chosen = g_new(PlannedPass, 1);
        *chosen = (PlannedPass){{.main = main,
                                 .forced = g_hash_table_new(NULL, NULL),
                                 .dropped = g_hash_table_new(NULL, NULL),
                                 .probes = g_ptr_array_new(),
                                 .includes = g_hash_table_new(NULL, NULL)},
                                allowed,
                                set_copy(arms),
                                g_hash_table_new(NULL, NULL)};
        g_ptr_array_add(schedule->planned, chosen);
    }
    planned_pass_narrow(chosen, allowed);
    g_hash_table_foreach_remove(chosen->common, is_missing_from, arms);
    g_hash_table_foreach(arms, add_to, chosen->pass.forced);
    return chosen;
}

typedef struct {
    Place place; // the wanted token, or an #include on the way to it
    guint below; // the link that it includes
} Link;

static uint32_t live_include(Sources *sources, Outline *outline, const SourceFile *file)
{
    EACH (Include, include, outline->includes)
        if (include->name &&
            g_ptr_array_find((GPtrArray *)sources_include_candidates(sources, outline->file, include->name,
                                                                     include->quoted, NULL),
                             file, NULL) &&
            !arm_kept_because(sources, outline, outline->tokens[include->hash].arm))
            return include->hash;
    return NOWHERE;
}

PlannedPass *schedule_through_includers(Schedule *schedule, Place place)
{
    g_autoptr(GArray) links = g_array_new(FALSE, FALSE, sizeof(Link));
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    Link start = {place, 0};
    g_array_append_val(links, start);
    g_hash_table_add(seen, place.outline->file);
    guint top = 0;
    for (guint i = 0; i < links->len; i++) {
        SourceFile *file = g_array_index(links, Link, i).place.outline->file;
        bool is_unit = is_cuda_source(schedule->sources, file);
        top = is_unit || !is_source_file(file) ? i : top;
        if (is_unit)
            break;
        EACH (SourceFile, includer, sources_includers(schedule->sources, file)) {
            Link link = {{includer->outline, live_include(schedule->sources, includer->outline, file)}, i};
            if (link.place.token != NOWHERE && g_hash_table_add(seen, includer))
                g_array_append_val(links, link);
        }
    }
    g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(Place));
    for (guint i = top; i; i = g_array_index(links, Link, i).below)
        g_array_append_val(places, g_array_index(links, Link, i).place);
    g_array_append_val(places, place);
    PlannedPass *planned = schedule_pass(schedule, g_array_index(links, Link, top).place.outline->file,
                                         (Place *)(void *)places->data, places->len);
    EACH_ITEM (Place, link, places)
        g_hash_table_add(planned->pass.includes, link->outline->file);
    return planned;
}
