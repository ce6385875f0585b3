// The planner's state, shared by the files of this folder.
//
// A region is code that one set of lanes runs together, with one mask. A node that splits the lanes starts a
// region inside. A jump out of it must be taken off each outer mask that is still needed: the lane sets a
// flag, goes to a stop just after that node, votes there with the others, and only then jumps on.
#pragma once

#include "lib/hazards/hazards.h"
#include "lib/plan/flow.h"
#include "lib/plan/plan.h"

typedef struct {
    const char *name; // marked as in change.h
    bool writable;
    bool is_local;            // voted in this routine
    Flow *anchor;             // before which a writable copy would be declared
    const Obstacle *obstacle; // if the lanes are not known
} Mask;

typedef struct {
    Flow *target;
    const char *statement; // the jump itself
    const char *flag;
} Deferred;

typedef struct Stop {
    struct Stop *outer;
    Flow *flow;
    GArray *deferred; // Deferred
    const char *label;
} Stop;

typedef struct {
    Mask mask;
    bool live; // the mask is needed after the code at hand
    Stop *stop;
} Region;

typedef struct {
    Family *family;
    bool takes_mask;
    bool is_first;             // it goes before the other parameters
    const char *sync_name;     // the function's new name, if it gets one; see sync_forms.c
    bool every_call;           // it has no default
    const char *operator_name; // of the function that takes over an operator's body
    bool defaults_to_active;   // it is for callers outside the tree, so those inside all pass a mask
    bool is_distinct;          // its type is uint1, which no other argument converts to
    int existing;              // the parameter that is a mask already, from 1; or 0
    bool is_reused;            // an earlier run has added that one
    const char *name;
    const Obstacle *obstacle;
} Signature;

typedef struct {
    Routine *routine;
    Flow *root;
    bool is_wanted; // something in it takes a mask
    bool needs;     // and that mask depends on who enters
    bool queued;
    const Obstacle *obstacle;     // to knowing the lanes at its entry
    const Obstacle *unstructured; // to voting inside it
    const Obstacle *doubt;        // see Demand
    const Declaration *assumed;
    bool from_active_mask;
    bool has_unvotable_jump; // one inside an expression, or in code that could not be read
    bool runs_in_place; // a lambda that is called only while the statement that makes it runs, by the same
                        // lanes
    Routine *creator;
    Mask captured; // the mask of that statement
    GHashTable *taken_names;
    GPtrArray *changes;
    GPtrArray *other_masks; // Demand *: `_sync` sites that spell another mask than the plan has
} RoutinePlan;

typedef struct {
    GString *before, *after;
    int declared;
    bool indents;
    const Gap *gap; // of a barrier among them
} Lines;

struct Planner {
    Program *program;
    const Lanes *lanes;
    const Settings *settings;
    GPtrArray *demands;
    GHashTable *inline_files;
    bool repairs;               // some demand is for a `_sync` site
    bool only_proves;           // every demand is DEMAND_PROVE
    bool spares_callers;        // some demand has `blamed_calls`
    GHashTable *by_site;        // Site * -> Demand *
    GHashTable *plans;          // Routine * -> RoutinePlan *
    GHashTable *signatures;     // Family * -> Signature *
    GHashTable *refused;        // Family * or Routine * -> Obstacle *: lasts from run to run
    GHashTable *unreusable;     // Family *: the masks that they have are not used again; it lasts too
    GHashTable *shared_tests;   // Node *: voted on because another use of its macro is
    GHashTable *distrusted;     // Routine *: every test in them is voted on
    GHashTable *macro_names;    // Token * -> the name of what is declared there
    GHashTable *sync_names;     // name -> its new one, or NULL
    GHashTable *operator_names; // name -> the Token * that opens the operator's body
    struct Barriers *barriers;  // may be NULL
    GHashTable *gaps;           // Gap *: those that are chosen -> flags of barriers.c
    GPtrArray *taking;          // Signature *: those that take a mask
    GPtrArray *flows, *obstacles, *changes;
    GStringChunk *strings;
    GQueue queue;
    bool unsettled; // a site has turned manual, so the run must start again

    // Of the routine at hand.
    RoutinePlan *plan;
    GHashTable *names;  // given out
    GHashTable *reused; // the name of a mask that is used again -> how many votes on it are; -1 if one lacks
    GHashTable *lines;  // Flow * -> Lines *
    const char *result_name;
    struct Voting *voting; // the innermost switch whose lanes part
    bool again;
};

// plan.c
RoutinePlan *plan_of(Planner *p, Routine *routine);
void replan(Planner *p, RoutinePlan *plan);
void mark_needed(Planner *p, Routine *routine);
Demand *open_demand(const Planner *p, const Site *site);
const Obstacle *obstacle_at(Planner *p, Span span, const char *format, ...) G_GNUC_PRINTF(3, 4);
Span flow_span(const Flow *flow);

bool plan_diverges(const void *planner, const Function *function, const Node *node);

// entry.c

// Whether the routine, or one below it, asks `__ballot(1)`, and so is meant for any set of lanes.
bool asks_for_lanes(const Routine *routine);
// Whether it does, and only unused macros call it: then it takes `__activemask()` itself.
bool asks_for_lanes_of_macros(const Routine *routine);
// The mask with which the routine at hand starts.
Mask entry_mask(Planner *p);

// With --strict, `mask` gives way to an unknown one. Otherwise the routine's verdicts rest on the doubt.
Mask plan_doubt(Planner *p, Mask mask, const Obstacle *why);
// The same for a doubt that no ballot removes.
Mask plan_doubt_within(Planner *p, Mask mask, const Obstacle *why);

// implied.c

void plan_implied(Planner *p, Flow *flow, Region region);

// defaults.c

// The defaults that a call leaves out before parameter `end`, each with a comma after it. NULL if they cannot
// be repeated there.
const char *repeat_defaults(Planner *p, Use use, const Declaration *callee, int end);

// text.c
const char *plan_text(Planner *p, const char *format, ...) G_GNUC_PRINTF(2, 3);
const char *marked(Planner *p, const char *name);
bool name_is_free(Planner *p, RoutinePlan *plan, const char *name);
// A name for something that is declared before `statement`.
const char *fresh_name(Planner *p, const Flow *statement, const char *base);
Change *change_at(Planner *p, Use use, ChangeKind kind, uint32_t first, uint32_t last, int depth);
void replace_pieces(Planner *p, Use use, uint32_t first, uint32_t last, const Flow *flow, const char *with);
Lines *lines_of(Planner *p, Flow *statement);
void plan_declare(Planner *p, Flow *statement, const char *type, const char *name, const char *value);
void flush_lines(Planner *p);
// Whether a jump to a label may pass the statement by. C++ allows that only for a declaration without a
// value.
bool may_be_bypassed(const Flow *statement);
bool in_macro(const Flow *flow);
// Whether the guards of the statement's file are inline, so that added code must do without the `_sync`
// forms.
bool has_inline_guards(const Planner *p, const Flow *statement);
bool macro_holds_site(const Flow *flow);
// Whether the pieces [first, end) may declare a constant or a type with the name of piece `name`.
bool is_declared_between(const Stream *stream, uint32_t first, uint32_t end, uint32_t name);
// Whether the pieces [first, last] come from a macro, used within `home`, that may have another definition.
bool has_varying_macro(const Planner *p, const Stream *stream, uint32_t first, uint32_t last, uint32_t home);
// Text that means the pieces [first, last] of a statement in every build and in every use of a macro that
// defines the function; NULL if there is none.
const char *repeated_text(Planner *p, Use use, uint32_t first, uint32_t last);

// regions.c
void plan_body(Planner *p, Mask entry);
void plan_flow(Planner *p, Flow *flow, Region region);
void plan_statements(Planner *p, Flow *flow, Region region);
Flow *statement_around(Flow *flow);
Mask unknown_mask(const Obstacle *obstacle);

// votes.c
const Obstacle *obstacle_to_voting(const Planner *p, Mask outer);
Mask copy_mask(Planner *p, Flow *statement, Mask outer, const char *base);
// Says that the region's mask is about to be narrowed.
Mask narrowable(Planner *p, Mask mask);
// Declares a mask of the lanes for which `condition` holds.
Mask vote_before(Planner *p, Flow *statement, Mask outer, const char *base, const char *condition,
                 bool writable);
void wrap_test(Planner *p, Flow *flow, const char *mask);
// These give the `wanted` arms of a branch their masks, first the body and then the `else`. False if they
// cannot.
bool vote_plainly(Planner *p, Flow *flow, Flow *statement, Mask outer, const bool wanted[2], Mask masks[2]);

// whole_warps.c

bool is_lane_question(const Node *node); // a legacy `__ballot(1)`
bool is_whole_warp_body(const Flow *flow);
bool lies_in_whole_warp_body(Use use);
Mask whole_warp_mask(Planner *p, const Flow *branch);
bool only_tests_for_whole_warp(const Planner *p, const Site *site);

// jumps.c
Stop *open_stop(Stop *stop, Flow *flow, Region region);
void close_stop(Planner *p, Stop *stop, Region region);
void plan_jump(Planner *p, Flow *flow, Region region);

// barriers.c
void start_barriers(Planner *p);
void mark_barriers(const Planner *p, Flow *flow);
void plan_barrier(Planner *p, Flow *statement, GapKind kind, Mask mask);
// The one before the statement, and the one that cuts an assignment.
void plan_barriers_before(Planner *p, Flow *statement, Mask mask);
void finish_barriers(Planner *p);
// False if no barrier may be the cause of the change.
bool refuse_barriers(Planner *p, const Change *change, const Obstacle *obstacle);

// splits.c

// `barrier` is the call without its semicolon. Returns why it cannot be done, or NULL.
const char *split_statement(Planner *p, Flow *statement, const Gap *gap, const char *barrier);

// switches.c
void plan_switch(Planner *p, Flow *flow, Region region);
void plan_case(Planner *p, Flow *flow, Region region);

// sites.c
void plan_site(Planner *p, Flow *flow, Mask mask);
void plan_asm(Planner *p, Flow *flow, Mask mask);
// Migrates a site in `decltype` or the like, which never runs. False if it is no such site.
bool plan_unevaluated(Planner *p, Demand *demand);
void plan_fallback(Planner *p, Demand *demand, const char *mask);
void give_up_site(Planner *p, Demand *demand, const Obstacle *obstacle);

// reuse.c

// The marked name, if the lines before the statement have this declaration; else NULL.
const char *reuse_declaration(Planner *p, const Flow *statement, const char *type, const char *base,
                              const char *value);
// Its position, from 1; or 0.
int reuse_parameter(Planner *p, const Family *family);
void reuse_argument(Planner *p, Use call, const Signature *signature, const char *mask);
// False unless the mask is one that is used again.
bool reuse_vote(Planner *p, const Flow *flow, const Node *test, const char *mask);
// Notes whether the site has that mask already. `written` may be NULL.
void reuse_compare(Planner *p, Demand *demand, const Function *function, const Node *written,
                   const char *mask);
// Once the routine at hand is planned.
void reuse_check(Planner *p);

// repairs.c
void repairs_write_site(Planner *p, Demand *demand, Use use, const char *mask);

// Whether the call passes a mask of its own that nothing has blamed, and so stays as it is.
bool repairs_spare_call(Planner *p, Use call, const Function *target);

// NULL if the argument stays as it is.
Change *repairs_write_argument(Planner *p, Use call, const Node *old, int depth, const char *mask);

// The parameter, from 1, that all the masks in demand come from; 0 if there is no one such.
int repairs_mask_parameter(Planner *p, const Family *family);

// calls.c

// One declaration of each family that the call may name: the one with the defaults, where there is one.
GPtrArray *callees_of(const Flow *flow);

// Whether an implicit construction can be written out, in one way for all instances.
bool can_be_spelled(const Flow *flow);
bool call_needs_mask(Planner *p, const Flow *flow);
void plan_call(Planner *p, Flow *flow, Mask mask);
// The callee takes on the obstacle, and what the routine at hand assumes.
void plan_inherit(Planner *p, RoutinePlan *callee, const Obstacle *obstacle);

// lambdas.c
RoutinePlan *lambda_plan(Planner *p, const Flow *flow);
bool lambda_runs_in_place(Planner *p, const Flow *flow);
void plan_lambda(Planner *p, Flow *flow, Mask mask);

// operators.c
// NULL if the operator's body cannot be moved.
const char *operator_name_for(Planner *p, const Family *family);
bool operator_call_can_be_named(const Flow *flow, const GPtrArray *callees);
void operator_write_call(Planner *p, const Flow *flow, Use use, const Signature *signature, const char *mask);
void operator_write_definition(Planner *p, const Signature *signature, const Declaration *declaration);

// ranges.c
bool range_can_be_written_out(const Flow *loop);
void range_write_out(Planner *p, Flow *loop, const char *mask);

// heads.c
// How many kids from `first` on are one body under different heads, some of which split the lanes; or 0.
guint heads_count(const Flow *block, guint first);
// A guard's legacy head shares the body, so what the body uses must be declared before the #if.
void heads_hoist_declarations(const Planner *p, Flow *flow);
void heads_plan(Planner *p, Flow *block, guint first, guint count, Region region);

// sync_forms.c
// NULL if the function keeps its name.
const char *sync_name_for(Planner *p, const Family *family);
// Renames it, and adds the old form.
void write_sync_form(Planner *p, const Signature *signature, const Declaration *declaration);

// signatures.c
// Whether a plain last parameter could send a call to another function, or cannot be added at all.
bool mask_needs_distinct_type(const Family *family);
bool has_default_arguments(const Declaration *declaration);
Change *head_change(Planner *p, const Declaration *declaration, ChangeKind kind, uint32_t first,
                    uint32_t last);
Signature *signature_of(Planner *p, Family *family);
void require_mask(Planner *p, Signature *signature);
Mask parameter_mask(Planner *p, const Signature *signature);
// Adds `(void)mask;` to the routine at hand if some compiler would see no use of its mask.
void signature_mark_used(Planner *p);
void write_signature(Planner *p, const Signature *signature);
void write_sync_overload(Planner *p, const Declaration *declaration);
