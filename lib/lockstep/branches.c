// Tests. A run that looks for witnesses has to get past the tests of code and constants that we do not have.
// Where all lanes agree on such a test, either outcome is as good as the other, so each run picks its own.
#include "lib/lockstep/machine.h"

static bool only_leaves(const Node *body)
{
    while (body && body->kind == NODE_BLOCK && body->count)
        body = body->kids[body->count - 1];
    return body && body->kind >= NODE_BREAK && body->kind <= NODE_GOTO;
}

static LaneSet steer(Machine *m, const Node *statement, LaneSet passing)
{
    const Node *test = statement->kids[PART_TEST];
    if (statement->kind == NODE_LOOP)
        return m->is_first_trip ? m->present : passing;
    if (only_leaves(statement->kids[PART_BODY]) && !m->loops_deep && !statement->kids[PART_ELSE] &&
        m->calls_deep == 1)
        return 0;
    uint64_t choice = lockstep_hash(m->setup.seed / 2, test->first);
    bool enters = statement->kids[PART_ELSE] ? (choice ^ m->setup.seed) & 1
                                             : (choice % 4 != 0) != only_leaves(statement->kids[PART_BODY]);
    return enters ? m->present : 0;
}

static void note_outcomes(const Machine *m, const Node *construct, LaneSet passing)
{
    const bool lacks_else = construct->kind == NODE_IF && !construct->kids[PART_ELSE];
    const int seen = GPOINTER_TO_INT(g_hash_table_lookup(m->outcomes, construct)),
              now = (passing ? 2 : 0) | (passing != m->present || lacks_else);
    g_hash_table_insert(m->outcomes, (Node *)construct, GINT_TO_POINTER(seen | now));
}

LaneSet machine_branch(Machine *m, const Node *construct, const Node *test, const Vector *value)
{
    Vector agreed = *value;
    LaneSet passing = 0;
    EACH_LANE (lane, m->present)
        passing |= value->at[lane] ? lane_bit(lane) : 0;
    if (value->made && lanes_split(passing, m->present) && is_test_stated_uniform(m->frame->function, test))
        EACH_LANE (lane, m->present)
            agreed.at[lane] = value->at[first_lane(m->present & warp_of(lane))];
    passing = machine_lanes_where(m, &agreed);
    if (value->made && m->phase == PHASE_FIRST &&
        (construct->kind == NODE_IF ||
         (construct->kind == NODE_CHOICE && construct->type.kind == TYPE_INTEGER)))
        note_outcomes(m, construct, passing);
    m->split_by_data |=
        value->made & MADE_DATA && !m->setup.seeks_witness && lanes_split(passing, m->present);
    if (!test || !m->setup.seeks_witness)
        return passing;
    bool is_blind = value->made & MADE_BLINDLY;
    if (is_blind && construct->kind >= NODE_BLOCK && m->setup.seed && (!passing || passing == m->present))
        passing = steer(m, construct, passing);
    m->blindly_split |= is_blind && lanes_split(passing, m->present);
    machine_tell(m, (Moment){MOMENT_TEST, machine_use(m, test), .value = value, .lanes = passing});
    return passing;
}
