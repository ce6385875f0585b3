// Chooses the gaps. Statements are split only where nothing else helps. Each other need takes the gap that
// meets the most open needs for each call that passes it; among equals the outermost, and then the one right
// after the earlier access. Last, any barrier that the others make needless is dropped.
#include "lib/model/index.h"
#include "lib/plan/barriers.h"

typedef struct {
    const Barriers *barriers;
    GHashTable *served; // Gap * -> the needs that it would meet
    GHashTable *met;    // a need -> how many chosen gaps meet it
} Choice;

static void obstacle_free(gpointer obstacle)
{
    g_free(((Obstacle *)obstacle)->reason);
    g_free(obstacle);
}

Barriers *barriers_new(const Hazards *hazards)
{
    Barriers *barriers = g_new(Barriers, 1);
    *barriers = (Barriers){hazards,
                           g_ptr_array_new(),
                           g_ptr_array_new(),
                           g_hash_table_new_full(NULL, NULL, NULL, obstacle_free),
                           false,
                           g_hash_table_new(NULL, NULL)};
    return barriers;
}

void barriers_free(Barriers *barriers)
{
    g_ptr_array_unref(barriers->exchanges);
    g_ptr_array_unref(barriers->chosen);
    g_hash_table_unref(barriers->refused);
    g_hash_table_unref(barriers->assumed);
    g_free(barriers);
}

void barriers_refuse(Barriers *barriers, const void *gap_or_exchange, const Obstacle *obstacle)
{
    Obstacle copy = {g_strdup(obstacle->reason), obstacle->span, false};
    g_hash_table_insert(barriers->refused, (void *)gap_or_exchange, g_memdup2(&copy, sizeof copy));
}

const Obstacle *barriers_obstacle(const Barriers *barriers, const Exchange *exchange)
{
    static const Obstacle no_gap = {.reason =
                                        "there is no place between the two accesses that both lanes pass; "
                                        "make them statements of one block"};
    EACH (GPtrArray, need, exchange->needs) {
        bool is_open = false;
        EACH (Gap, gap, need)
            is_open |= !g_hash_table_contains(barriers->refused, gap);
        if (!is_open)
            return need->len ? g_hash_table_lookup(barriers->refused, need->pdata[0]) : &no_gap;
    }
    return g_hash_table_lookup(barriers->refused, exchange);
}

static int times_met(const Choice *choice, const GPtrArray *need)
{
    return GPOINTER_TO_INT(g_hash_table_lookup(choice->met, need));
}

static void count_gap(Choice *choice, const Gap *gap, int change)
{
    EACH (GPtrArray, need, g_hash_table_lookup(choice->served, gap))
        g_hash_table_insert(choice->met, need, GINT_TO_POINTER(times_met(choice, need) + change));
}

static bool splits(const Gap *gap)
{
    return gap->kind >= GAP_IN_TEST;
}

static bool is_better(const Gap *gap, long count, const Gap *best, long most)
{
    if (splits(gap) != splits(best))
        return splits(best);
    if (count * best->ways != most * gap->ways)
        return count * best->ways > most * gap->ways;
    return count != most ? count > most : gap->depth < best->depth;
}

static Gap *best_gap(const Choice *choice, const GPtrArray *need)
{
    Gap *best = NULL;
    long most = 0;
    EACH (Gap, gap, need) {
        long count = 0;
        EACH (GPtrArray, other, g_hash_table_lookup(choice->served, gap))
            count += !times_met(choice, other);
        if (!g_hash_table_contains(choice->barriers->refused, gap) &&
            (!best || is_better(gap, count, best, most))) {
            best = gap;
            most = count;
        }
    }
    return best;
}

// Needs that leave no real choice come first: a cut after all loads, then any cut, then a single gap.
static int urgency(const GPtrArray *need)
{
    EACH (Gap, gap, need)
        if (!splits(gap))
            return need->len == 1;
    return 2 + (need->len == 1);
}

void barriers_choose(Barriers *barriers)
{
    g_autoptr(GHashTable) served = multimap_new();
    g_autoptr(GHashTable) met = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) needs = g_ptr_array_new();
    Choice choice = {barriers, served, met};
    g_ptr_array_set_size(barriers->chosen, 0);
    EACH (Exchange, exchange, barriers->exchanges)
        if (!barriers_obstacle(barriers, exchange))
            g_ptr_array_extend(needs, exchange->needs, NULL, NULL);
    EACH (GPtrArray, need, needs)
        EACH (Gap, gap, need)
            multimap_add(served, gap, need);
    for (int least = 3; least >= 0; least--) {
        EACH (GPtrArray, need, needs) {
            if (times_met(&choice, need) || urgency(need) < least)
                continue;
            g_ptr_array_add(barriers->chosen, best_gap(&choice, need));
            count_gap(&choice, barriers->chosen->pdata[barriers->chosen->len - 1], 1);
        }
    }
    for (guint i = barriers->chosen->len; i-- > 0;) {
        bool is_needless = true;
        EACH (GPtrArray, need, g_hash_table_lookup(served, barriers->chosen->pdata[i]))
            is_needless &= times_met(&choice, need) > 1;
        if (is_needless)
            count_gap(&choice, g_ptr_array_remove_index(barriers->chosen, i), -1);
    }
}

bool barriers_assume(const Barriers *barriers, const Exchange *exchange)
{
    EACH (GPtrArray, need, exchange->needs)
        EACH (Gap, gap, need)
            if (g_hash_table_contains(barriers->assumed, gap))
                return true;
    return false;
}

GArray *barriers_places(const Barriers *barriers, const Exchange *exchange)
{
    GArray *places = g_array_new(FALSE, FALSE, sizeof(Span));
    EACH (Gap, gap, barriers->chosen) {
        bool serves = false;
        EACH (GPtrArray, need, exchange->needs)
            serves |= g_ptr_array_find(need, gap, NULL);
        if (serves && gap->span.file)
            g_array_append_val(places, gap->span);
    }
    return places;
}
